package cage_test

import (
	"testing"

	"github.com/chio-node/chio-node/internal/selftest/cagesuite"
	"github.com/chio-node/chio-node/internal/selftest/suitetest"
)

func TestSelftest(t *testing.T) { suitetest.Run(t, cagesuite.Suite()) }
