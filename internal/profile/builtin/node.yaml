description: Node.js, with nvm, Volta and the host's npm cache
toolchains: ["${NVM_DIR:-~/.nvm}", "${VOLTA_HOME:-~/.volta}"]
env: [NVM_DIR, VOLTA_HOME, NODE_ENV, npm_config_update_notifier=false]
offline_env: [npm_config_offline=true, pnpm_config_offline=true]
caches:
  - {path: .npm/_cacache, host: "~/.npm/_cacache"}
