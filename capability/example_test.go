package capability_test

import (
	"crypto/ed25519"
	"fmt"
	"log"
	"time"

	"github.com/chio-node/chio-node/capability"
)

func Example() {
	_, issuer, _ := ed25519.GenerateKey(nil)
	_, agent, _ := ed25519.GenerateKey(nil)
	scope := capability.Scope{Grants: []capability.Grant{{Server: "files", Tool: "read_file", Operations: []capability.Operation{capability.Invoke}}}}
	token, err := capability.Issue(issuer, capability.KeyOf(agent), scope, time.Now(), time.Now().Add(time.Hour))
	if err != nil {
		log.Fatal(err)
	}

	verifier := capability.Verifier{Issuers: []capability.Key{capability.KeyOf(issuer)}}
	fmt.Println(verifier.Verify(token, capability.KeyOf(agent), time.Now()))
	_, err = token.Scope.Match(capability.Call{Server: "files", Tool: "delete_file"})
	fmt.Println(err)
	// Output:
	// <nil>
	// requested tool delete_file on server files is not in capability scope
}
