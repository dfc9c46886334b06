package toolconfig

import (
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"

	"github.com/chio-node/chio-node/internal/outside"
)

// ask runs a program of the user's, and returns what it prints. It runs in "/",
// so that no file of a project, which a tool may have written, has a say.
func (u *User) ask(ctx context.Context, argv ...string) ([]byte, error) {
	return outside.Output(ctx, argv, "/", u.Environ)
}

// askHelper is ask for a command that a setting names. It refuses one with a file that a tool could have written.
func (u *User) askHelper(ctx context.Context, argv ...string) ([]byte, error) {
	for _, word := range argv {
		if filepath.IsAbs(word) && u.InRoot(word) {
			return nil, fmt.Errorf("%s is in a root, where a tool could change it", word)
		}
	}
	return u.ask(ctx, argv...)
}

// askTexts is ask for a program that prints a JSON object. It returns the members that are strings.
func (u *User) askTexts(ctx context.Context, argv ...string) (map[string]string, error) {
	output, err := u.ask(ctx, argv...)
	if err != nil {
		return nil, err
	}
	var members map[string]json.RawMessage
	if err := json.Unmarshal(output, &members); err != nil {
		return nil, err
	}
	texts := map[string]string{}
	for name, member := range members {
		var text string
		if json.Unmarshal(member, &text) == nil {
			texts[name] = text
		}
	}
	return texts, nil
}
