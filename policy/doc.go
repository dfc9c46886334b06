// Package policy reads HushSpec policies, and decides calls by them.
//
//	p, err := policy.Load("policy.yaml")
//	if err != nil {
//		return err
//	}
//	result := p.Evaluate(policy.Action{Type: policy.FileRead, Target: "/work/.env"})
//
// There are two ways to ask. [Policy.Evaluate] is pure, and applies the document and
// nothing else. A [Pipeline] decides the live calls of one session: it checks the
// capability, works out which actions a tool's call amounts to, adds Chio's built-in
// patterns to each enabled block, counts rates and budgets, and runs any [Guard] of
// yours. It never allows what the evaluator denies.
//
// # Limits
//
// A rule about commands sees their text. It cannot know what a variable holds or
// what a script does, so it catches mistakes and not an adversary. For that, give
// [Pipeline.Confine] to a cage and [Pipeline.Gate] to its broker.
//
// What is read but not enforced, such as extensions.detection, is named in
// [Policy.Warnings].
package policy
