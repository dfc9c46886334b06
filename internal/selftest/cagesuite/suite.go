// Package cagesuite is the selftest of the cage. Each layer is shown holding with
// the other three waived, since one layer hides a broken neighbour.
//
// An attempt aims only at what its case has made, and is judged by that thing:
// the file's bytes, the listener's count. Beside it stands one that must succeed.
package cagesuite

import "github.com/chio-node/chio-node/internal/selftest"

// Suite returns the suite. The program must call probe.Main when it starts.
func Suite() selftest.Suite {
	return selftest.Suite{
		Name:        "cage",
		Inventories: []selftest.Inventory{namespaces(), landlock(), seccomp(), ebpf(), identity(), covers(), reuse()},
		Pins: []selftest.Pin{
			{Inventory: "namespaces", Count: 7, Digest: "69689878167533ee9db33bd65cd3a72bdab1a60e7b19708b613a9968f09f7638"},
			{Inventory: "landlock", Count: 3, Digest: "fc7cc04c6198a2b98b535f430d240f07a1706be298a8e8a5651e1884483fcaff"},
			{Inventory: "seccomp", Count: 12, Digest: "d86ee7944de6e91bda472b814242259f961e9bd865b8c9ddebdaff6e63bb1adb"},
			{Inventory: "ebpf", Count: 5, Digest: "2fbaf4dc5fba72d10ca35a3e7f3fd21cfa21be37ad20aae790bcf71f1021a100"},
			{Inventory: "identity", Count: 3, Digest: "255b8a6488097adcdbe112ba13dded3e613586bc9dc7eab52b567206fbdedc0b"},
			{Inventory: "covers", Count: 7, Digest: "3f25aae98bb6dc17d4c209bb8a8a24441792ab9c68ecccf95edd8d45c297ec94"},
			{Inventory: "reuse", Count: 4, Digest: "e8b793565992b227244889294585cdaaa069a37ae88de2934664811c0486dbfa"},
		},
	}
}
