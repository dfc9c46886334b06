description: The registries that your settings for npm, pnpm, Yarn and Corepack name
registries: [npm]
