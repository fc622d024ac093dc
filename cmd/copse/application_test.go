package main

import (
	"os"
	"strings"
	"testing"

	"github.com/copse-p2p/copse/node"
	"github.com/copse-p2p/copse/node/api"
	"github.com/copse-p2p/copse/node/nodetest"
)

func TestAnApplicationsSpaceIsGovernedByTheCommandAndIsNoFolder(t *testing.T) {
	t.Parallel()
	application, ana, ben := nodetest.NewDevice(t, "ana"), newDevice(t, "ana"), newDevice(t, "ben")
	application.Create("notes")
	server, err := api.Serve(application.Node)
	check(t, err)
	defer server.Close()

	ana.Home = application.Home()
	if status := ana.must("status"); !strings.Contains(status, "Space notes, of an application") || strings.Contains(status, "No folders") {
		t.Errorf("the status is:\n%s", status)
	}
	ticket := ana.must("invite", "--space", "notes", "--role", "reader")
	ben.fails(exitFailed, "give it to that application", "join", ticket, ben.dir)
	if _, err := os.Stat(ben.Home); err == nil {
		t.Error("the wrong ticket left a new home")
	}

	parsed, err := node.ParseTicket(ticket)
	check(t, err)
	_, err = nodetest.NewDevice(t, "cleo").JoinSpace(patient(t), parsed, "hers", node.JoinOptions{})
	check(t, err)
	ana.must("role", "cleo", "writer", "--space", "notes")
	if members := decode[[]memberJSON](ana, "members", "--space", "notes"); len(members) != 2 || members[1].Role != "writer" {
		t.Errorf("the members are %+v", members)
	}
	if out := ana.must("revoke", "cleo", "--space", "notes"); !strings.Contains(out, "writer of the space notes") {
		t.Errorf("revoke says %q", out)
	}
	ana.fails(exitFailed, "no such space", "invite", "--space", "other")
	ana.fails(exitUsage, "not both", "invite", ".", "--space", "notes")
}
