// Package receipt signs, reads and verifies Chio receipts (chio.receipt.v1).
//
//	r, err := receipt.Parse(line)
//	if err != nil {
//		return err
//	}
//	return r.Verify(trustedKey)
//
// A receipt's id is the SHA-256 of its canonical JSON without the id, the
// algorithm hint and the signature. The Ed25519 signature covers
// {"body": that JSON, "id": the id}.
//
// # Limits
//
// A receipt proves what its signer claimed. Alone, it does not show that no
// other receipt was withheld, and its timestamp is the signer's word.
//
// Only Ed25519 is supported. [Parse] refuses members that it does not know,
// because no signature would cover them, and receipts over [MaxSize].
package receipt
