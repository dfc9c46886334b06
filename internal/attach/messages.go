package attach

import (
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/chio-node/chio-node/cage"
	"github.com/chio-node/chio-node/capability"
	"github.com/chio-node/chio-node/client"
	"github.com/chio-node/chio-node/internal/advice"
	"github.com/chio-node/chio-node/internal/node"
	"github.com/chio-node/chio-node/internal/planner"
)

// A Request is the command's first message.
type Request struct {
	// Draft is for a session of the run's own, if Session is empty.
	Draft   *planner.Draft
	Session string
	// Dir is the working directory in an open session, if a grant holds it.
	Dir     string
	Timeout time.Duration

	// MCP has the streams speak that. Argv is then the server's, if there is one.
	MCP        bool
	Argv       planner.Texts
	Capability *capability.Token
	Proof      *capability.Proof

	// Streams has a role for each of the message's descriptors.
	Streams  []role
	Terminal *terminal
}

type role string

const (
	stdin  role = "stdin"
	stdout role = "stdout"
	stderr role = "stderr"
	merged role = "merged" // stdout and stderr
	screen role = "screen" // what the tool writes to its terminal
)

// The role of a [cage.Pipe] is one of these and its number.
const (
	readPipe    role = "read "
	writtenPipe role = "written "
)

func (r role) numbered(number int) role { return r + role(strconv.Itoa(number)) }

// number returns that of a pipe, if the role is one of that kind.
func (r role) number(kind role) (int, bool) {
	digits, found := strings.CutPrefix(string(r), string(kind))
	number, err := strconv.Atoi(digits)
	return number, found && err == nil
}

func (r role) isInput() bool { return r == stdin || strings.HasPrefix(string(r), string(readPipe)) }

type terminal struct{ Stdin, Stdout, Stderr, Background bool }

// An order is any later message of the command's. It has one member.
type order struct {
	Signal syscall.Signal `json:",omitempty"`
	// Go answers a notice of the terminal or of a stop.
	Go *bool `json:",omitempty"`

	Explain string    `json:",omitempty"`
	Covered bool      `json:",omitempty"`
	Ruling  *question `json:",omitempty"`
}

type question struct {
	Path        string
	Dir, System bool
}

// A notice is a message of the node's. It has one member.
type notice struct {
	// Terminal comes with the master's descriptor.
	Terminal bool             `json:",omitempty"`
	Stopped  syscall.Signal   `json:",omitempty"`
	Waiting  *client.Approval `json:",omitempty"`
	Outcome  *Outcome         `json:",omitempty"`

	Sights []cage.Sight `json:",omitempty"`
	Ruling *cage.Ruling `json:",omitempty"`
}

// An Outcome ends a run.
type Outcome struct {
	// ReceiptID is empty if there is no receipt.
	ReceiptID string
	Failure   *Failure
	// Result lacks its errors, which follow it.
	Result    cage.Result
	Cause     syscall.Errno
	OutputErr string
	Judgement *node.Judgement
	Traffic   *node.Traffic

	// Cage is nil if there was none.
	Cage *Cage
}

// A Failure is an error of the engine's.
type Failure struct {
	Message, Fix string
	Code         advice.Code
	// Denied says that a policy, a capability or the node's callers refused the call.
	Denied bool
}

// Cage describes the one that a run had.
type Cage struct {
	Layers      []cage.Layer
	LandlockABI int
	ColdCaches  []string
	Notes       []string
	Dir         string
	Timeout     time.Duration
	HasCeiling  bool
}
