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
	run := func() (running []*Replica) {
		for _, cfg := range configs {
			cfg.Token = net.Token()
			r, err := OpenReplica(cfg)
			check(t, err)
			t.Cleanup(func() { check(t, r.Close()) })
			running = append(running, r)
		}
		return running
	}
	stop := func(running []*Replica) {
		for _, r := range running {
			check(t, r.Close())
		}
	}
	warned := func() bool {
		return slices.ContainsFunc(n.Status().Warnings, func(w string) bool { return strings.Contains(w, "no outcome yet") })
	}

	// A call sends nothing if it is too brief, or if the device must first ask for the time, which two cannot tell.
	for wait := 250 * time.Millisecond; !warned(); wait *= 2 {
		running := run()
		_, err := net.Check(t.Context())
		check(t, err)
		stop(running[2:])
		brief, cancel := context.WithTimeout(t.Context(), wait)
		err = net.Register(brief, "door", []string{"open"}, nil)
		if cancel(); wait > time.Minute || !errors.Is(err, ErrNoQuorum) && !errors.Is(err, context.DeadlineExceeded) {
			t.Fatalf("got %v, and the warnings %q", err, n.Status().Warnings)
		}
		stop(running[:2]) // They have heard the request, and now forget it.
	}

	run()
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
