package toolconfig

import (
	"net/url"
	"testing"
)

func TestPasswordsLeaveURLs(t *testing.T) {
	for text, want := range map[string]string{
		"https://me:word@host/a@b":                "https://host/a@b",
		"https://token@one,http://a:b@c@two|off":  "https://one,http://two|off",
		"sparse+https://me:word@host/ next@thing": "sparse+https://host/ next@thing",
		"ssh://git@host/path":                     "ssh://git@host/path",
		"postgres://me:word@host":                 "postgres://me@host",
		"git@host:path":                           "git@host:path",
	} {
		if got := WithoutPasswords(text); got != want {
			t.Errorf("%s: got %s", text, got)
		}
	}
}

func FuzzWithoutPasswords(f *testing.F) {
	f.Add("https://me:word@host/path")
	f.Fuzz(func(t *testing.T, text string) {
		address, err := url.Parse(WithoutPasswords(text))
		if err != nil {
			return
		}
		if _, has := address.User.Password(); has && address.Scheme != "" {
			t.Errorf("%q keeps its password", text)
		}
	})
}
