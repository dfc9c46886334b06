description: Go, with the host's module cache
toolchains: ["${GOROOT}"]
env: [GOROOT, GOFLAGS, GOTOOLCHAIN, GOEXPERIMENT, GOPRIVATE, GONOSUMDB, GOOS, GOARCH, CGO_ENABLED]
caches:
  - {path: go/pkg/mod, host: "${GOMODCACHE}"}
