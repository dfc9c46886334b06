description: GitHub's gh, and git over HTTPS, with your token brokered
registries: [gh]
toolchains: [~/.local/share/gh/extensions]
