description: Toolchains that mise, asdf and rbenv manage
toolchains: ["${MISE_DATA_DIR:-~/.local/share/mise}", ~/.config/mise/config.toml, "${ASDF_DATA_DIR:-~/.asdf}", ~/.tool-versions,
  "${RBENV_ROOT:-~/.rbenv}"]
env: [MISE_DATA_DIR, ASDF_DATA_DIR, RBENV_ROOT]
