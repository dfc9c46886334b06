package host

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/chio-node/chio-node/cage"
	"github.com/chio-node/chio-node/client"
	"github.com/chio-node/chio-node/internal/advice"
	"github.com/chio-node/chio-node/internal/planner"
)

// Planning reads the files that a caller names, so it is done in a process with the caller's ids.
const (
	drafterName  = "chio-node-drafter"
	draftTimeout = 30 * time.Second
)

// A drafting is what the planning process is asked.
type drafting struct {
	Grants client.Grants
	Reach  *planner.Reach
}

type drafted struct {
	Draft   *planner.Draft
	Refusal *client.Error
}

// Main returns at once, unless the process was started to plan a session.
func Main() {
	if len(os.Args) != 1 || os.Args[0] != drafterName {
		return
	}
	time.AfterFunc(draftTimeout, func() { os.Exit(1) })
	var asked drafting
	var answer drafted
	err := json.NewDecoder(os.Stdin).Decode(&asked)
	if err == nil {
		answer.Draft, err = planner.FromGrants(context.Background(), &asked.Grants, asked.Reach)
	}
	if err != nil {
		answer = drafted{Refusal: Refusal(err, client.Invalid)}
	}
	_ = json.NewEncoder(os.Stdout).Encode(answer)
	os.Exit(0)
}

func (h *Host) draft(ctx context.Context, c *Caller, asked *client.Grants) (*planner.Draft, error) {
	grants := *asked
	if text := grants.Draft; text != nil {
		var d planner.Draft
		if grants.Draft = nil; !reflect.ValueOf(grants).IsZero() {
			return nil, errors.New("a draft takes the place of all other grants")
		}
		return &d, parseDraft(text, &d)
	}
	if grants.Dir == "" && len(grants.Roots)+len(grants.Read) > 0 {
		grants.Dir = slices.Concat(grants.Roots, grants.Read)[0]
	}
	if !filepath.IsAbs(grants.Dir) {
		return nil, advice.With(errors.New("a session needs a root, or a cwd, that is an absolute path"), advice.Shape, `send it as in {"roots": ["/srv/work"]}`)
	}
	a := h.regime.Load().allowance(c)
	grants.Environment = append(a.environment(), grants.Environment...)
	order := drafting{Grants: grants}
	if a.admitPath("/", cage.Read) != nil {
		order.Reach = a.reach()
	}
	answer, err := runDrafter(ctx, c, &order)
	if err != nil {
		return nil, fmt.Errorf("plan the session as user %d: %w", c.UID, err)
	} else if answer.Draft == nil {
		return nil, cmp.Or(answer.Refusal, &client.Error{Kind: client.Invalid, Message: "the session was not planned"})
	}
	return answer.Draft, nil
}

func (a *allowance) reach() *planner.Reach {
	reach := &planner.Reach{Home: a.home(a.caller)}
	for _, path := range slices.Concat(a.Reads, a.Roots) {
		if path = a.inHome(path, filepath.Clean); path != "" {
			reach.Paths = append(reach.Paths, filepath.Clean(path))
		}
	}
	return reach
}

// parseDraft refuses one with a part that this version would pass over.
func parseDraft(text []byte, d *planner.Draft) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(d); err != nil {
		return advice.With(fmt.Errorf("the node cannot read the session's draft: %w", err), advice.Shape, "use the chio that came with the node, and restart the node after an upgrade")
	}
	return nil
}

// environment is that of a caller who sends none.
func (a *allowance) environment() []string {
	environment := []string{"PATH=/usr/local/bin:/usr/bin:/bin", "LANG=C.UTF-8"}
	if home := a.home(a.caller); home != "" {
		environment = append(environment, "HOME="+home)
	}
	if account, err := user.LookupId(strconv.Itoa(a.caller.UID)); err == nil {
		environment = append(environment, "USER="+account.Username, "LOGNAME="+account.Username)
	}
	return environment
}

func runDrafter(ctx context.Context, c *Caller, order *drafting) (answer drafted, _ error) {
	ctx, cancel := context.WithTimeout(ctx, draftTimeout)
	defer cancel()
	text, err := json.Marshal(order)
	if err != nil {
		return answer, err
	}
	command := exec.CommandContext(ctx, "/proc/self/exe")
	command.Args, command.Dir, command.Env, command.Stdin, command.WaitDelay = []string{drafterName}, "/", []string{}, bytes.NewReader(text), time.Second
	if command.SysProcAttr = (&syscall.SysProcAttr{Setsid: true}); !c.own() {
		credential := &syscall.Credential{Uid: uint32(c.UID), Gid: uint32(c.GID)}
		for _, group := range c.Groups {
			credential.Groups = append(credential.Groups, uint32(group))
		}
		command.SysProcAttr.Credential = credential
	}
	output, err := command.StdoutPipe()
	if err != nil {
		return answer, err
	} else if err := command.Start(); err != nil {
		return answer, err
	}
	defer context.AfterFunc(ctx, func() { _ = output.Close() })()
	err = json.NewDecoder(io.LimitReader(output, MaxParams)).Decode(&answer)
	cancel()
	_ = command.Wait()
	return answer, err
}
