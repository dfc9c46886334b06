description: SSH through your agent, with no private key; add --allow-host HOST:22
sockets: ["${SSH_AUTH_SOCK}"]
env: [SSH_AUTH_SOCK]
ssh_settings: true
