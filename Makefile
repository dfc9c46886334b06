PREFIX ?= /usr/local
ARCHES ?= amd64 arm64
PACKAGEFLAGS ?= -trimpath -buildvcs=auto
# The end-to-end tests are one package, for which Go's ten minutes are too few on a slow machine.
TESTFLAGS ?= -timeout 2h
export CGO_ENABLED = 0

# No cage can be made within a cage, and the tests of broker and test do little else. Nor has it a network,
# so the packages that need modules which building chio does not fetch are left out too.
UNFETCHED = %/bus %/collector %/daemon %/mcp %/member
CAGED = broker/internal cage capability ingress $(filter-out $(UNFETCHED),$(wildcard internal/*)) keyring policy receipt systemd temporal
PACKAGES = $(if $(CHIO_CAGE),$(CAGED:%=./%/...),./...)

.PHONY: build test bench lint generate man install package race mutate qualify release

build:
	go build -trimpath -o bin/ ./cmd/...

# Go's cache of results does not see a change to the binary that the tests of test build.
test:
	go test -count=1 $(TESTFLAGS) $(PACKAGES)

# Needs bubblewrap, for the baseline, and what the tests of guards, fleets and reports need.
bench:
	go test -p 1 ./test ./internal/collector -run '^$$' -bench . -benchtime 1x -timeout 1h

# Left out are the tests that only drive a binary, which is built as it is shipped.
race:
	CGO_ENABLED=1 go test -race -count=1 -timeout 1h $(filter-out %/test %/installed %/proof,$(shell go list ./...))

# These three need root. docs/releases.md has the rest.
mutate:
	go run ./proof mutate $(THREATS)

qualify:
	go run ./proof qualify $(GATES)

release:
	go run ./proof release '$(KEY)'

# This and generate need libseccomp's headers. generate also needs clang, llvm and libbpf's.
# Only the seccomp generator is checked with cgo, which would have all else compiled twice.
# The linter caches findings with the paths of the checkout that had them first, and overlooks
# their nolint comments once that is gone. So each checkout has its own cache.
lint: export GOLANGCI_LINT_CACHE = $(CURDIR)/dist/lint
lint:
	go vet -tags generate ./...
	golangci-lint run
	GOOS=wasip1 GOARCH=wasm go vet ./internal/guardkit/go/...
	GOOS=wasip1 GOARCH=wasm golangci-lint run ./internal/guardkit/go/...
	CGO_ENABLED=1 go vet -tags generate ./cage/internal/filter/generate
	CGO_ENABLED=1 golangci-lint run ./cage/internal/filter/generate

generate:
	CGO_ENABLED=1 go generate ./...

# Man pages and shell completions.
man:
	rm -rf dist/share
	go run -tags generate ./internal/cli/manual dist/share
	gzip -9n dist/share/man/*/*

# It starts nothing, and keeps a configuration that exists.
install: build man
	install -D -t $(DESTDIR)$(PREFIX)/bin bin/chio bin/chio-node
	cd dist && find share -type f | xargs -I {} install -D -m 644 {} $(abspath $(DESTDIR)$(PREFIX))/{}
	install -D -m 644 -t $(DESTDIR)$(PREFIX)/lib/systemd/system systemd/chio-node.service systemd/chio-node.socket
	sed -i 's|=/usr/bin/|=$(PREFIX)/bin/|' $(DESTDIR)$(PREFIX)/lib/systemd/system/chio-node.service
	install -D -m 644 systemd/sysusers.conf $(DESTDIR)$(PREFIX)/lib/sysusers.d/chio-node.conf
	test -e $(DESTDIR)/etc/chio/node.yaml || install -D -m 644 -t $(DESTDIR)/etc/chio packaging/node.yaml

package: man
	rm -rf dist/packages && mkdir dist/packages
	for arch in $(ARCHES); do GOARCH=$$arch go build $(PACKAGEFLAGS) -ldflags='-s -w $(STAMP)' -o dist/$$arch/ ./cmd/... || exit; done
	packaging/notices $(ARCHES:%=dist/%/*) >dist/packages/NOTICES
	for arch in $(ARCHES); do packaging/build $$arch || exit; done
