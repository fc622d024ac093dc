package main

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/copse-p2p/copse/protocol/wire"
)

func TestStatusAndMembersDescribeTwoFoldersInTwoNetworks(t *testing.T) {
	t.Parallel()
	ana, ben := pair(t, files{"sub/a": strings.Repeat("some text ", 100)})
	own := filepath.Join(ben.base, "own")
	ben.must("share", own)
	ben.stop()
	ben.start()
	ben.must("sync", ben.path("sub"))
	ben.must("sync", own)

	anas, bens := ana.status(), ben.status()
	if len(bens.Networks) != 2 || len(bens.Folders) != 2 || bens.Device.Name != "ben" {
		t.Fatalf("%+v", bens)
	}
	if joined, founded := bens.Networks[0], bens.Networks[1]; joined.ID != anas.Networks[0].ID || joined.Embedded ||
		!founded.Embedded || *joined.Epoch != 0 || joined.Height == 0 {
		t.Errorf("networks: %+v", bens.Networks)
	}
	if joined, shared := bens.Folders[0], bens.Folders[1]; joined.Path != ben.dir || joined.Role != "writer" ||
		joined.Problems == nil || shared.Path != own || shared.Role != "admin" {
		t.Errorf("folders: %+v", bens.Folders)
	}
	if anas.Folders[0].BytesSent == 0 {
		t.Errorf("Ana sent nothing: %+v", anas.Folders[0])
	}

	members := ana.members()
	if len(members) != 2 || members[0].Name != "ana" || members[0].Role != "admin" || members[0].ID != anas.Device.ID ||
		members[1].Name != "ben" || members[1].Role != "writer" || members[1].LastSeen == nil || members[1].Behind == nil {
		t.Errorf("members: %+v", members)
	}

	// A second folder of the founder's is in the same network.
	ana.must("share", filepath.Join(ana.base, "second"))
	if s := ana.status(); len(s.Networks) != 1 || len(s.Folders) != 2 {
		t.Errorf("%+v", s)
	}
}

func TestStatusWarnsOfASoleAdminAndASoleCopy(t *testing.T) {
	t.Parallel()
	ana := newDevice(t, "ana")
	ana.write(files{"a": "1"})
	ana.share()
	warnings := []string{"sole admin", "no other device holds"}
	text := ana.must("status")
	for _, want := range append(warnings, "one failure domain", "recovery key") {
		if !strings.Contains(text, want) {
			t.Errorf("status does not say %q:\n%s", want, text)
		}
	}

	ana.admit("ben", "--role", "admin")
	eventually(t, func() error {
		text := ana.must("status")
		if slices.ContainsFunc(warnings, func(w string) bool { return strings.Contains(text, w) }) {
			return fmt.Errorf("a warning outlives its cause:\n%s", text)
		}
		return nil
	})
}

func TestAPeersNamesCannotControlTheTerminal(t *testing.T) {
	t.Parallel()
	const name = "a\x1b[2J\u009b\u202e\r\nWarning\x7f.bin"
	ana, ben := pair(t, files{name: "\x00"})
	apart(func() {
		ana.write(files{name: "\x00ana"})
		ben.write(files{name: "\x00ben"})
	}, ana, ben)

	if conflicts := ben.conflicts(); len(conflicts) != 1 || conflicts[0].Path != name {
		t.Fatalf("JSON does not carry the name: %+v", conflicts)
	}
	for _, out := range []string{
		ben.must("conflicts", ben.dir), ben.must("conflicts", ben.dir, "--json"), ben.must("status"),
		ben.must("resolve", ben.path(name), "--choice", "1"), ben.try("sync", name).Stderr(), ben.daemon.Stderr(),
	} {
		if strings.ContainsAny(out, "\x1b\u009b\u202e\r\x7f") || strings.Contains(out, "\nWarning\\") {
			t.Errorf("raw: %q", out)
		}
	}
}

func TestEscapingKeepsWhatJSONMeans(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.String().Draw(t, "text") + "\u0085"
		var out strings.Builder
		c := cli{stdout: printable{&out}, json: true}
		var back string
		if c.print(text, nil) != nil || json.Unmarshal([]byte(out.String()), &back) != nil || back != text {
			t.Fatalf("%q came back as %q", text, back)
		}
	})
}

func TestInspectGivesThePublishedValues(t *testing.T) {
	t.Parallel()
	d := newDevice(t, "ana")
	repeat := func(b string) string { return strings.Repeat(b, 32) }
	const (
		insert = "796e3d6b9739303167ce099a5e801545aee245227e1d0c483592fc839a3e66d2"
		charA  = "555c4ad3f1f89bacc6d46a3d7c6cf897f83e8c0500da8f2dc9a46fc85a740638"
	)
	vote := "860b01" + "84" + "5820" + repeat("10") + "5820" + repeat("11") + "5820" + repeat("12") + "00" + "0100" + "5820" + repeat("13")
	for _, tc := range []struct{ args, key, want string }{
		{"op 0001" + repeat("00") + "2101" + charA, "id", insert},
		{"op 0001" + repeat("00") + "2101" + charA, "value", charA},
		{"op 0101" + insert + "020100", "id", "d4758f38bc31acaafd5412c51024fb487b71fe85ac212775337cc32b033054c3"},
		{"object seq " + repeat("11"), "id", "dec2ca1db8abc0150e54eac174fdbf56a0ffeb833d83ba0d53eb91e4b063b58b"},
		{"record " + vote, "digest", "53054ff7b755ff96509c1fab4eea3b928eec48bd59d592bd95fdb72bfa0402b6"},
		{"record " + vote, "kind", "11"},
	} {
		if got := decode[map[string]any](d, strings.Fields("inspect "+tc.args)...); fmt.Sprint(got[tc.key]) != tc.want {
			t.Errorf("inspect %s: %s is %v, want %s", tc.args, tc.key, got[tc.key], tc.want)
		}
	}
	d.fails(exitFailed, "malformed", "inspect", "op", "0101"+insert+"02010000")
	d.fails(exitFailed, "hex digits", "inspect", "op", "xyz")
	d.fails(exitFailed, "canonical", "inspect", "record", strings.Replace(vote, "860b", "86180b", 1))

	if v := decode[struct{ Formats map[string]int }](d, "version"); v.Formats["home"] != 1 {
		t.Errorf("version: %+v", v)
	}
	if _, err := os.Stat(d.Home); err == nil {
		t.Error("a command that needs no home made one")
	}
}

func TestInspectVerifiesAQCAgainstVoters(t *testing.T) {
	t.Parallel()
	d := newDevice(t, "ana")
	vote := wire.MustEncode(wire.Vote{View: 1})
	qc := wire.QC{Vote: &vote}
	var keys []string
	for i := range wire.Voters + 1 {
		signer := wire.NewSigner([32]byte{byte(i)})
		keys = append(keys, signer.Key().String())
		if i < wire.Quorum {
			qc.Signatures = append(qc.Signatures, signer.Pair(vote))
		}
	}
	wire.SortPairs(qc.Signatures)
	text := hex.EncodeToString(wire.MustEncode(qc))
	d.must("inspect", "record", text, "--voters", strings.Join(keys[:wire.Voters], ","))
	d.fails(exitFailed, "voter", "inspect", "record", text, "--voters", strings.Join(keys[1:], ","))
}
