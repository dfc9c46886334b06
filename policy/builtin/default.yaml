hushspec: "0.1.0"
name: default
description: Keeps secrets out of reach and refuses reckless commands. The network is left to the flags.

rules:
  # In the cage these are hidden, so `cat .env` fails just as read_file is denied.
  forbidden_paths:
    patterns:
      - "**/.env"
      - "**/.env.*"
      - "**/.ssh/**"
      - "**/.gnupg/**"
      - "**/.aws/**"
      - "**/.kube/**"
      - "**/.git-credentials"
      - "**/.netrc"
      - "/etc/shadow"
    exceptions:
      - "**/.env.example"

  # This block also refuses `rm -rf /`, and commands that name well-known secret files, such
  # as ~/.ssh/id_rsa or /etc/passwd. The exceptions above hold for those too.
  shell_commands:
    forbidden_patterns:
      - '(?i)\b(curl|wget)\s[^|]*\|\s*(ba|z)?sh\b'
      - '\bgit\s+push\b.*\s(--force|-f)(\s|$)'

  patch_integrity:
    max_additions: 2000
    max_deletions: 1000

  # With this block, a run that has no network flags gets these hosts.
  # egress:
  #   allow: ["api.example.com", "*.docs.example.com"]

  # With this block, secrets can be neither written by a call nor seen in its output.
  # secret_patterns: {}
