package policy

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/chio-node/chio-node/internal/arguments"
	"github.com/chio-node/chio-node/internal/canonical"
	"github.com/chio-node/chio-node/internal/shell"
)

// A deed is an action, with what only a live call shows of it.
type deed struct {
	*Action
	resolved string        // where the path leads
	script   *shell.Script // the command, taken apart
	// unclassified says of a tool call that it is no other type of action too.
	unclassified bool
	// These add to the blast radius.
	deletes, sends bool
}

var (
	egressTools = []string{"http_request", "fetch", "curl", "http", "request", "web_request"}
	shellTools  = []string{"bash", "shell", "run_command", "exec", "execute", "run", "shell_exec", "terminal"}
	pathKeys    = []string{"path", "file", "file_path", "filename"}
)

func containsAny(text string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}

// plainName spells a tool as the rows for files do.
func plainName(tool string) string {
	return strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || '0' <= r && r <= '9' {
			return r
		}
		return '_'
	}, strings.ToLower(tool))
}

// typeOf follows Chio's table of tools' names.
func typeOf(tool string) ActionType {
	lower, name := strings.ToLower(tool), plainName(tool)
	switch fs := strings.HasPrefix(name, "fs_"); {
	case slices.Contains(egressTools, lower):
		return NetworkEgress
	case name == "patch", name == "apply_diff", containsAny(name, "apply_patch"):
		return PatchApply
	case slices.Contains([]string{"write", "file_write", "put_file", "edit_file", "edit", "create_directory"}, name),
		containsAny(name, "write_file", "write_text_file", "create_file", "delete_file", "remove_file"),
		fs && containsAny(name, "_write", "_create", "_append", "_delete", "_remove"):
		return FileWrite
	case slices.Contains([]string{"read", "file_read", "get_file", "cat", "filesystem", "fs", "file", "search_files"}, name),
		containsAny(name, "read_file", "read_text_file", "list_dir"), fs:
		return FileRead
	case slices.Contains(shellTools, lower):
		return ShellCommand
	case name == "input_inject":
		return InputInject
	case name == "computer_use", name == "computer", strings.HasPrefix(lower, "remote."):
		return DesktopAction
	}
	return ToolCall
}

// A reading takes a call's arguments apart. Where several keys could give a value,
// each is judged, in whatever case it is written: a tool may read any of them.
type reading struct {
	*Request
	members map[string]json.RawMessage
	resolve func(string) string
	size    uint64
	deeds   []deed
	err     error
}

// classify returns the actions that a call amounts to, besides the call itself. An
// error says that it is malformed.
func classify(r *Request, t ActionType, resolve func(string) string) *reading {
	c := &reading{Request: r, resolve: resolve}
	if len(r.Arguments) > 0 {
		var text []byte
		if text, c.err = canonical.Transform(r.Arguments); c.err != nil || t == ToolCall {
			c.size = uint64(len(text))
			return c
		}
		if c.size = uint64(len(text)); json.Unmarshal(text, &c.members) != nil {
			c.err = errors.New("the arguments are not an object")
			return c
		}
	}
	switch t {
	case FileRead, FileWrite, PatchApply:
		c.files(t)
	case ShellCommand:
		c.commands()
	case NetworkEgress:
		c.requests()
	case DesktopAction, InputInject:
		c.desktop(t)
	case ToolCall:
	}
	return c
}

// values decodes the members that have one of some keys.
func values[T any](c *reading, what string, keys ...string) (found []T) {
	for _, key := range slices.Sorted(maps.Keys(c.members)) {
		if !slices.ContainsFunc(keys, func(wanted string) bool { return strings.EqualFold(key, wanted) }) {
			continue
		}
		var value T
		if text := c.members[key]; string(text) == "null" || json.Unmarshal(text, &value) != nil {
			c.err = fmt.Errorf("%.60s is not %s", key, what)
		} else {
			found = append(found, value)
		}
	}
	return found
}

func (c *reading) texts(keys ...string) []string { return values[string](c, "text", keys...) }

func (c *reading) required(keys ...string) []string {
	found := c.texts(keys...)
	if c.err == nil && (len(found) == 0 || slices.Contains(found, "")) {
		c.err = fmt.Errorf("it has no %s", keys[0])
	}
	return found
}

func (c *reading) add(t ActionType, target string) *deed {
	c.deeds = append(c.deeds, deed{Action: &Action{Type: t, Target: target, Roots: c.Roots}})
	return &c.deeds[len(c.deeds)-1]
}

func (c *reading) files(t ActionType) {
	name := plainName(c.Tool)
	lists := name == "search_files" || strings.Contains(name, "list_dir")
	paths := c.texts(pathKeys...)
	if !lists {
		paths = c.required(pathKeys...)
	} else if len(paths) == 0 {
		paths = []string{"."}
	}
	verbs := strings.ToLower(strings.Join(c.texts("action"), " "))
	if t == FileRead && (len(c.texts("content")) > 0 || containsAny(verbs, "write", "create", "append", "delete", "remove")) {
		t = FileWrite
	}
	content := ""
	switch t {
	case PatchApply:
		content = strings.Join(c.required("diff", "patch"), "\n")
	case FileWrite:
		content = c.written()
	default:
	}
	for _, target := range paths {
		if strings.Contains(target, "\x00") {
			c.err = errors.New("its path has a NUL")
		} else if dir := c.dir(); !path.IsAbs(target) && dir != "" {
			target = dir + "/" + target
		}
		d := c.add(t, target)
		d.Content, d.Directory, d.deletes = content, lists || name == "create_directory", containsAny(name+verbs, "delete", "remove")
		if d.resolved = path.Clean(target); c.resolve != nil && path.IsAbs(target) {
			d.resolved = c.resolve(target)
		}
	}
}

func (r *Request) dir() string {
	if r.Dir == "" && len(r.Roots) > 0 {
		return r.Roots[0]
	}
	return r.Dir
}

// written returns all text but the path and what an edit replaces, since tools differ in their keys.
func (c *reading) written() string {
	c.texts("content")
	leaves, _ := arguments.Leaves(c.Arguments)
	var texts []string
	for _, leaf := range leaves {
		if key := strings.ToLower(leaf.Key); !slices.Contains(pathKeys, key) && !strings.HasPrefix(key, "old") {
			texts = append(texts, leaf.Text)
		}
	}
	return strings.Join(texts, "\n")
}

func (c *reading) commands() {
	lists := values[[]string](c, "a list of texts", "argv")
	for _, argv := range lists {
		if c.add(ShellCommand, strings.Join(argv, " ")).script = shell.ReadArgv(argv); len(argv) == 0 {
			c.err = errors.New("its argv is empty")
		}
	}
	keys := []string{"command", "cmd", "input"}
	if len(lists) == 0 {
		c.required(keys...)
	}
	more := slices.Concat(values[[]string](c, "a list of texts", "args")...)
	for _, text := range c.texts(keys...) {
		if c.add(ShellCommand, text).script = shell.Read(text); len(more) > 0 {
			argv := append([]string{text}, more...)
			c.add(ShellCommand, strings.Join(argv, " ")).script = shell.ReadArgv(argv)
		}
	}
}

func (c *reading) requests() {
	sends := slices.ContainsFunc(c.texts("method"), func(method string) bool {
		return !strings.EqualFold(method, "GET") && !strings.EqualFold(method, "HEAD")
	})
	for _, text := range c.required("url", "uri") {
		text = strings.TrimSpace(text)
		scheme, _, _ := strings.Cut(strings.ToLower(text), ":")
		if !strings.Contains(text, "://") {
			text = "https://" + text
		}
		// Two readers must agree on the host, since the tool's is a third.
		location, err := url.Parse(text)
		if err != nil || location.Hostname() == "" || slices.Contains([]string{"data", "javascript", "about", "file"}, scheme) ||
			hostOf(location.Host) != hostOf(text) || strings.ContainsFunc(location.Host, func(r rune) bool { return r > '~' }) {
			c.err = errors.New("its URL has no host, or one that is not plain ASCII")
		}
		c.add(NetworkEgress, text).sends = sends
	}
}

func (c *reading) desktop(t ActionType) {
	actions := []string{strings.ToLower(c.Tool)}
	if t == InputInject {
		actions = []string{"input.inject"}
	} else if !strings.HasPrefix(actions[0], "remote.") {
		actions = c.required("action")
	}
	for _, action := range actions {
		if c.add(DesktopAction, action); action == "input.inject" {
			for _, input := range c.required("input_type", "type") {
				c.add(InputInject, input)
			}
		}
	}
}

// readers returns the blocks that cannot judge a call of some type if it is malformed.
func readers(t ActionType) blocks {
	switch t {
	case FileRead, FileWrite, PatchApply:
		return 1<<forbiddenPaths | 1<<pathAllowlist | 1<<secretPatterns | 1<<patchIntegrity
	case ShellCommand:
		return 1 << shellCommands
	case NetworkEgress:
		return 1 << egress
	case DesktopAction, InputInject:
		return 1<<computerUse | 1<<remoteDesktop | 1<<inputInjection
	default:
		return 1 << toolAccess
	}
}
