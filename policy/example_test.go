package policy_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/chio-node/chio-node/capability"
	"github.com/chio-node/chio-node/policy"
)

func Example() {
	p, err := policy.Load("builtin:default")
	if err != nil {
		log.Fatal(err)
	}
	result := p.Evaluate(policy.Action{Type: policy.FileRead, Target: "/project/.env"})
	fmt.Println(result.Decision, result.Rule)
	// Output: deny rules.forbidden_paths.patterns
}

type noMigrations struct{}

func (noMigrations) Name() string { return "no-migrations" }

func (noMigrations) Evaluate(_ context.Context, call *policy.GuardContext) (policy.Verdict, error) {
	for _, action := range call.Actions {
		if action.Type == policy.FileWrite && strings.Contains(action.Target, "/migrations/") {
			return policy.Verdict{Decision: policy.Deny, Reason: "migrations are written by people"}, nil
		}
	}
	return policy.Verdict{Decision: policy.Allow}, nil
}

func ExampleGuard() {
	pipeline := policy.NewPipeline(policy.Options{Guards: []policy.Guard{noMigrations{}}})
	outcome := pipeline.Decide(context.Background(), policy.Request{Call: capability.Call{
		Server: "files", Tool: "write_file", Arguments: []byte(`{"path":"/project/migrations/1.sql","content":""}`),
	}})
	fmt.Println(outcome.Decision, outcome.Cause().Rule, outcome.Cause().Reason)
	// Output: deny guards.no-migrations migrations are written by people
}
