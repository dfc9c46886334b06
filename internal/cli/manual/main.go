//go:build generate

// Command manual writes chio's man pages to the directory that it is given.
package main

import (
	"log"
	"os"

	"github.com/spf13/cobra/doc"

	"github.com/chio-node/chio-node/internal/cli"
)

func main() {
	root := cli.Root()
	root.DisableAutoGenTag = true
	if err := doc.GenManTree(root, &doc.GenManHeader{Section: "1", Source: "chio-node", Manual: "chio manual"}, os.Args[1]); err != nil {
		log.Fatal(err)
	}
}
