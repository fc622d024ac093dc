package main

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"testing"
)

func needPeers(t *testing.T) {
	if os.Getenv("COPSE_PEERS") == "" {
		t.Skip("set COPSE_PEERS=1 to install and run the peers")
	}
}

// Syncthing ignores a misspelt option, and would then call out.
func TestSyncthingKeepsToLoopback(t *testing.T) {
	needPeers(t)
	for _, version := range syncthingVersions {
		c, err := syncthingContender(t.Context(), version)
		if err != nil {
			t.Fatal(err)
		}
		err = workload{fill: writeNote, measure: func(ctx context.Context, p *pair) error {
			var options map[string]any
			err := p.devices[receiver].(*syncthing).call(ctx, http.MethodGet, "config/options", nil, &options)
			for name, want := range map[string]any{
				"globalAnnounceEnabled": false, "localAnnounceEnabled": false, "relaysEnabled": false, "natEnabled": false,
				"crashReportingEnabled": false, "urAccepted": -1.0, "autoUpgradeIntervalH": 0.0, "stunKeepaliveStartS": 0.0,
			} {
				if options[name] != want {
					t.Errorf("%s: %s is %v, want %v", c.name, name, options[name], want)
				}
			}
			return err
		}}.run(t.Context(), c, t.TempDir())
		if err != nil {
			t.Error(err)
		}
	}
}

func TestFolderGroupOnASmallTree(t *testing.T) {
	needPeers(t)
	b := bench{runs: 1, tree: t.TempDir(), scratch: t.TempDir()}
	for _, m := range []metric{folderTree, folderMemory, folderRename, folderRenameBytes, folderSaveTuned} {
		b.rows = append(b.rows, m.row)
	}
	if err := os.CopyFS(filepath.Join(b.tree, "bench"), os.DirFS(".")); err != nil {
		t.Fatal(err)
	}
	if err := folderGroup(t.Context(), &b); err != nil {
		t.Fatal(err)
	}
	report := b.report()
	if len(report) != len(b.rows) {
		t.Errorf("got %d rows, want %d", len(report), len(b.rows))
	}
	for _, r := range report {
		if len(r.Medians) != 1+len(syncthingVersions) || r.Copse <= 0 || r.Peer <= 0 {
			t.Errorf("a contender is missing from %+v", r)
		}
	}
}

func TestCommandsGroupOnATinyFolder(t *testing.T) {
	b := bench{runs: 1, rows: []string{"commands/tiny"}, scratch: t.TempDir()}
	if err := commandsGroup(t.Context(), &b); err != nil {
		t.Fatal(err)
	}
	if report := b.report(); report[len(report)-1].Row != "commands/tiny/leave" {
		t.Errorf("the round did not reach its end: %+v", report)
	}
}
