description: The module proxy and checksum database that 'go env' names
registries: [go]
