package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"syscall"

	"github.com/chio-node/chio-node/broker"
	"github.com/chio-node/chio-node/cage"
	"github.com/chio-node/chio-node/internal/config"
	"github.com/chio-node/chio-node/internal/node"
	"github.com/chio-node/chio-node/internal/planner"
	"github.com/chio-node/chio-node/internal/store"
	"github.com/chio-node/chio-node/internal/yamlfile"
)

// A code is one of Chio's error codes.
type code struct{ domain, name, stringCode, severity, stability string }

var (
	codeIO        = code{"cli", "io", "CHIO-CLI-IO", "error", "stable"}
	codeJSON      = code{"cli", "json", "CHIO-CLI-JSON", "error", "stable"}
	codeYAML      = code{"cli", "yaml", "CHIO-CLI-YAML", "error", "stable"}
	codeSQLite    = code{"cli", "sqlite", "CHIO-CLI-SQLITE", "error", "stable"}
	codeOther     = code{"cli", "other", "CHIO-CLI-OTHER", "error", "deprecated"}
	codeDenied    = code{"guard", "denied", "CHIO-KERNEL-GUARD-DENIED", "error", "stable"}
	codePolicy    = code{"policy", "compile-failed", "CHIO-CLI-POLICY", "error", "stable"}
	codeNarrowed  = code{"policy", "decision-denied", "CHIO-CLI-POLICY", "error", "stable"}
	codeToolError = code{"provider", "tool-server-error", "CHIO-KERNEL-TOOL-SERVER", "error", "stable"}
)

// An advisedError comes with its own fix, and perhaps its own code.
type advisedError struct {
	error
	code code
	fix  string
}

func (e *advisedError) Unwrap() error { return e.error }

func withFix(err error, fix string) error { return &advisedError{error: err, fix: fix} }

// printError writes the three lines of Chio's error form.
func printError(err error, command string) {
	c, fix := advise(err)
	if fix == "" {
		fix = "see '" + command + " --help'"
	}
	fmt.Fprintf(os.Stderr, "error [urn:chio:error:%s:%s]: %s\ncontext: {\"domain\":%q,\"severity\":%q,\"stability\":%q,\"string_code\":%q}\nsuggested fix: %s\n",
		c.domain, c.name, oneLine(err), c.domain, c.severity, c.stability, c.stringCode, printable(fix))
}

func advise(err error) (code, string) {
	c, fix := classify(err)
	if advised, ok := errors.AsType[*advisedError](err); ok {
		return cmp.Or(advised.code, c), advised.fix
	}
	return c, fix
}

func oneLine(err error) string {
	return printable(strings.NewReplacer("\n\n", ". ", "\n\t", " ", "\n", "; ").Replace(strings.TrimSpace(err.Error())))
}

func is[T error](err error) bool {
	_, ok := errors.AsType[T](err)
	return ok
}

func classify(err error) (code, string) {
	if layer, ok := errors.AsType[*cage.LayerError](err); ok {
		return codeDenied, layerFix(layer)
	}
	if denial, ok := errors.AsType[*node.Denial](err); ok && !is[*store.Error](err) {
		return denialAdvice(&denial.Finding)
	}
	switch {
	case errors.Is(err, planner.ErrPolicy):
		return codeNarrowed, "leave that flag out, or change the policy"
	case errors.Is(err, cage.ErrLimits):
		return codeDenied, limitsFix
	case is[*cage.GrantError](err) && errors.Is(err, fs.ErrNotExist):
		return codeIO, "check the path's spelling, or create it first"
	case is[*cage.GrantError](err):
		return codeIO, "grant another path; 'chio why PATH' shows what a tool would get"
	case is[*broker.CredentialError](err), errors.Is(err, config.ErrNoCredential):
		return codeIO, "provide the secret, or correct the credential's name or its entry under 'credentials' in the configuration"
	case errors.Is(err, broker.ErrRedirect):
		return codeDenied, "have root load the kernel's modules nf_tables, nft_nat and nft_chain_nat"
	case errors.Is(err, syscall.EADDRINUSE):
		return codeIO, "stop what listens on that port of the host's, or choose another with --publish HOSTPORT:PORT"
	case is[*store.Error](err):
		return codeSQLite, storeFix(err)
	case errors.Is(err, cage.ErrUncertain):
		return codeToolError, "look at what the tool has done before you run it again"
	case errors.Is(err, planner.ErrWideRoot):
		return codeIO, "change to the project's directory, or pass --root DIR"
	case is[*yamlfile.Error](err):
		return codeYAML, "correct the file in that place"
	case is[*fs.PathError](err):
		return codeIO, "check that the path exists, and that you may use it"
	}
	return codeOther, ""
}

func storeFix(err error) string {
	switch {
	case errors.Is(err, store.ErrFull):
		return "free some space on that disk; 'chio cache list' shows what chio's caches take"
	case errors.Is(err, store.ErrCorrupt):
		return "keep the files as evidence; restore the state directory from a backup, or start another with --state-dir"
	case errors.Is(err, store.ErrLocked):
		return "end the program that has the database open for writing, and try again"
	case errors.Is(err, store.ErrNewer):
		return "upgrade chio, or use another --state-dir"
	}
	return "check that the path exists and is yours, or choose another with --state-dir"
}
