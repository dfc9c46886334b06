description: Codex, with OPENAI_API_KEY brokered
include: [codex-login]
credentials: [openai]
env: [CODEX_API_KEY=chio-placeholder-openai]
