package main

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/chio-node/chio-node/internal/canonical"
	"github.com/chio-node/chio-node/internal/release"
	"github.com/chio-node/chio-node/internal/store"
	"github.com/chio-node/chio-node/keyring"
)

const releaseDir = "dist/release"

// build fills the release's directory with all that is reproducible: binaries, packages, notices and the SBOM.
func build(ctx context.Context) error {
	source, committed, err := checkout(ctx, ".")
	if err != nil {
		return err
	}
	packing := exec.CommandContext(ctx, "make", "-s", "package", "ARCHES=amd64 arm64", "VERSION="+source.Version, "PACKAGEFLAGS=-trimpath -buildvcs=false",
		"STAMP=-X github.com/chio-node/chio-node/internal/release.stamp="+source.Version)
	packing.Env = append(os.Environ(), fmt.Sprint("SOURCE_DATE_EPOCH=", committed.Unix()), "TZ=UTC", "GOFLAGS=", "GOAMD64=v1", "GOARM64=v8.0", "GOEXPERIMENT=")
	packing.Stdout, packing.Stderr = os.Stderr, os.Stderr
	if err := errors.Join(os.RemoveAll(releaseDir), packing.Run()); err != nil {
		return err
	} else if err := os.Rename("dist/packages", releaseDir); err != nil {
		return err
	}
	var binaries []string
	for _, arch := range []string{"amd64", "arm64"} {
		for _, program := range []string{"chio", "chio-node"} {
			binaries = append(binaries, filepath.Join(releaseDir, release.BinaryName(program, arch)))
			err = errors.Join(err, os.Rename(filepath.Join("dist", arch, program), binaries[len(binaries)-1]))
		}
	}
	bom, bomErr := billOfMaterials(source, binaries)
	return errors.Join(err, bomErr, writeJSON(releaseDir+"/sbom.cdx.json", bom))
}

// makeRelease signs nothing unless this commit is qualified, and its binary passes the selftest here.
func makeRelease(ctx context.Context, keyFile string) error {
	if keyFile == "" {
		return errors.New("name the file that 'chio release keygen' wrote, as in make release KEY=FILE")
	}
	key, err := store.ReadKey(keyFile)
	if err != nil {
		return err
	}
	source, _, err := checkout(ctx, ".")
	if err != nil {
		return err
	}
	q, coverage, err := qualified(source)
	if err != nil {
		return fmt.Errorf("run make qualify first: %w", err)
	} else if err := build(ctx); err != nil {
		return err
	}
	q.Gates = append(q.Gates, release.Gate{Name: "selftest", Source: source, Outcome: release.Incomplete, Command: fmt.Sprintf(
		`state=$(mktemp -d) && trap 'rm -rf "$state"' EXIT && %s/%s --state-dir "$state" security selftest --evidence "$state/selftest" && tar -C "$state" -czf %[1]s/selftest.tar.gz selftest`,
		releaseDir, release.BinaryName("chio", runtime.GOARCH))})
	runGate(ctx, ".", &q.Gates[len(q.Gates)-1])
	_, err = q.Check()
	page, pageErr := currentPage(".", freshEvidence)
	if err := errors.Join(err, pageErr, os.WriteFile(releaseDir+"/threats.md", []byte(page), 0o644),
		writeJSON(releaseDir+"/"+release.Qualified+".json", q), writeJSON(releaseDir+"/"+release.Covered+".json", coverage)); err != nil {
		return err
	} else if err := sign(releaseDir, key, source); err != nil {
		return err
	}
	log.Printf("%s has %s, signed by %s", releaseDir, source.Version, keyring.KeyOf(key))
	return nil
}

func qualified(source release.Source) (q release.Qualification, c release.Coverage, err error) {
	_, threats, err := readInventory(".")
	q, qErr := readJSON[release.Qualification](qualificationFile)
	trials, trialsErr := readJSON[[]release.Trial](freshEvidence)
	if err := errors.Join(err, qErr, trialsErr); err != nil {
		return q, c, err
	} else if q.Source != source || !slices.EqualFunc(q.Gates, slowGates(), func(a, b release.Gate) bool { return a.Name == b.Name }) {
		return q, c, errors.New("the gates have not run on this commit")
	}
	c = release.Coverage{Source: source, Trials: trials}
	for _, t := range threats {
		c.Threats = append(c.Threats, t.ID)
	}
	_, err = q.Check()
	return q, c, errors.Join(err, evidenceGate(".", threats, trials))
}

// sign adds SHA256SUMS to a directory, and then the provenance of all that it has.
func sign(dir string, key ed25519.PrivateKey, source release.Source) error {
	entries, err := os.ReadDir(dir)
	var subjects []release.Subject
	var sums []byte
	for _, entry := range entries {
		text, readErr := os.ReadFile(filepath.Join(dir, entry.Name()))
		err, sums = errors.Join(err, readErr), fmt.Appendf(sums, "%s  %s\n", canonical.Hash(text), entry.Name())
		subjects = append(subjects, release.Subject{Name: entry.Name(), Digest: map[string]string{"sha256": canonical.Hash(text)}})
	}
	provenance, signErr := release.Sign(key, source, runtime.Version(), append(subjects, release.Subject{Name: "SHA256SUMS", Digest: map[string]string{"sha256": canonical.Hash(sums)}}))
	if err := errors.Join(err, signErr); err != nil {
		return err
	}
	return errors.Join(os.WriteFile(dir+"/SHA256SUMS", sums, 0o644), os.WriteFile(filepath.Join(dir, release.ProvenanceFile), provenance, 0o644))
}
