description: The indexes that your settings for pip and uv name
registries: [pip]
