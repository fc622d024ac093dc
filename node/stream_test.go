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
		home := t.TempDir()
		configs[i] = ReplicaConfig{Home: home, Settings: loopback(home), HostClock: true}
		card, err := InitReplica(configs[i])
		check(t, err)
		texts = append(texts, card)
	}
	cards, err := ParseCards(texts)
	check(t, err)
	n := open(t, t.TempDir())
	net, err := n.CreateNetwork(t.Context(), cards)
	check(t, err)
	slices.Reverse(cards[:])
	if again, err := n.CreateNetwork(t.Context(), cards); again != net {
		t.Fatalf("the same replicas gave another network, or %v", err)
	}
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
	for wait := 250 * time.Millisecond; !warned(); wait *= 2 { // Too brief a call sends nothing.
		brief, cancel := context.WithTimeout(t.Context(), wait)
		err := net.Register(brief, "door", []string{"open"}, nil)
		if cancel(); wait > time.Minute || !errors.Is(err, ErrNoQuorum) && !errors.Is(err, context.DeadlineExceeded) {
			t.Fatalf("got %v, and the warnings %q", err, n.Status().Warnings)
		}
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
