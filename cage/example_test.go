package cage_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/chio-node/chio-node/cage"
)

func ExampleOpen() {
	ctx := context.Background()
	session, err := cage.Open(ctx, cage.Plan{Grants: []cage.Grant{{Path: "/srv/work", Access: cage.Root}}}, cage.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer session.Close()
	for _, target := range []string{"build", "test"} {
		result, err := session.Run(ctx, cage.Call{Argv: []string{"make", target}, Dir: "/srv/work", Stdout: os.Stdout})
		fmt.Println(result.Ending, result.ExitCode, err)
	}
}

func ExampleExplain() {
	plan := cage.Plan{Rules: []cage.Rule{{Glob: "/etc/group", Effect: cage.Hide}}}
	for _, path := range []string{"/etc/passwd", "/etc/group", "/srv"} {
		sight, err := cage.Explain(plan, path)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(path, sight.Readable, sight.Writable)
	}
	// Output:
	// /etc/passwd true false
	// /etc/group false false
	// /srv false false
}
