description: Go, with the host's module cache
caches:
  - {path: go/pkg/mod, host: "${GOMODCACHE}"}
