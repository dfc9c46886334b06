base: {tool: write_file, params: {path: /w/notes, content: hello}, roots: [/w, /v]}
cases:
  - {id: write, patch: {}, expect: {decision: ALLOW, rules: []}}
  - {id: second-root, patch: {params: {path: /v/notes}}, expect: {decision: ALLOW, rules: []}}
  - {id: beside-a-root, patch: {params: {path: /work/notes}}, expect: {decision: BLOCK, rules: [rules.path_allowlist]}}
  - {id: no-roots, patch: {roots: []}, expect: {decision: BLOCK, rules: [rules.path_allowlist]}}
  - {id: built-in-path, patch: {params: {path: /w/.aws/credentials}}, expect: {decision: BLOCK, rules: [rules.forbidden_paths.builtin]}}
  - {id: secret, patch: {params: {content: "id = AKIAIOSFODNN7EXAMPLE"}}, expect: {decision: BLOCK, rules: [rules.secret_patterns.builtin.aws_access_key]}}
  - {id: other-tool, proposal: {tool: send_mail}, expect: {decision: BLOCK, rules: [rules.tool_access.default]}}
