package toolconfig

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

// These are the defaults of Yarn, and the place from which Corepack fetches Berry.
const (
	yarnRegistry = "https://registry.yarnpkg.com"
	yarnReleases = "https://repo.yarnpkg.com"
)

// These keep npm from reading files, which a tool may have written. It refuses to be given one path for both.
const (
	noUserConfig   = "--userconfig=/dev/null"
	noGlobalConfig = "--globalconfig=/dev/null/npmrc"
)

// A jsRegistry is a registry that a setting names.
type jsRegistry struct {
	Registry
	// setting has the tool, the scope and the setting's name.
	setting jsSetting
}

// npmRegistries finds the registries of npm, pnpm, Yarn and Corepack.
func npmRegistries(ctx context.Context, u *User, s *Settings) ([]Registry, error) {
	s.Gaps = slices.DeleteFunc(s.Gaps, func(gap Gap) bool {
		return gap.Advice == brokerAdvice || gap.Advice == offlineAdvice
	})
	j := &javaScript{u: u, s: s, brokered: true}
	j.findGlobalConfig(ctx)
	if err := j.carry(); err != nil {
		return nil, err
	}
	if err := j.addDefaultRegistries(ctx); err != nil {
		return nil, err
	}
	named := j.namedRegistries()
	logins, err := j.logins(ctx, named)
	if err != nil {
		return nil, err
	}
	registries := slices.Concat(ownPathLogins(logins, named), tarballLogins(logins, named))
	for _, registry := range named {
		registries = append(registries, Registry{URL: registry.URL})
	}
	j.gap("a registry's login is brokered for downloads and audits only, and only if your own settings have it",
		loginSigns...)
	return registries, nil
}

// findGlobalConfig asks npm for its global file if a version manager's shim hides where
// npm is installed. The answer is not remembered, since the manager's choice can change.
func (j *javaScript) findGlobalConfig(ctx context.Context) {
	program := j.u.program("npm")
	actual, err := filepath.EvalSymlinks(program)
	if program == "" || err != nil || filepath.Ext(actual) == ".js" {
		return
	}
	if output, err := j.u.ask(ctx, program, "config", "get", "globalconfig", noUserConfig); err == nil {
		j.globalConfig = strings.TrimSpace(string(output))
	}
}

// addDefaultRegistries adds the public registries as settings of the lowest
// rank. A user with a mirror for npm gets none of them.
func (j *javaScript) addDefaultRegistries(ctx context.Context) error {
	if j.get(toolNpm, "registry") != "" {
		return nil
	}
	public, err := j.publicRegistry(ctx)
	if err != nil {
		return err
	}
	j.public = public
	j.own = append(j.own, jsSetting{tool: toolNpm, name: "registry", value: public})
	if j.get(toolYarn, "registry")+j.get(toolYarn, "npmregistryserver") == "" {
		j.own = append(j.own, jsSetting{tool: toolYarn, name: "npmregistryserver", value: yarnRegistry})
	}
	if j.get(toolCorepack, "npmregistry") == "" {
		j.own = append(j.own, jsSetting{tool: toolCorepack, name: "npmregistry", value: public},
			jsSetting{tool: toolCorepack, name: "namedregistry", value: yarnReleases})
	}
	return nil
}

var corepackDefault = lazyRegexp("DEFAULT_NPM_REGISTRY_URL = [`\"]([^`\"]+)")

// publicRegistry learns npm's default registry from whichever tool is installed. It may find none.
func (j *javaScript) publicRegistry(ctx context.Context) (string, error) {
	var failure error
	for _, name := range []string{"npm", "pnpm", "corepack"} {
		program := j.u.program(name)
		if program == "" {
			continue
		}
		// Corepack has no command that tells, and would download the program that it stands for.
		if source, _ := readFile(j.installed(name, "dist/lib/corepack.cjs")); source != "" {
			if match := corepackDefault().FindStringSubmatch(source); match != nil {
				return match[1], nil
			}
		}
		if name == "corepack" || name == "pnpm" && (j.get(toolPnpm, "registry") != "" || j.hasForeign) {
			continue
		}
		argv := []string{program, "config", "get", "registry"}
		if j.hasForeign {
			argv = append(argv, noUserConfig, noGlobalConfig)
		}
		inputs := append([]string{stamp(program), j.publicInputs()}, argv...)
		public, err := remember(j.u, inputs, func() (string, error) {
			output, err := j.u.ask(ctx, argv...)
			return WithoutPasswords(strings.TrimSpace(string(output))), err
		})
		if err == nil {
			return public, nil
		}
		failure = cmp.Or(failure, err)
	}
	return "", failure
}

// publicInputs returns the settings that could change a tool's idea of the default registry.
func (j *javaScript) publicInputs() string {
	return fmt.Sprint(j.files[".npmrc"], j.files[pnpmConfigDir+"/config.yaml"], j.u.Variables["PATH"])
}

var registrySettings = []string{"registry", "npmregistryserver", "npmregistry", "npmauditregistry", "namedregistry"}

// namedRegistries returns those of the settings that no other outranks. A
// malformed URL grants nothing, and its tool will say what is wrong with it.
func (j *javaScript) namedRegistries() (named []jsRegistry) {
	for _, setting := range j.own {
		isSame := func(known jsRegistry) bool {
			known.setting.value = setting.value
			return known.setting == setting && setting.name != "namedregistry"
		}
		if !slices.Contains(registrySettings, setting.name) || slices.ContainsFunc(named, isSame) {
			continue
		}
		if parsed, _ := parseRegistries(setting.value); len(parsed) == 1 && parsed[0].URL.Host != "" {
			named = append(named, jsRegistry{parsed[0], setting})
		}
	}
	return named
}
