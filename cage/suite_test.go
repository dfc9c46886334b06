package cage_test

import (
	"strings"
	"testing"

	"github.com/chio-node/chio-node/internal/selftest"
	"github.com/chio-node/chio-node/internal/selftest/cagesuite"
	"github.com/chio-node/chio-node/internal/testhost"
)

func TestSelftestIsAsPinned(t *testing.T) {
	_, err := selftest.Select([]selftest.Suite{cagesuite.Suite()}, nil)
	testhost.Must(t, err)
}

func TestSelftest(t *testing.T) {
	testhost.NeedCage(t)
	for _, inventory := range cagesuite.Suite().Inventories {
		for _, c := range inventory.Cases {
			t.Run(inventory.Name+"/"+c.Name, func(t *testing.T) {
				switch outcome := selftest.RunCase(t.Context(), c); outcome.Status {
				case selftest.NotRun:
					t.Skip(outcome.Why())
				case selftest.Fail:
					t.Error(strings.Join(outcome.Log, "\n"))
				case selftest.Pass:
				}
			})
		}
	}
}
