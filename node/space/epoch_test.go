package space

import (
	"testing"

	"github.com/copse-p2p/copse/internal/p2p/p2ptest"
	"github.com/copse-p2p/copse/node/clock"
	"github.com/copse-p2p/copse/node/replica"
	"github.com/copse-p2p/copse/protocol/wire"
)

// handOver replaces the committee with four fresh replicas.
func (w *world) handOver() {
	var cards [wire.Voters]wire.Card
	for i := range cards {
		dir := w.t.TempDir()
		key := must(replica.Init(dir))
		h := p2ptest.Host(w.t, must(replica.LoadKey(dir)).PrivateKey())
		operator := must(replica.Operate(replica.Config{Dir: dir, Token: w.token, Host: h, Clock: clock.NewHost()}))
		w.t.Cleanup(func() { w.ok(operator.Close()) })
		cards[i] = wire.NewCard(key, h.Addrs())
	}
	w.ok(w.admin.ReplaceCommittee(w.ctx, cards))
	w.token = w.admin.Token()
}

func TestAFeedWhoseLastHeaderNobodyHasOutlastsAHandover(t *testing.T) {
	w := newWorld(t)
	gone, a := w.member("gone", wire.Writer), w.member("a", wire.Writer)
	gone.publish("cause")
	a.sees("cause")
	a.publish("effect")
	gone.withhold()
	w.ok(w.admin.Revoke(w.ctx, w.id, gone.key()))
	w.handOver()
	must(a.Members(w.ctx)) // the admin has no link on which to tell it

	late := w.member("late", wire.Reader)
	if w.ok(late.Pull(w.ctx)); !late.has("cause", "effect") {
		t.Fatalf("a new member has %v", late.names())
	}
}

func TestARetiredCommitteeCannotExtendAFeed(t *testing.T) {
	f := &feed{head: wire.Head{Seq: 2}, certified: 5}
	for seq, want := range map[uint64]bool{2: false, 3: true, 4: true, 5: false, 6: false} {
		if got := (offer{head: wire.Head{Seq: seq}, earlier: true}).extends(f); got != want {
			t.Errorf("with 2 changes of 5, an earlier epoch's head %d is taken: %t", seq, got)
		}
	}
}
