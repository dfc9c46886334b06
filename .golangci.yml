version: "2"
run:
  build-tags: [generate]
linters:
  default: standard
  enable: [bodyclose, containedctx, copyloopvar, durationcheck, errorlint, exhaustive, gocritic, intrange, misspell, nilerr, noctx,
    nolintlint, revive, rowserrcheck, unconvert, unparam, usestdlibvars, usetesting]
  settings:
    errcheck:
      # Closing what was only read, or is being given up, has no failure to act on.
      exclude-functions: [golang.org/x/sys/unix.Close]
    exhaustive:
      default-signifies-exhaustive: true
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt, goimports]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
