package broker_test

import (
	"os"
	"testing"

	"github.com/chio-node/chio-node/internal/selftest/brokersuite"
	"github.com/chio-node/chio-node/internal/selftest/probe"
	"github.com/chio-node/chio-node/internal/selftest/suitetest"
)

func TestMain(m *testing.M) {
	probe.Main()
	os.Exit(m.Run())
}

func TestSelftest(t *testing.T) { suitetest.Run(t, brokersuite.Suite()) }
