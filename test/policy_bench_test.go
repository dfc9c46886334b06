package test

import (
	"crypto/ed25519"
	"fmt"
	"testing"
	"time"

	"github.com/chio-node/chio-node/capability"
	"github.com/chio-node/chio-node/internal/testhost"
	"github.com/chio-node/chio-node/policy"
)

// thirtyPatterns has 20 forbidden ones, 2 exceptions and 8 on the allow-list.
func thirtyPatterns(b *testing.B) *policy.Policy {
	b.Helper()
	p, err := policy.Compile(policy.Document{Version: "0.1.0", Rules: policy.Rules{
		ForbiddenPaths: &policy.ForbiddenPaths{Exceptions: []string{"**/.env.example", "**/testdata/**/*.pem"}, Patterns: []string{
			"**/.env", "**/.env.*", "**/.git/**", "**/.ssh/**", "**/.aws/**", "**/.gnupg/**", "**/.kube/**", "**/.docker/**", "**/id_rsa*", "**/*.pem",
			"**/*.key", "**/*secret*", "**/.npmrc", "**/.netrc", "**/credentials.*", "**/*.tfstate", "/etc/shadow", "/proc/*/environ", "/home/*/.*_history", "/root/**",
		}},
		PathAllowlist: &policy.PathAllowlist{
			Enabled: new(true),
			Read:    []string{"/usr/share/**", "/opt/*/include/**", "/srv/data/**/*.csv", "/tmp/**", "/workspace/**"},
			Write:   []string{"/tmp/**", "/workspace/build/**", "/workspace/src/**"},
		},
	}})
	testhost.Must(b, err)
	return p
}

// BenchmarkFileDecision sets decisions on paths that all differ against as many verifications of a signature.
func BenchmarkFileDecision(b *testing.B) {
	const batch = 1000
	p := thirtyPatterns(b)
	public, private, err := ed25519.GenerateKey(nil)
	testhost.Must(b, err)
	message := make([]byte, 32)
	signature := ed25519.Sign(private, message)
	verify := func() {
		for range batch {
			if !ed25519.Verify(public, message, signature) {
				b.Fatal("the signature does not verify")
			}
		}
	}
	pipeline, roots := policy.NewPipeline(policy.Options{}, p), []string{"/workspace"}
	for _, want := range []policy.Decision{policy.Allow, policy.Deny} {
		paths, calls := make([]string, batch), make([]capability.Call, batch)
		for i := range paths {
			paths[i] = fmt.Sprintf("/workspace/src/services/billing/handlers/invoice_%d.%s", i, map[policy.Decision]string{policy.Allow: "go", policy.Deny: "pem"}[want])
			calls[i] = capability.Call{Server: "files", Tool: "read_file", Arguments: fmt.Appendf(nil, `{"path":%q}`, paths[i])}
		}
		measure := func(name string, decide func(i int) policy.Decision) {
			b.Run(name+"/"+string(want), func(b *testing.B) {
				times := medians(20, func() {
					for i := range batch {
						if got := decide(i); got != want {
							b.Fatalf("%s: %s", paths[i], got)
						}
					}
				}, verify)
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(float64(times[0]/batch)/float64(time.Microsecond), "us")
				b.ReportMetric(float64(times[1]/batch)/float64(time.Microsecond), "baseline-us")
				b.ReportMetric(float64(times[0])/float64(times[1]), "x-baseline")
			})
		}
		measure("evaluator", func(i int) policy.Decision {
			return p.Evaluate(policy.Action{Type: policy.FileRead, Target: paths[i]}).Decision
		})
		measure("pipeline", func(i int) policy.Decision {
			return pipeline.Decide(b.Context(), policy.Request{Call: calls[i], Roots: roots}).Decision
		})
	}
}

// BenchmarkLaunchWithPolicy is in a root of 10,000 files, each of which the policy is asked about.
func BenchmarkLaunchWithPolicy(b *testing.B) {
	d := newDesk(b)
	d.output("sh", "-c", "for dir in $(seq 100); do mkdir $dir && (cd $dir && seq -f %g.c 100 | xargs touch); done")
	times := medians(100, d.running(nil, chio, "run", "--policy", "builtin:default", "--", "/bin/true"), d.running(nil, chio, "run", "--", "/bin/true"))
	report(b, times[0], times[1])
}
