PREFIX ?= /usr/local
export CGO_ENABLED = 0

# No cage can be made within a cage, and the tests of broker and test do little else. They
# also need modules that building chio does not fetch.
PACKAGES = $(if $(CHIO_CAGE),./broker/internal/... ./cage/... ./capability/... ./internal/... ./policy/... ./receipt/... ./systemd/...,./...)

.PHONY: build test bench lint generate man install

build:
	go build -trimpath -o bin/ ./cmd/...

# Go's cache of results does not see a change to the binary that the tests of test build.
test:
	go test -count=1 $(TESTFLAGS) $(PACKAGES)

# Needs bubblewrap, for the baseline.
bench:
	go test ./test -run '^$$' -bench . -benchtime 1x -timeout 30m

# This and generate need libseccomp's headers. generate also needs clang, llvm and libbpf's.
# Only the seccomp generator is checked with cgo, which would have all else compiled twice.
lint:
	go vet -tags generate ./...
	golangci-lint run
	CGO_ENABLED=1 go vet -tags generate ./cage/internal/filter/generate
	CGO_ENABLED=1 golangci-lint run ./cage/internal/filter/generate

generate:
	CGO_ENABLED=1 go generate ./...

man:
	mkdir -p dist/man1
	go run -tags generate ./internal/cli/manual dist/man1

install: build man
	install -D -t $(DESTDIR)$(PREFIX)/bin bin/*
	install -D -m 644 -t $(DESTDIR)$(PREFIX)/share/man/man1 dist/man1/*
