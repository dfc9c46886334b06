package receipt_test

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"log"

	"github.com/chio-node/chio-node/receipt"
)

func Example() {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		log.Fatal(err)
	}
	action, err := receipt.NewAction([]byte(`{"argv": ["make", "test"]}`))
	if err != nil {
		log.Fatal(err)
	}
	r, err := receipt.Sign(receipt.Receipt{
		Kind:          receipt.MediatedDecision,
		ToolName:      "run_command",
		Action:        action,
		Decision:      &receipt.Decision{Verdict: receipt.Allow},
		ToolOrigin:    receipt.CallerExecuted,
		RedactionMode: receipt.NotRedacted,
	}, private)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(r.Verify(public))

	r.ToolName = "read_file"
	fmt.Println(errors.Is(r.Verify(public), receipt.ErrSignature))
	// Output:
	// <nil>
	// true
}
