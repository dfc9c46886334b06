description: Java, with the host's Maven and Gradle caches
toolchains: ["${JAVA_HOME}", "${SDKMAN_DIR:-~/.sdkman}/candidates"]
env: [JAVA_HOME]
caches:
  - {path: .m2/repository, host: ~/.m2/repository}
  - {path: .gradle/caches, host: "${GRADLE_USER_HOME:-~/.gradle}/caches"}
  - {path: .gradle/wrapper, host: "${GRADLE_USER_HOME:-~/.gradle}/wrapper"}
