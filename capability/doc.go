// Package capability issues, attenuates and verifies Chio capability tokens
// (chio.capability.v1), and signs tool manifests.
//
//	token, err := capability.Parse(text)
//	if err != nil {
//		return err
//	}
//	if err := verifier.Verify(token, caller, time.Now()); err != nil {
//		return err
//	}
//	match, err := token.Scope.Match(call)
//
// A token says that its subject may call some tools for some time. Its issuer
// signs it. To pass part of that on, the holder signs a [Link], and the issuer
// makes the narrower token from it with [Delegate].
//
// # Limits
//
// The package keeps no state but that of a [Tally]. Revocations are asked of
// [Verifier.Revoked], and budgets and the nonces of proofs become a [Draw] for the
// caller to take from its own [Meter].
//
// Only Ed25519 is supported. A token is refused if it has caveats, an aggregate
// budget or a budget share, and a call if its grant has a constraint that
// [Constraint] does not list. Resource and prompt grants are signed and attenuated,
// but nothing here uses them.
package capability
