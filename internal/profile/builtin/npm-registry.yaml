description: The registries that npm's configuration names
registries: [npm]
