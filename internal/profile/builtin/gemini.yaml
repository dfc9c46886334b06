description: Gemini CLI, with GEMINI_API_KEY brokered
home: gemini
login: {}
credentials: [gemini]
env: [GEMINI_SANDBOX=false]
