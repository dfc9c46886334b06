package toolconfig

import (
	"cmp"
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
)

const mavenCentral = "https://repo.maven.apache.org/maven2"

// gradlePlugins are the hosts of Gradle's default repository for plugins.
var gradlePlugins = []string{"https://plugins.gradle.org/m2", "https://plugins-artifacts.gradle.org"}

// mavenRegistries returns the repositories of Maven and of Gradle.
func mavenRegistries(_ context.Context, u *User, s *Settings) ([]Registry, error) {
	registries, err := u.mavenRepositories()
	if err != nil {
		return nil, err
	}
	for i := range registries {
		if err := u.decryptMaven(&registries[i].Login); err != nil {
			return nil, fmt.Errorf("the password for %s: %w", registries[i].URL.Host, err)
		}
	}
	if slices.ContainsFunc(registries, func(r Registry) bool { return r.URL.String() == mavenCentral }) {
		plugins, _ := parseRegistries(gradlePlugins...)
		registries = append(registries, plugins...)
	}
	forGradle, err := u.gradleRepositories()
	if !u.InRoot(u.mavenHome() + "/.m2") {
		s.pointMavenHome(u)
	}
	s.pointGradleHome(u)
	return apportionLogins(append(registries, forGradle...)), err
}

// mavenSettings returns the user's settings and the installation's as one, the user's first.
func (u *User) mavenSettings() (*element, error) {
	own := append(u.mavenArguments("-s", "--settings"), u.mavenHome()+"/.m2/settings.xml")[0]
	global := append(u.mavenArguments("-gs", "--global-settings"), u.mavenGlobalFile())[0]
	var all element
	for _, path := range []string{own, global} {
		text, err := u.readOwn(path)
		if err != nil {
			return nil, err
		}
		if !hasAnyElement(text, "<") {
			continue
		}
		root, err := parseXML(path, text)
		if err != nil {
			return nil, err
		}
		all.Children = append(all.Children, root.Children...)
	}
	all.edit(nil, func(_ []string, e *element) bool {
		e.Text = u.expandMaven(e.Text)
		return true
	})
	return &all, nil
}

// mavenRepositories returns the mirrors, and the repositories for which no mirror stands in.
// Any profile may be chosen for a build, so those of all count. Passwords may still be encrypted.
func (u *User) mavenRepositories() ([]Registry, error) {
	settings, err := u.mavenSettings()
	if err != nil {
		return nil, err
	}
	mirrors := settings.all("mirrors", "mirror")
	isMirrored := func(id string) bool {
		return slices.ContainsFunc(mirrors, func(m *element) bool { return mirrorsID(m.text("mirrorOf"), id) })
	}
	repositories := slices.Concat(
		settings.all("profiles", "profile", "repositories", "repository"),
		settings.all("profiles", "profile", "pluginRepositories", "pluginRepository"))
	var registries []Registry
	replacesCentral := func(r *element) bool { return r.text("id") == "central" }
	if !isMirrored("central") && !slices.ContainsFunc(repositories, replacesCentral) {
		registries, _ = parseRegistries(mavenCentral)
	}
	repositories = slices.DeleteFunc(repositories, func(r *element) bool { return isMirrored(r.text("id")) })
	for _, repository := range slices.Concat(mirrors, repositories) {
		if repository.text("blocked") == "true" || strings.Contains(repository.text("url"), "${") {
			continue
		}
		found, err := parseRegistries(repository.text("url"))
		if err != nil {
			return nil, err
		}
		for _, registry := range found {
			registry.Login = cmp.Or(mavenLogin(settings, repository.text("id")), registry.Login)
			registries = append(registries, registry)
		}
	}
	return registries, nil
}

// mirrorsID reports whether a mirrorOf takes in a remote repository.
func mirrorsID(mirrorOf, id string) bool {
	patterns := strings.Fields(strings.ReplaceAll(mirrorOf, ",", " "))
	matches := func(pattern string) bool { return pattern == id || pattern == "*" || pattern == "external:*" }
	return !slices.Contains(patterns, "!"+id) && slices.ContainsFunc(patterns, matches)
}

// mavenLogin returns the password of the server with an id, or else its header that holds a token.
func mavenLogin(settings *element, id string) Login {
	servers := settings.all("servers", "server")
	at := slices.IndexFunc(servers, func(server *element) bool { return server.text("id") == id })
	if at < 0 {
		return Login{}
	}
	for _, header := range servers[at].all("configuration", "httpHeaders", "property") {
		if servers[at].text("password") == "" && hasSecretName(header.text("name"), header.text("value")) {
			return Login{Header: header.text("name"), Token: header.text("value")}
		}
	}
	return Login{User: servers[at].text("username"), Password: servers[at].text("password")}
}

// decryptMaven decrypts a password that "mvn --encrypt-password" made, with the master password of the user's.
func (u *User) decryptMaven(login *Login) error {
	if _, encrypted := betweenBraces(login.Password); !encrypted {
		return nil
	}
	path := u.mavenHome() + "/.m2/settings-security.xml"
	text, err := u.readOwn(path)
	if text == "" {
		return err // Maven too then takes the password as it is
	}
	security, err := parseXML(path, text)
	if err != nil {
		return err
	}
	master, err := decryptPlexus(security.text("master"), "settings.security")
	if err != nil {
		return fmt.Errorf("the master password in %s: %w", path, err)
	}
	login.Password, err = decryptPlexus(login.Password, master)
	return err
}

func betweenBraces(text string) (string, bool) {
	_, rest, opened := strings.Cut(text, "{")
	inner, _, closed := strings.Cut(rest, "}")
	return inner, opened && closed
}

var errUndecryptable = errors.New("it cannot be decrypted")

// decryptPlexus opens the format of Maven 3: eight bytes of salt, the size of a filler at the end, and AES-CBC.
func decryptPlexus(text, passphrase string) (string, error) {
	const saltSize = 8
	encoded, _ := betweenBraces(text)
	sealed, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil || len(sealed) <= saltSize {
		return "", errUndecryptable
	}
	size := len(sealed) - saltSize - 1 - int(sealed[saltSize])
	if size <= 0 || size%aes.BlockSize != 0 {
		return "", errUndecryptable
	}
	keyAndIV := sha256.Sum256(append([]byte(passphrase), sealed[:saltSize]...))
	block, err := aes.NewCipher(keyAndIV[:aes.BlockSize])
	if err != nil {
		return "", err
	}
	plain := make([]byte, size)
	cipher.NewCBCDecrypter(block, keyAndIV[aes.BlockSize:]).CryptBlocks(plain, sealed[saltSize+1:][:size])
	padding := int(plain[size-1])
	if padding == 0 || padding > aes.BlockSize {
		return "", errUndecryptable
	}
	return string(plain[:size-padding]), nil
}
