description: Maven Central or its mirror, and the repositories that your settings for Maven and Gradle name
registries: [maven]
