hushspec: "0.1.0"
name: strict
description: Only the built-in tools, only inside the roots, with no network and no secrets in or out.

rules:
  # These three have no patterns, so the built-in ones apply.
  forbidden_paths: {}
  shell_commands: {}
  secret_patterns: {}

  # A glob that does not begin with / or ** starts at each root.
  path_allowlist:
    enabled: true
    read: ["./**"]
    write: ["./**"]

  egress:
    default: block

  patch_integrity:
    max_additions: 500
    max_deletions: 200

  tool_access:
    default: block
    allow: [read_file, list_directory, search_files, write_file, edit_file, create_directory, run_command]
