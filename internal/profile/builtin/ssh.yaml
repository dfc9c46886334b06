description: SSH through your agent, with no private key; add --allow-host HOST:22
sockets: ["${SSH_AUTH_SOCK}"]
toolchains: [~/.ssh/known_hosts, ~/.ssh/config]
env: [SSH_AUTH_SOCK, GIT_SSH_COMMAND]
# ssh refuses an included file that does not belong to root, as none seems to inside.
hide: [/etc/ssh/ssh_config.d]
