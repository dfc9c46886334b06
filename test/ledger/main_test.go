package main

import (
	"fmt"
	"strings"
	"testing"
)

func TestLedger(t *testing.T) {
	stream := func(ending string) string {
		return fmt.Sprintf(`{"Action":"start","Package":"p"} {"Action":"run","Package":"p","Test":"A"} {"Action":"pass","Package":"p","Test":"A"}
			{"Action":"run","Package":"p","Test":"B"} {"Action":%q,"Package":"p","Test":"B"} {"Action":"pass","Package":"p"}`, ending)
	}
	for name, c := range map[string]struct {
		streams  []string
		failures int
	}{
		"skipped on one host": {[]string{stream("skip"), stream("pass"), stream("skip")}, 0},
		"skipped everywhere":  {[]string{stream("skip"), stream("skip")}, 1},
		"failed on one host":  {[]string{stream("fail"), stream("pass")}, 1},
		"never ended":         {[]string{stream("pause"), stream("pass")}, 1},
		"a silent guest":      {[]string{stream("pass"), ""}, 1},
	} {
		l := ledger{passed: map[string]bool{}}
		for _, text := range c.streams {
			if err := l.add("host", strings.NewReader(text)); err != nil {
				t.Fatal(err)
			}
		}
		if _, failures := l.verdict(); len(failures) != c.failures {
			t.Errorf("%s: got %q", name, failures)
		}
	}
}
