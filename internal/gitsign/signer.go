// Package gitsign lets git in a cage sign commits with a key that stays outside.
//
// An agent of gpg's or ssh's is shown only a hash, and so would sign anything. A
// [Signer] is shown the text instead. It checks that the text is a commit, and
// then runs the user's own gpg or ssh-keygen. [Relay] is its client in the cage.
package gitsign

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"sync"
	"time"
)

const (
	// maxCommit is the size of the largest commit that is signed. Most of a commit is its message.
	maxCommit = 1 << 20
	// maxRequest leaves room for a commit and its signature in base64.
	maxRequest = 3 * maxCommit
	// requestTimeout bounds the wait for a client. Requests are served one at a time.
	requestTimeout = 10 * time.Second
)

// A request asks for a signature, or has one to check.
type request struct {
	SSH bool
	// Key is what git calls the key. KeyText is that file's text in the cage, if it has one.
	Key, KeyText string
	Text         []byte
	// Signature is set to have gpg check it.
	Signature []byte
}

// A reply is what the program printed, and whether it failed.
type reply struct {
	Stdout, Stderr []byte
	Failed         bool
}

// A Signer serves one session on a Unix socket.
type Signer struct {
	key       Key
	sealedDir string
	listener  *net.UnixListener
	stop      context.CancelFunc
	serving   sync.WaitGroup
	failure   error
}

// Start returns a signer that is listening. The caller must close it. The signer
// keeps what it is working on in sealedDir, which no tool may be able to reach.
func Start(ctx context.Context, key Key, sealedDir string) (*Signer, error) {
	if err := os.MkdirAll(sealedDir, 0o700); err != nil {
		return nil, err
	}
	// A socket's path must be short, and TMPDIR may not be.
	dir, err := os.MkdirTemp("/tmp", "chio-sign-")
	if err != nil {
		return nil, err
	}
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: dir + "/socket"})
	if err != nil {
		return nil, errors.Join(err, os.Remove(dir))
	}
	s := &Signer{key: key, sealedDir: sealedDir, listener: listener}
	ctx, s.stop = context.WithCancel(ctx)
	s.serving.Go(func() { s.serve(ctx) })
	return s, nil
}

// Socket returns the path on which the signer listens.
func (s *Signer) Socket() string { return s.listener.Addr().String() }

// Close stops the signer. It returns why the last signature was not made, if one
// was not, since older versions of git keep that from the user.
func (s *Signer) Close() error {
	s.stop()
	_ = s.listener.Close()
	s.serving.Wait()
	return errors.Join(s.failure, os.RemoveAll(filepath.Dir(s.Socket())))
}

func (s *Signer) serve(ctx context.Context) {
	for {
		conn, err := s.listener.Accept()
		if err != nil {
			return
		}
		_ = conn.SetReadDeadline(time.Now().Add(requestTimeout))
		var asked request
		if json.NewDecoder(io.LimitReader(conn, maxRequest)).Decode(&asked) == nil {
			answer := s.answer(ctx, &asked)
			_ = conn.SetWriteDeadline(time.Now().Add(requestTimeout))
			_ = json.NewEncoder(conn).Encode(answer)
		}
		_ = conn.Close()
	}
}

func (s *Signer) answer(ctx context.Context, asked *request) reply {
	scratch, err := os.MkdirTemp(s.sealedDir, "signing-")
	if err != nil {
		return failure(err)
	}
	defer os.RemoveAll(scratch)
	if asked.Signature != nil {
		return s.key.verify(ctx, asked, scratch)
	}
	if err := s.check(asked); err != nil {
		s.failure = fmt.Errorf("nothing was signed: %w", err)
		return failure(s.failure)
	}
	answer := s.key.sign(ctx, asked.Text, scratch)
	if answer.Failed {
		s.failure = fmt.Errorf("%s could not sign; unlock the key outside the cage, where it said: %.500s",
			s.key.program, answer.Stderr)
	}
	return answer
}

// commitForm matches the whole of a commit's text, and nothing else that git or gpg signs.
var commitForm = sync.OnceValue(func() *regexp.Regexp {
	const hash = `([0-9a-f]{40}|[0-9a-f]{64})\n`
	const person = `[^\n<>\x00]*<[^\n<>\x00]*> \d+ [+-]\d{4}\n`
	return regexp.MustCompile(`\Atree ` + hash + `(parent ` + hash + `)*author ` + person + `committer ` + person + `[^\x00]*\z`)
})

func (s *Signer) check(asked *request) error {
	switch {
	case len(asked.Text) > maxCommit:
		return fmt.Errorf("the commit is larger than %d MiB", maxCommit>>20)
	case !commitForm().Match(asked.Text):
		return errors.New("the profile git-sign signs commits only; sign tags and all else outside the cage")
	case !s.key.is(asked):
		return fmt.Errorf("git asked for the key %.100q, and only the project's user.signingKey is granted", asked.Key)
	}
	return nil
}
