package test

import "testing"

// TestProcesses covers a tool's processes, streams and account, without a node and with one.
func TestProcesses(t *testing.T) {
	t.Run("caged", func(t *testing.T) { runScripts(t, "processes", embedded) })
	t.Run("hosted", func(t *testing.T) { runScripts(t, "processes", hosted) })
}
