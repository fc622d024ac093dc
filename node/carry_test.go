package node

import (
	"errors"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/copse-p2p/copse/dag"
)

func (p *device) notes() *Space { return p.Spaces()[0] }

func (p *device) inviteToNotes(role Role) Ticket {
	p.t.Helper()
	ticket, err := p.notes().Invite(p.ctx, role, time.Hour)
	check(p.t, err)
	return ticket
}

func (p *device) admitToNotes() *device {
	p.t.Helper()
	other := newDevice(p.t)
	_, err := other.JoinSpace(other.ctx, p.inviteToNotes(Writer), "notes", JoinOptions{})
	check(p.t, err)
	return other
}

// jot adds a word to a list. Each op builds on all before it, so none shows if one is lost.
func (p *device) jot(word string) {
	p.t.Helper()
	check(p.t, p.notes().Edit(p.ctx, func(objects *dag.Store) error {
		objects.Seq(p.notes().Root()).Insert(0, dag.String(word))
		return nil
	}))
}

func (p *device) shows(want ...string) {
	p.t.Helper()
	var words []string
	check(p.t, p.notes().View(p.ctx, func(objects *dag.Store) error {
		for _, value := range objects.Seq(p.notes().Root()).All() {
			word, _ := value.AsString()
			words = append(words, word)
		}
		return nil
	}))
	if slices.Sort(words); !slices.Equal(words, slices.Sorted(slices.Values(want))) {
		p.t.Fatalf("it shows %q, want %q", words, want)
	}
}

func syncNotes(devices ...*device) {
	for _, p := range slices.Concat(devices, devices) {
		p.t.Helper()
		p.insist(p.notes().Sync)
	}
}

func notesFounder(t *testing.T) *device {
	t.Parallel()
	p := newDevice(t)
	_, err := p.CreateSpace(p.ctx, "notes", ShareOptions{})
	check(t, err)
	return p
}

func TestASpaceIsCarriedThroughARecovery(t *testing.T) {
	ana := notesFounder(t)
	ben, cal, dot := ana.admitToNotes(), ana.admitToNotes(), ana.admitToNotes()
	ana.jot("ana")
	cal.jot("early")
	syncNotes(ana, ben, cal)
	check(t, ben.Close())
	ana.jot("late") // certified in the lost network, and unknown to the device that recovers it
	syncNotes(ana, cal, dot)
	key := ana.lose()
	cal.jot("draft")

	ben.Node = open(t, ben.Home())
	ben.jot("ben")
	_, err := ben.Recover(ben.ctx, key, nil)
	check(t, err)
	ben.shows("ana", "early", "ben")

	for _, p := range []*device{cal, dot} {
		_, err = p.Accept(p.ctx, ben.inviteToNotes(Writer).String())
		check(t, errors.Join(err, p.Close()))
		p.Node = open(t, p.Home())
		syncNotes(p, ben)
	}
	cal.jot("after")
	eve := ben.admitToNotes()
	syncNotes(ben, cal, dot, eve)
	for _, p := range []*device{ben, cal, dot, eve} {
		p.shows("ana", "early", "late", "draft", "ben", "after")
	}
	// Only what the network lacked was published again, and only once.
	if cals, dots := cal.notes().space.Status().Published, dot.notes().space.Status().Published; cals != 4 || dots != 0 {
		t.Errorf("the feeds have %d and %d changes, want 4 and 0", cals, dots)
	}
}

// The founder's backup is from before the handover, so its old committee serves it on a dead branch.
func TestASpaceOutlivesItsCommitteeAndRestoresFromBeforeThat(t *testing.T) {
	ana := notesFounder(t)
	ben := ana.admitToNotes()
	ben.jot("early")
	syncNotes(ben, ana)
	backups := map[*device]string{ana: t.TempDir(), ben: t.TempDir()}
	for p, backup := range backups {
		check(t, errors.Join(p.Close(), os.CopyFS(backup, os.DirFS(p.Home()))))
		p.Node = open(t, p.Home())
	}
	restore := func(p *device) {
		check(t, errors.Join(p.Close(), os.RemoveAll(p.Home()), os.CopyFS(p.Home(), os.DirFS(backups[p]))))
		p.Node = open(t, p.Home())
	}

	net := ana.notes().Network()
	cards, run := operators(t)
	run(net.client.Token())
	ana.handOver(net, cards)
	token := net.Token()
	ben.jot("late")
	syncNotes(ben, ana)
	ana.shows("early", "late")

	restore(ben)
	_, err := ben.Accept(ben.ctx, token)
	check(t, err)
	syncNotes(ben)
	ben.jot("after")
	syncNotes(ben, ana)
	ana.shows("early", "late", "after")

	check(t, ben.Close())
	restore(ana)
	ana.jot("dead")
	for range 30 {
		syncNotes(ana)
	}
	ben.Node = open(t, ben.Home())
	_, err = ana.Accept(ana.ctx, token)
	check(t, err)
	syncNotes(ana, ben)
	ana.shows("early", "late", "after", "dead")
	ben.shows("early", "late", "after", "dead")
}
