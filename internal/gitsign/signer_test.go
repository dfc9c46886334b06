package gitsign

import (
	"strings"
	"testing"
)

func TestOnlyCommitsAreSigned(t *testing.T) {
	hash := strings.Repeat("a", 40) + "\n"
	const person = "A B <a@example.test> 1 +0000\n"
	commit := "tree " + hash + "parent " + hash + "author " + person + "committer " + person + "\nmessage\n"
	s := Signer{key: Key{name: "key"}}
	for text, want := range map[string]bool{
		commit: true,
		strings.Replace(commit, "A B", "\xe9", 1):                  true,
		"object " + hash + "type commit\ntag v1\ntagger " + person: false,
		"certificate version 0.1\npusher " + person:                false,
		"#!/bin/sh\n" + commit:                                     false,
		commit + "PK\x03\x04\x00":                                  false,
		commit + strings.Repeat("x", maxCommit):                    false,
	} {
		if err := s.check(&request{Key: "key", Text: []byte(text)}); (err == nil) != want {
			t.Errorf("%.200q: got %v", text, err)
		}
	}
	if s.check(&request{Key: "another", Text: []byte(commit)}) == nil {
		t.Error("another key would sign")
	}
}
