package toolconfig

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/pem"
	"path/filepath"
	"strings"
)

// carryNamedKeys sees to the keys that an ssh command names with -i.
func (s *Settings) carryNamedKeys(u *User, command string) error {
	if !u.SSH {
		return nil
	}
	words := u.commandWords(command)
	for i := 1; i < len(words); i++ {
		if words[i-1] != "-i" || !filepath.IsAbs(words[i]) {
			continue
		}
		// ssh passes over a file that does not exist, and takes a public key in its place.
		public, err := s.publicKey(u, words[i])
		if err != nil {
			return err
		}
		if public != "" {
			s.standIn(u, words[i], public)
		}
	}
	return nil
}

// carryPublicKey shows ssh the public half of a key, by which it finds that key in the agent.
func (s *Settings) carryPublicKey(u *User, path string) error {
	if !filepath.IsAbs(path) {
		return nil
	}
	path = strings.TrimSuffix(path, ".pub")
	for _, name := range []string{path, path + "-cert"} {
		public, err := s.publicKey(u, name)
		if err != nil {
			return err
		}
		if public != "" {
			s.standIn(u, name+".pub", public)
		}
	}
	return nil
}

// publicKey returns the public half of the key at a path, or nothing.
func (s *Settings) publicKey(u *User, path string) (string, error) {
	public, err := s.read(strings.TrimSuffix(path, ".pub") + ".pub")
	if IsSecret("", public) {
		return "", nil
	}
	if public != "" || err != nil || u.Inert {
		return public, err
	}
	private, err := readFile(path)
	return publicHalf(private), err
}

// publicHalf returns the public key that a private one in OpenSSH's format begins
// with, or nothing. That part is never encrypted.
func publicHalf(private string) string {
	block, _ := pem.Decode([]byte(private))
	if block == nil {
		return ""
	}
	rest, isOpenSSH := strings.CutPrefix(string(block.Bytes), "openssh-key-v1\x00")
	// The cipher, the key derivation and its options come first, and then the count of keys.
	for range 3 {
		_, rest = cutSSHString(rest)
	}
	rest, hasOneKey := strings.CutPrefix(rest, "\x00\x00\x00\x01")
	key, _ := cutSSHString(rest)
	kind, _ := cutSSHString(key)
	if !isOpenSSH || !hasOneKey || kind == "" {
		return ""
	}
	return kind + " " + base64.StdEncoding.EncodeToString([]byte(key)) + "\n"
}

// cutSSHString reads a text that follows its length. Both results are empty if it is cut short.
func cutSSHString(data string) (text, rest string) {
	if len(data) < 4 {
		return "", ""
	}
	end := 4 + int(binary.BigEndian.Uint32([]byte(data[:4])))
	if end > len(data) {
		return "", ""
	}
	return data[4:end], data[end:]
}
