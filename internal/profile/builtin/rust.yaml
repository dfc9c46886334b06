description: Rust, with rustup and the host's crates
toolchains: ["${RUSTUP_HOME:-~/.rustup}"]
env: ["RUSTUP_HOME=${RUSTUP_HOME:-~/.rustup}"]
offline_env: [CARGO_NET_OFFLINE=true]
caches:
  - {path: .cargo/registry, host: "${CARGO_HOME:-~/.cargo}/registry"}
  - {path: .cargo/git, host: "${CARGO_HOME:-~/.cargo}/git"}
