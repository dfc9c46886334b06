package broker_test

import (
	"fmt"

	"github.com/chio-node/chio-node/broker"
)

func ExampleExplain() {
	anything, _ := broker.ParseHost("*.example.test")
	reading, _ := broker.ParseHTTP("GET api.example.test/repos/**")
	plan := broker.Plan{Rules: []broker.Rule{anything, reading}}
	for _, host := range []string{"docs.example.test", "api.example.test", "example.test"} {
		route, _ := broker.Explain(plan, broker.Network{}, broker.Destination{Host: host, Port: 443})
		fmt.Println(route.Allowed, route.Inspected, route.Reason)
	}
	// Output:
	// true false allowed by *.example.test
	// true true allowed by GET api.example.test/repos/**
	// false false example.test:443 is not allowed
}
