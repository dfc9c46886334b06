package toolconfig

import (
	"cmp"
	"net/url"
	"strings"
)

// netrcDefault is the name under which a netrc has the login for all other machines.
const netrcDefault = ""

// A netrc has the logins of a .netrc file, by machine.
type netrc map[string]Login

func (u *User) netrc() (netrc, error) {
	text, err := u.readOwn(cmp.Or(u.Variables["NETRC"], u.home(".netrc")))
	return parseNetrc(text), err
}

// login returns the login for a URL's own machine. Go's entries have the port, and Python's do not.
func (n netrc) login(address *url.URL) Login {
	return cmp.Or(n[strings.ToLower(address.Host)], n[strings.ToLower(address.Hostname())])
}

// parseNetrc keeps the first entry for each machine.
func parseNetrc(text string) netrc {
	logins := netrc{}
	var machine string
	var login Login
	inEntry := false
	finish := func() {
		if _, known := logins[machine]; inEntry && !known && login.Password != "" {
			logins[machine] = login
		}
		login, inEntry = Login{}, true
	}
	rest := strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), "\r\n", "\n")
	for rest != "" {
		var word string
		word, rest = netrcWord(rest)
		switch {
		case word == "machine":
			finish()
			word, rest = netrcWord(rest)
			machine = strings.ToLower(word)
		case word == "default":
			finish()
			machine = netrcDefault
		case word == "login" || word == "user":
			login.User, rest = netrcWord(rest)
		case word == "password":
			login.Password, rest = netrcWord(rest)
		case word == "account":
			_, rest = netrcWord(rest)
		case word == "macdef":
			_, rest, _ = strings.Cut(rest, "\n\n")
		case strings.HasPrefix(word, "#"):
			_, rest, _ = strings.Cut(rest, "\n")
		}
	}
	finish()
	return logins
}

// netrcWord returns the next word, which may be in double quotes, and the text after it.
func netrcWord(text string) (word, rest string) {
	text = strings.TrimLeft(text, " \t\r\n")
	text, quoted := strings.CutPrefix(text, `"`)
	if !quoted {
		end := strings.IndexAny(text+" ", " \t\r\n")
		return text[:end], text[end:]
	}
	var unquoted []byte
	for i := 0; i < len(text); i++ {
		if text[i] == '"' {
			return string(unquoted), text[i+1:]
		}
		if text[i] == '\\' && i+1 < len(text) {
			i++
		}
		unquoted = append(unquoted, text[i])
	}
	return string(unquoted), ""
}
