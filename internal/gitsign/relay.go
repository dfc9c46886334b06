package gitsign

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"slices"
	"syscall"
)

// Relay acts in the cage as gpg or ssh-keygen, given git's arguments for one of them.
// It reports whether the program would have succeeded. What needs none of the user's
// keys goes to the real program, and Relay then does not return.
func Relay(ctx context.Context, socket string, args []string) (bool, error) {
	asked, err := readRequest(args)
	if err != nil {
		return false, err
	}
	if asked == nil {
		return false, becomeProgram(args)
	}
	conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
	if err != nil {
		return false, err
	}
	defer conn.Close()
	if err := json.NewEncoder(conn).Encode(asked); err != nil {
		return false, err
	}
	var answer reply
	if err := json.NewDecoder(conn).Decode(&answer); err != nil {
		return false, err
	}
	_, _ = os.Stderr.Write(answer.Stderr)
	if asked.SSH && !answer.Failed {
		return true, os.WriteFile(args[len(args)-1]+".sig", answer.Stdout, 0o600)
	}
	// Before 2.44, git makes an unsigned tag when ssh-keygen fails, and stops only if the signature is missing.
	if asked.SSH && bytes.HasPrefix(asked.Text, []byte("object ")) {
		return true, nil
	}
	_, err = os.Stdout.Write(answer.Stdout)
	return !answer.Failed, err
}

// after returns the argument that follows an option, or nothing.
func after(args []string, option string) string {
	i := slices.Index(args, option)
	if i < 0 || i+1 == len(args) {
		return ""
	}
	return args[i+1]
}

// readRequest returns nil if the signer is not needed.
func readRequest(args []string) (*request, error) {
	if after(args, "-Y") == "sign" {
		key := after(args, "-f")
		keyText, _ := os.ReadFile(key)
		text, err := os.ReadFile(args[len(args)-1])
		return &request{SSH: true, Key: key, KeyText: string(keyText), Text: text}, err
	}
	// A tool that has made a keyring of its own, as a test may, uses that.
	if slices.Contains(args, "-Y") || os.Getenv("GNUPGHOME") != "" {
		return nil, nil
	}
	text, err := io.ReadAll(io.LimitReader(os.Stdin, maxCommit+1))
	asked := &request{Key: after(args, "-bsau"), Text: text}
	if file := after(args, "--verify"); file != "" && err == nil {
		asked.Signature, err = os.ReadFile(file)
	}
	return asked, err
}

func becomeProgram(args []string) error {
	name := "gpg"
	if slices.Contains(args, "-Y") {
		name = "ssh-keygen"
	}
	path, err := exec.LookPath(name)
	if err != nil {
		return err
	}
	return errors.Join(errors.New("run "+path), syscall.Exec(path, append([]string{name}, args...), os.Environ()))
}
