description: The indexes that pip's configuration names
registries: [pip]
