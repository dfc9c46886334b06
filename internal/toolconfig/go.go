package toolconfig

import (
	"context"
	"strings"
)

func goRegistries(ctx context.Context, u *User, s *Settings) ([]Registry, error) {
	env, err := u.askTexts(ctx, "env", "GOTOOLCHAIN=local", "go", "env", "-json", "GOPROXY", "GOSUMDB", "GONOPROXY")
	if err != nil {
		return nil, err
	}
	var locations []string
	for proxy := range strings.FieldsFuncSeq(env["GOPROXY"], func(r rune) bool { return r == ',' || r == '|' }) {
		proxy = strings.TrimSpace(proxy)
		if strings.Contains(proxy, ".") && !strings.Contains(proxy, ":/") {
			proxy = "https://" + proxy
		}
		locations = append(locations, proxy)
	}
	// The checksum database is NAME[+KEY] [URL].
	name, _, _ := strings.Cut(env["GOSUMDB"], "+")
	if fields := strings.Fields(env["GOSUMDB"]); len(fields) == 2 {
		locations = append(locations, fields[1])
	} else if name != "off" && name != "" {
		locations = append(locations, "https://"+name)
	}
	for name, value := range env {
		s.Env[name] = WithoutPasswords(value)
	}
	return parseRegistries(locations...)
}
