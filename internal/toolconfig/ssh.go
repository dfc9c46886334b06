package toolconfig

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chio-node/chio-node/internal/hostpath"
	"github.com/chio-node/chio-node/internal/printable"
)

const (
	systemSSHDir = "/etc/ssh"
	// maxSSHFiles bounds the files that a configuration may include.
	maxSSHFiles = 500
	sshRefusal  = "Permission denied (publickey"
)

// An sshCarrier carries ssh's configuration and public keys. ssh cannot be asked which
// files it would read without naming a host, so the few keywords that name files are looked for.
type sshCarrier struct {
	*Settings
	user *User
	seen map[string]bool
}

func carrySSH(_ context.Context, u *User, s *Settings) error {
	if !u.SSH {
		advice := "ssh has none of your keys, hosts or settings (to use your agent: --profile ssh)"
		for _, sign := range []string{sshRefusal, "Host key verification failed", "your authentication agent", "\nssh: "} {
			s.explain(sign, advice)
		}
		return nil
	}
	s.explain(sshRefusal, "ssh can use only the keys that your agent holds; add yours with ssh-add")
	c := sshCarrier{Settings: s, user: u, seen: map[string]bool{}}
	// ssh refuses an included file that is not root's or the user's, and in a cage no file of the system's is.
	if err := c.include(systemSSHDir+"/ssh_config", systemSSHDir); err != nil {
		return err
	}
	dir := u.home(".ssh")
	if dir == "" {
		return nil
	}
	if err := c.include(dir+"/config", dir); err != nil {
		return err
	}
	c.Reads = append(c.Reads, dir+"/known_hosts", dir+"/known_hosts2")
	keys, _ := filepath.Glob(dir + "/id_*")
	for _, key := range keys {
		if err := c.carryPublicKey(u, key); err != nil {
			return err
		}
	}
	return s.carryNamedKeys(u, u.Variables["GIT_SSH_COMMAND"])
}

// include shows ssh a file of its configuration, without the lines that hold a secret.
// Relative includes are in dir.
func (c *sshCarrier) include(path, dir string) error {
	if c.seen[path] {
		return nil
	}
	c.seen[path] = true
	if len(c.seen) > maxSSHFiles {
		return fmt.Errorf("%s is one of more than %d files that ssh's settings include", path, maxSSHFiles)
	}
	original, err := c.read(path)
	if err != nil || original == "" {
		return err
	}
	var text strings.Builder
	for line := range strings.Lines(original) {
		line = withoutSSHComment(line)
		keyword, arguments := splitSSHLine(line)
		if isSSHSecret(keyword, arguments, line) {
			text.WriteString(withoutSSHSecret(keyword, arguments))
			continue
		}
		text.WriteString(line)
		if c.user.InRoot(path) {
			continue // a tool could have written the line
		}
		if err := c.follow(keyword, arguments, dir); err != nil {
			return err
		}
	}
	c.standIn(c.user, path, text.String())
	return nil
}

// withoutSSHComment drops a line's comment, since people note passwords there.
func withoutSSHComment(line string) string {
	quoted := false
	for i := range len(line) {
		quoted = quoted != (line[i] == '"')
		if line[i] == '#' && !quoted && (i == 0 || line[i-1] == ' ' || line[i-1] == '\t') {
			return line[:i] + "\n"
		}
	}
	return line
}

// splitSSHLine returns a line's keyword, in lower case, and its arguments without their quotes.
func splitSSHLine(line string) (keyword string, arguments []string) {
	line = strings.TrimSpace(line)
	end := strings.IndexAny(line+" ", " \t=")
	quoted := false
	arguments = strings.FieldsFunc(strings.TrimLeft(line[end:], " \t="), func(r rune) bool {
		quoted = quoted != (r == '"')
		return !quoted && (r == ' ' || r == '\t')
	})
	for i, argument := range arguments {
		arguments[i] = strings.ReplaceAll(argument, `"`, "")
	}
	return strings.ToLower(line[:end]), arguments
}

func isSecretAssignment(assignment string) bool {
	name, value, _ := strings.Cut(assignment, "=")
	return IsSecret(name, value)
}

func isSSHSecret(keyword string, arguments []string, line string) bool {
	switch {
	case keyword == "setenv":
		return slices.ContainsFunc(arguments, isSecretAssignment)
	case strings.HasSuffix(keyword, "command"):
		return commandHasSecret(line)
	}
	return false
}

// withoutSSHSecret returns what takes the place of a line with a secret. A command fails, and says why.
func withoutSSHSecret(keyword string, arguments []string) string {
	if strings.HasSuffix(keyword, "command") {
		return keyword + " sh -c 'echo chio: this " + keyword + " holds a secret, and stays outside >&2; exit 1'\n"
	}
	kept := slices.DeleteFunc(arguments, isSecretAssignment)
	if len(kept) == 0 {
		return "\n"
	}
	return `SetEnv "` + strings.Join(kept, `" "`) + "\"\n"
}

func (c *sshCarrier) follow(keyword string, arguments []string, dir string) error {
	u := c.user
	if keyword == "proxycommand" || keyword == "match" {
		c.allowPrograms(u, strings.Join(arguments, " "))
		return nil
	}
	for _, argument := range arguments {
		path := u.expandHome(strings.NewReplacer("%d", "~", "${HOME}", "~").Replace(argument))
		var err error
		switch keyword {
		case "include":
			err = c.includeAll(path, dir)
		case "identityfile", "certificatefile":
			err = c.carryPublicKey(u, path)
		case "userknownhostsfile", "globalknownhostsfile", "revokedhostkeys":
			c.allowRead(u, "", path)
		case "controlpath":
			c.makeDirOf(path)
		case "identityagent":
			c.adviseOfAgent(path)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *sshCarrier) includeAll(glob, dir string) error {
	if !filepath.IsAbs(glob) {
		glob = filepath.Join(dir, glob)
	}
	paths, _ := filepath.Glob(glob)
	for _, path := range paths {
		if err := c.include(path, dir); err != nil {
			return err
		}
	}
	return nil
}

// makeDirOf gives the session's HOME the directory in which ssh will put a socket.
func (c *sshCarrier) makeDirOf(path string) {
	if home := c.user.home(""); hostpath.Within(filepath.Dir(path), home) {
		c.Files[filepath.Join(hostpath.Below(filepath.Dir(path), home), ".keep")] = ""
	}
}

func (c *sshCarrier) adviseOfAgent(socket string) {
	if filepath.IsAbs(socket) && socket != c.user.Variables["SSH_AUTH_SOCK"] {
		advice := fmt.Sprintf("ssh's settings name the agent %s (to allow it: --socket %s)", socket, printable.Word(socket))
		c.explain(sshRefusal, advice)
	}
}
