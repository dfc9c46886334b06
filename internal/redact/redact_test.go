package redact

import (
	"strings"
	"testing"
)

func TestSecretsAreReplaced(t *testing.T) {
	x := func(n int) string { return strings.Repeat("X", n) }
	for text, want := range map[string]string{
		"id AKIA" + x(16) + " AKIA" + x(16):                 "id [redacted aws_access_key] [redacted aws_access_key]",
		"AWS_SECRET_ACCESS_KEY=" + x(40):                    "AWS_SECRET_ACCESS_KEY=[redacted aws_secret_key]",
		"ghp_" + x(36):                                      "[redacted github_token]",
		"sk-ant-api03-" + x(93):                             "[redacted anthropic_key]",
		"sk-proj-" + x(60):                                  "[redacted openai_key]",
		"--password=correct-horse next":                     "--password=[redacted generic_secret] next",
		"password=ghp_" + x(36):                             "password=[redacted github_token]",
		"https://me:hunter2@example.test/a":                 "https://me:[redacted url_password]@example.test/a",
		"Authorization: Bearer abc.def.ghi":                 "Authorization: Bearer [redacted authorization]",
		"a -----BEGIN OPENSSH PRIVATE KEY-----\nb3Blbg==\n": "a [redacted private_key]",
		"caf\xe9": "caf\uFFFD",
	} {
		if got := Text(text); got != want {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
	}
}

func TestOrdinaryTextIsKept(t *testing.T) {
	for _, text := range []string{
		"go test ./internal/secret/...", "https://example.test:8443/a@b", "cat /etc/passwd", "PWD=/srv/work/app",
		"task-list", strings.Repeat("a", maxText),
	} {
		if got := Text(text); got != text {
			t.Errorf("%.40q became %.80q", text, got)
		}
	}
}

func TestBulkIsSummarised(t *testing.T) {
	if got := Text(strings.Repeat("a", maxText+1)); !strings.HasPrefix(got, "[16385 bytes, sha256 ") {
		t.Errorf("got %.80q", got)
	}
}
