description: crates.io or its replacement, and the registries that your settings for Cargo name
registries: [cargo]
