package replica

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func large(t *testing.T) {
	if os.Getenv("COPSE_LARGE") == "" {
		t.Skip("set COPSE_LARGE=1 to run it")
	}
}

// An edit replaces some text that occurs once in a file of the module.
type edit struct{ file, old, new string }

// TestLargePlantedBugs builds the simulator on altered sources, which the product never contains,
// and requires that it fails for the right reason.
func TestLargePlantedBugs(t *testing.T) {
	large(t)
	for name, bug := range map[string]struct {
		edits  []edit
		caught string
	}{
		"no lock check": {
			[]edit{{"protocol/hotstuff/vote.go", "return j.Node == lock.Node || j.View > lock.View", "return true"}},
			"voted against its lock",
		},
		"a quorum of two": {
			[]edit{
				{"protocol/hotstuff/machine.go", "len(qc.Signatures) >= wire.Quorum", "len(qc.Signatures) >= 2"},
				{"protocol/wire/committee.go", "len(pairs) < Quorum", "len(pairs) < 2"},
			},
			"no other honest Commit vote|disagrees on the node|two Commit QCs conflict",
		},
		"a vote sent before its sync": {
			[]edit{{"node/replica/driver.go", "d.unsaved.Consensus = ready.Update",
				"d.unsaved.Consensus = ready.Update; for _, m := range ready.Messages { if _, vote := m.Record.(wire.Envelope); vote { d.peers.send(m.To, m.Record) } }"}},
			"before its sync",
		},
		"a WISH sent before its sync": {
			[]edit{{"node/replica/views.go", "d.sendWish(hotstuff.Everyone)", "d.peers.send(hotstuff.Everyone, d.wish)"}},
			"a WISH before its sync",
		},
		"a checkpoint share sent before its sync": {
			[]edit{{"node/replica/checkpoint.go", "d.send(hotstuff.Everyone,", "d.peers.send(hotstuff.Everyone,"}},
			"a checkpoint share before its sync",
		},
		"a record is trusted after its sync failed": {
			[]edit{{"node/store/journal.go", "if len(records) == 1 {\n\t\treturn j", "if len(records) == 1 || end == (ending{}) {\n\t\treturn j"}},
			"before its sync|is damaged",
		},
		"a journal that is never synced": {
			[]edit{{"node/store/journal.go", "j.failed = j.file.Sync()", "j.failed = nil"}},
			"before its sync",
		},
		"a lock lost on restart": {
			[]edit{{"protocol/hotstuff/durable.go", "{&m.lock, u.Lock,", "{&m.lock, nil,"}},
			"voted against its lock",
		},
		"votes lost on restart": {
			[]edit{{"protocol/hotstuff/durable.go", "m.signed[s.Turn], m.heard[m.self][s.Step] = s, s", "_ = s"}},
			"signed twice|which its journal lacks",
		},
		"commit on a PreCommit QC": {
			[]edit{{"protocol/hotstuff/machine.go", "case c.Phase == wire.Commit:", "case c.Phase >= wire.PreCommit:"}},
			"no other honest Commit vote",
		},
		"a retired vote raises the alarm": {
			[]edit{{"protocol/hotstuff/evidence.go", " || s.View <= m.floor()", ""}},
			"which its journal lacks",
		},
		"any share counts": {
			[]edit{{"node/replica/results.go", "case !bytes.Equal(e.Payload, o.payload):", "case !bytes.Equal(nil, nil):"}},
			"a reply is not certified",
		},
		"a transferred state is not checked": {
			[]edit{{"node/replica/transfer.go", "state.Digest() != at.StateDigest", "false"}},
			"has another state|halted: .*state",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			out, err := exec.Command("go", "test", "-vet=off", "-overlay", plant(t, bug.edits), "-run", "TestSimulation$", ".", "-seeds", "2000").CombinedOutput()
			verdict := regexp.MustCompile(`(?m)^.*(` + bug.caught + `).*\n.*-seed \d+`).Find(out)
			if err == nil || verdict == nil {
				t.Fatalf("the simulator does not catch it:\n%s", out)
			}
			t.Logf("%s", verdict)
		})
	}
}

// TestLargePlantedBugsInScenarios does the same for the rules that only a scenario can hold.
func TestLargePlantedBugsInScenarios(t *testing.T) {
	large(t)
	for test, bug := range map[string]edit{
		"TestALiarCannotHaveHonestLeadersSkippedForEver":         {"protocol/viewsync/pacer.go", " && s.View-s.Oldest < shortcutViews", ""},
		"TestAForgedRequestIsRejectedAndSpoilsNoOtherInItsBatch": {"node/replica/pool.go", "all := d.Verifier.Verify(claims...)", "all := claims != nil"},
		"TestNoVoteDuringATransfer":                              {"node/replica/views.go", "err != nil || d.repair.transfer != nil", "err != nil"},
		"TestASlowLiarLosesATransfer":                            {"node/replica/transfer.go", "d.now-t.began > minTransferTime", "0 > minTransferTime"},
		"TestALiarCannotLeadARepairDownAllOfHistory":             {"node/replica/repair.go", "= wire.Voters-1, int(window)", "= 1, 1<<30"},
		"TestAFloodingPeerCrowdsOutOnlyItself":                   {"node/replica/pool.go", "fill(fair(waiting))", "fill(waiting)"},
		"TestAnOldCopyWaitsForPeersThatComeLate":                 {"node/replica/views.go", "p := &d.peer[peer]; p.away {", "p := &d.peer[peer]; false {"},
	} {
		t.Run(test, func(t *testing.T) {
			t.Parallel()
			out, _ := exec.Command("go", "test", "-vet=off", "-overlay", plant(t, []edit{bug}), "-run", test+"$", ".").CombinedOutput()
			if !strings.Contains(string(out), "--- FAIL: "+test) {
				t.Errorf("the scenario does not catch it:\n%s", out)
			}
		})
	}
}

// plant returns an overlay for the go command.
func plant(t *testing.T, edits []edit) string {
	replace := map[string]string{}
	for _, e := range edits {
		path := must(filepath.Abs(filepath.Join("..", "..", e.file)))
		source := string(must(os.ReadFile(path)))
		if n := strings.Count(source, e.old); n != 1 {
			t.Fatalf("%s has %q %d times", e.file, e.old, n)
		}
		replace[path] = filepath.Join(t.TempDir(), filepath.Base(path))
		must(0, os.WriteFile(replace[path], []byte(strings.Replace(source, e.old, e.new, 1)), 0o600))
	}
	overlay := filepath.Join(t.TempDir(), "overlay.json")
	must(0, os.WriteFile(overlay, must(json.Marshal(map[string]any{"Replace": replace})), 0o600))
	return overlay
}
