hushspec: "0.1.0"
name: permissive
description: Every public host and every tool. Only keys are kept out of reach.

rules:
  forbidden_paths:
    patterns: ["**/.ssh/**", "**/.gnupg/**", "/etc/shadow"]

  egress:
    default: allow
