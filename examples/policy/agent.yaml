# A coding agent that works in its roots, reaches one API, and is held back after a leak.
# Its cases: chio policy test agent.cases.yaml --policy agent.yaml --coverage
hushspec: "0.1.0"
name: agent

rules:
  forbidden_paths:
    patterns: ["**/.env", "**/.env.*", "**/*.pem"]
    exceptions: ["**/.env.example"]
  path_allowlist:
    enabled: true
    read: ["./**"]
    write: ["./src/**", "./build/**"]
  egress:
    allow: ["*.example.com"]
    block: ["admin.example.com"]
  shell_commands:
    forbidden_patterns: ['\bgit\s+push\b']
  tool_access:
    block: [drop_table]
  velocity:
    max_invocations_per_window: 120
    window_secs: 60
  human_in_loop:
    require_confirmation: ["deploy_*"]
    approve_above: 5000
    approve_above_currency: USD

extensions:
  posture:
    initial: working
    states:
      working:
        capabilities: [file_access, file_write, patch, shell, egress, tool_call]
        budgets: {file_writes: 500}
      held:
        capabilities: [file_access]
    transitions:
      - {from: working, to: held, on: critical_violation}
      - {from: held, to: working, on: timeout, after: 30m}
  chio:
    blast_radius: {approve_at: 70, block_at: 90}
