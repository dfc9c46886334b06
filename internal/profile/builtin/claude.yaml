description: Claude Code, with ANTHROPIC_API_KEY brokered
include: [claude-login]
credentials: [anthropic]
