package main

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/copse-p2p/copse/node"
	"github.com/copse-p2p/copse/node/api"
	"github.com/copse-p2p/copse/node/nodetest"
)

func TestAnApplicationsSpaceIsShownAndIsNoFolder(t *testing.T) {
	t.Parallel()
	application, ana, ben := nodetest.NewDevice(t, "ana"), newDevice(t, "ana"), newDevice(t, "ben")
	ticket, err := application.Create("notes").Invite(t.Context(), node.Writer, time.Hour)
	check(t, err)
	server, err := api.Serve(application.Node)
	check(t, err)
	defer server.Close()

	ana.Home = application.Home()
	if status := ana.must("status"); !strings.Contains(status, "Space notes, of an application") || strings.Contains(status, "No folders") {
		t.Errorf("the status is:\n%s", status)
	}
	ben.fails(exitFailed, "give it to that application", "join", ticket.String(), ben.dir)
	if _, err := os.Stat(ben.Home); err == nil {
		t.Error("the wrong ticket left a new home")
	}
}
