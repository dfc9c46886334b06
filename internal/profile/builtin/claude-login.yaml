description: Claude Code, logged in from inside the cage
home: claude
login:
  .claude/.credentials.json: ["!mcpOAuth", "!mcpOAuthClientConfig", "!pluginSecrets"]
  .claude.json: [oauthAccount, primaryApiKey, hasCompletedOnboarding, customApiKeyResponses]
allow_hosts: [api.anthropic.com:443, claude.ai:443, platform.claude.com:443, console.anthropic.com:443]
env: [CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1, ANTHROPIC_MODEL]
home_files:
  .claude/settings.json: |
    {"sandbox": {"enabled": false}}
