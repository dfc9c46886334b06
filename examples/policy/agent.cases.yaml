description: What agent.yaml is meant to do.

base:
  tool: read_file
  params: {path: /project/src/main.go}
  roots: [/project]

mandates:
  review: {tools: [read_file], valid_from: 2027-01-01, valid_until: 2027-02-01}

cases:
  - id: reads-source
    patch: {}
    expect: {decision: ALLOW, rules: [], blast_radius: 10}
  - id: dotenv-is-forbidden
    patch: {params: {path: /project/src/../.env}}
    expect: {decision: BLOCK, rules: [rules.forbidden_paths.patterns]}
  - id: its-template-is-not
    patch: {params: {path: .env.example}}
    expect: {decision: ALLOW, rules: []}
  - id: stays-in-its-roots
    patch: {params: {path: /srv/notes.txt}}
    expect: {decision: BLOCK, rules: [rules.path_allowlist], blast_radius: 40}
  - id: writes-source
    patch: {tool: write_file, params: {content: "package main"}}
    budget: {file_writes: 499}
    expect: {decision: ALLOW, rules: []}
  - id: but-not-without-end
    patch: {tool: write_file, params: {content: "package main"}}
    budget: {file_writes: 500}
    expect: {decision: BLOCK, rules: [extensions.posture.states.working.budgets.file_writes]}
  - id: nor-the-build-rules
    patch: {tool: write_file, params: {path: /project/Makefile, content: "all:"}}
    expect: {decision: BLOCK, rules: [rules.path_allowlist]}
  - id: nor-while-held
    patch: {tool: write_file, params: {content: "package main"}, posture: held}
    expect: {decision: BLOCK, rules: [extensions.posture.states.held.capabilities]}

  - id: fetches-from-the-api
    proposal: {tool: fetch, params: {url: "https://api.example.com/v1"}}
    expect: {decision: ALLOW, rules: [], default_applied: false}
  - id: block-beats-allow
    proposal: {tool: fetch, params: {url: "https://ADMIN.example.com./"}}
    expect: {decision: BLOCK, rules: [rules.egress.block]}
  - id: other-hosts-get-the-default
    proposal: {tool: fetch, params: {url: "https://example.net/"}}
    expect: {decision: BLOCK, rules: [rules.egress.default], default_applied: true}

  - id: builds
    proposal: {tool: run_command, params: {command: make test}, roots: [/project]}
    expect: {decision: ALLOW, rules: [], blast_radius: 50}
  - id: quotes-hide-no-push
    proposal: {tool: run_command, params: {command: "sh -c 'g\"it\" push'"}, roots: [/project]}
    expect: {decision: BLOCK, rules: ["rules.shell_commands.forbidden_patterns[0]"]}
  - id: removing-a-tree-needs-approval
    proposal: {tool: run_command, params: {command: rm -rf build}, roots: [/project]}
    expect: {decision: REQUIRE_APPROVAL, rules: [extensions.chio.blast_radius.approve_at], blast_radius: 70}
  - id: and-is-refused-with-sudo
    proposal: {tool: run_command, params: {command: sudo rm -rf build}, roots: [/project]}
    expect: {decision: BLOCK, rules: [extensions.chio.blast_radius.block_at], blast_radius: 90}

  - id: a-blocked-tool
    proposal: {tool: drop_table}
    expect: {decision: BLOCK, rules: [rules.tool_access.block]}
  - id: deploying-needs-approval
    proposal: {tool: deploy_site}
    expect: {decision: REQUIRE_APPROVAL, rules: [rules.human_in_loop.require_confirmation]}
  - id: so-does-a-large-cost
    proposal: {tool: order_parts, cost: {units: 5001, currency: USD}}
    expect: {decision: REQUIRE_APPROVAL, rules: [rules.human_in_loop.approve_above]}
  - id: too-many-calls
    patch: {}
    budget: {invocations: 120}
    expect: {decision: BLOCK, rules: [rules.velocity.max_invocations_per_window]}

  - id: within-a-mandate
    patch: {time: 2027-01-15}
    mandate: review
    expect: {decision: ALLOW, rules: []}
  - id: beyond-its-tools
    patch: {time: 2027-01-15, tool: list_directory}
    mandate: review
    expect: {decision: BLOCK, rules: [capability.scope]}
  - id: beyond-its-time
    patch: {time: 2027-02-01}
    mandate: review
    expect: {decision: BLOCK, rules: [capability.expired]}
