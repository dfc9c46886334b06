description: Codex, logged in from inside the cage with --device-auth
home: codex
login:
  .codex/auth.json: []
allow_hosts: [api.openai.com:443, auth.openai.com:443, chatgpt.com:443]
home_files:
  .codex/config.toml: |
    sandbox_mode = "danger-full-access"
