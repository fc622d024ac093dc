package node

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/copse-p2p/copse/internal/rig"
	"github.com/copse-p2p/copse/protocol/wire"
)

func TestARequestThatTimedOutIsSettledOnceThereIsAQuorum(t *testing.T) {
	t.Parallel()
	var configs [wire.Voters]ReplicaConfig
	var texts []string
	for i := range configs {
		configs[i] = ReplicaConfig{Home: t.TempDir(), Settings: loopback, HostClock: true}
		card, err := InitReplica(configs[i])
		check(t, err)
		texts = append(texts, card)
	}
	cards, err := ParseCards(texts)
	check(t, err)
	n := open(t, t.TempDir(), loopback)
	net, err := n.CreateNetwork(t.Context(), cards)
	check(t, err)
	run := func(count int) (stop func()) {
		var running []*Replica
		for _, cfg := range configs[:count] {
			cfg.Token = net.Token()
			r, err := OpenReplica(cfg)
			check(t, err)
			running = append(running, r)
		}
		return func() {
			for _, r := range running {
				check(t, r.Close())
			}
		}
	}
	warned := func() bool {
		return slices.ContainsFunc(n.Status().Warnings, func(w string) bool { return strings.Contains(w, "no outcome yet") })
	}

	stop := run(wire.Voters)
	_, err = net.Check(t.Context())
	check(t, err)
	stop()

	// The two that hear the request forget it when they stop.
	stop = run(2)
	brief, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	if err := net.Register(brief, "door", []string{"open"}, nil); !errors.Is(err, ErrNoQuorum) || !warned() {
		t.Fatalf("got %v, and the warnings %q", err, n.Status().Warnings)
	}
	stop()

	defer run(wire.Voters)()
	patient, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	check(t, rig.Until(patient, 10*time.Millisecond, func() error {
		if warned() {
			return errors.New("the request is still outstanding")
		}
		return nil
	}))
	records, err := net.Audit(patient)
	check(t, err)
	if !slices.ContainsFunc(records, func(r wire.Record) bool { return r.Kind() == wire.Application{}.Kind() }) {
		t.Error("the request did not take effect")
	}
}
