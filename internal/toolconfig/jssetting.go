package toolconfig

import (
	"encoding/base64"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chio-node/chio-node/internal/printable"
	"github.com/chio-node/chio-node/internal/redact"
)

// This file decides what becomes of each setting of a JavaScript tool.

// A jsSetting is a setting in one form, whichever tool and file it is from.
type jsSetting struct {
	tool jsTool
	// address and scope are the registry and the @scope that the setting is limited to, if any.
	address, scope string
	// name is in lower case, without dashes or underscores.
	name, value string
}

type jsKind int

const (
	jsPlain jsKind = iota
	// A jsLogin is part of a registry's login.
	jsLogin
	// A jsClientKey is part of a TLS client's identity.
	jsClientKey
	// A jsAuthority has certificates to trust, or names their file.
	jsAuthority
	jsProxy
	// A jsRead names a file or directory that the tool reads.
	jsRead
	// A jsStore names a directory that an installed project refers to.
	jsStore
	// A jsScratch names a directory for which the default does as well.
	jsScratch
	// A jsHarmless has a name like a secret's.
	jsHarmless
)

var jsKinds = map[jsKind]string{
	jsLogin: "authtoken auth username password tokenhelper npmauthtoken npmauthident npmtoken npmusername npmpassword",
	jsRead: "initmodule scriptshell shell git nodegyp nodedir python onloadscript globalpnpmfile pnpmfile " +
		"yarnpath yarnofflinemirror plugins",
	jsClientKey: "key keyfile cert certfile httpskeyfilepath httpscertfilepath",
	jsAuthority: "ca cafile cafilepath httpscafilepath",
	jsProxy:     "proxy httpproxy httpsproxy localaddress",
	jsStore:     "storedir globalvirtualstoredir cachefolder globalfolder",
	jsScratch:   "cache cachedir statedir logsdir tmp devdir home",
	jsHarmless:  "authtype alwaysauth npmalwaysauth npmrcauthfile",
}

// byPackage are the settings whose keys are packages' names, which say nothing of a value.
var byPackage = []string{
	"overrides", "packageextensions", "peerdependencyrules", "allowbuilds", "alloweddeprecatedversions", "catalog",
	"catalogs", "patcheddependencies", "plugins",
}

const (
	jsPlaceholder = "chio-placeholder"
	// leftOut takes the place of a value with a secret in it. The default must not, as
	// that would send a private package's name to the public registry.
	leftOut = "chio-left-out"
)

// loginSigns are what the tools print when a registry wants a login.
var loginSigns = []string{
	"code E401", "ENEEDAUTH", "FETCH_401", "401 Unauthorized", "401 (Unauthorized)", "HTTP 401", "YN0033", "YN0041",
	"Couldn't find package",
}

func newJSSetting(tool jsTool, keys []string, value string) jsSetting {
	setting := jsSetting{tool: tool, name: jsName(keys[len(keys)-1]), value: value}
	top := jsName(keys[0])
	for i, key := range keys {
		switch {
		case strings.HasPrefix(key, "//") || strings.Contains(key, "://"):
			setting.address = key
		case strings.HasPrefix(key, "@") && key != "@":
			setting.scope = key
		case i == 1 && top == "npmscopes":
			setting.scope = "@" + key
		}
	}
	switch {
	case slices.Contains(byPackage, top) || strings.HasPrefix(keys[0], "[") && setting.name == "registry":
		setting.name = top
	case top == "registries" && setting.address != "":
		setting.name, setting.value = "namedregistry", setting.address
	case len(keys) == 2 && (top == "registries" || top == "namedregistries"):
		setting.name = "namedregistry"
	}
	return setting
}

var nameSeparators = strings.NewReplacer("-", "", "_", "", "[]", "")

// jsName spells store-dir, storeDir and STORE_DIR alike. It also takes the command off Yarn's --install.offline.
func jsName(key string) string {
	if strings.HasPrefix(key, "--") {
		key = key[strings.LastIndexByte(key, '.')+1:]
	}
	return strings.ToLower(nameSeparators.Replace(key))
}

func (s jsSetting) kind() jsKind {
	for kind, names := range jsKinds {
		if strings.Contains(" "+names+" ", " "+s.name+" ") {
			return kind
		}
	}
	return jsPlain
}

// edit is the [editor] for a source.
func (j *javaScript) edit(from *jsSource, keys []string, value string) (string, bool) {
	var secrets []string
	expanded := slices.Clone(keys)
	if from.foreign {
		j.noteReferences(from, keys, value)
	} else if from.expands {
		value = j.expand(value, &secrets)
		for i, key := range keys {
			expanded[i] = j.expand(key, new([]string))
		}
	}
	setting := newJSSetting(from.tool, expanded, value)
	if !from.foreign {
		j.own = append(j.own, setting)
	}
	address := "https:" + setting.address
	if strings.HasPrefix(setting.address, "//") && WithoutPasswords(address) != address {
		return "", false // the key itself has a password
	}
	if value == "" || value == "true" || value == "false" || value == "null" {
		return value, true
	}
	key, kind := keys[len(keys)-1], setting.kind()
	switch kind {
	case jsLogin:
		return j.editLogin(from, keys, setting)
	case jsClientKey:
		j.gap("the TLS client certificate in "+from.String()+" stays outside, and the broker cannot present one",
			"ERR_SSL_", "certificate required", "CertificateRequired")
		return "", false
	case jsAuthority:
		return j.editAuthority(from, setting)
	case jsProxy:
		j.gap("the broker does not use the proxy in "+from.String()+"; set network.proxy in chio's configuration",
			"chio got no usable answer", "ECONNRESET")
		return "", false
	case jsRead, jsStore, jsScratch:
		return j.editPlace(from, setting)
	default:
	}
	if kind == jsPlain && jsName(key) == setting.name && isSecretName(key) && !IsSwitch(value) {
		return "", false
	}
	return j.editText(from, key, value, secrets), true
}

// editText takes the passwords out of a value. secrets are those that variables have put into it.
func (j *javaScript) editText(from *jsSource, key, value string, secrets []string) string {
	clean := WithoutPasswords(value)
	if clean != value {
		j.noteLogin(from)
	}
	isURL := strings.HasPrefix(clean, "http://") || strings.HasPrefix(clean, "https://")
	remains := func(secret string) bool { return strings.Contains(clean, secret) }
	if !slices.ContainsFunc(secrets, remains) && !redact.HasSecret(clean) && (!isURL || isPlainURL(clean)) {
		return clean
	}
	j.gap(fmt.Sprintf("%s in %s seems to hold a secret, and so was left out", printable.Word(key), from), leftOut)
	if isURL {
		return "https://" + leftOut + ".invalid/"
	}
	return leftOut
}

// isPlainURL reports whether a URL has no secret in its query, and no password that a stray "/" or "#" has broken.
func isPlainURL(text string) bool {
	address, err := url.Parse(variableReference().ReplaceAllString(strings.Fields(text)[0], "0"))
	if err != nil {
		return false
	}
	for name, values := range address.Query() {
		if IsSecret(name, values[0]) {
			return false
		}
	}
	return true
}

// editLogin leaves a login out, or puts a placeholder of the same form in its place.
func (j *javaScript) editLogin(from *jsSource, keys []string, setting jsSetting) (string, bool) {
	j.noteLogin(from)
	// pnpm infers a scope's registry from an entry under _auth, so that must stay.
	isRoute := keys[0] == "_auth" && len(keys) > 1
	if !isRoute && (!j.brokered || from.foreign) {
		return "", false
	}
	switch setting.name {
	case "tokenhelper":
		return "", false
	case "auth":
		return base64.StdEncoding.EncodeToString([]byte("chio:" + jsPlaceholder)), true
	case "password":
		return base64.StdEncoding.EncodeToString([]byte(jsPlaceholder)), true
	}
	return jsPlaceholder, true
}

const brokerAdvice = "your registries' logins stay outside (to have them brokered: --profile npm-registry)"

func (j *javaScript) noteLogin(from *jsSource) {
	if from.foreign {
		j.gap("the login in "+from.path+" stays outside; only those in your home's files are brokered", loginSigns...)
		return
	}
	if !j.brokered {
		j.gap(brokerAdvice, append(loginSigns, "code E404", "FETCH_404")...) // a private package may seem not to exist
	}
}

// editAuthority moves certificates to the session's bundle. The setting itself
// would replace that bundle, and the tool would then refuse the broker.
func (j *javaScript) editAuthority(from *jsSource, setting jsSetting) (string, bool) {
	if from.foreign {
		return setting.value, true
	}
	if setting.name == "ca" {
		j.s.Authorities = append(j.s.Authorities, Authority{PEM: strings.ReplaceAll(setting.value, `\n`, "\n")})
		return "", false
	}
	path := j.place(from, setting)
	if !filepath.IsAbs(path) || j.u.InRoot(path) && !j.u.InRoot(j.u.home(".")) {
		return setting.value, true
	}
	j.s.Authorities = append(j.s.Authorities, Authority{File: path})
	return "", false
}
