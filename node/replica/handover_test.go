package replica_test

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/libp2p/go-libp2p/core/network"

	"github.com/copse-p2p/copse/internal/p2p"
	"github.com/copse-p2p/copse/internal/p2p/p2ptest"
	"github.com/copse-p2p/copse/node/client"
	"github.com/copse-p2p/copse/node/clock"
	"github.com/copse-p2p/copse/node/replica"
	"github.com/copse-p2p/copse/protocol/wire"
)

func TestTwoReplacementsUnderLoadLoseNothing(t *testing.T) {
	m, ctx := newTeam(t), t.Context()
	writers, away, revoked, oldTicket := []*member{m.join(m.invite()), m.join(m.invite())}, m.join(m.invite()), m.join(m.invite()), m.invite()
	told := m.join(m.invite())
	check(t, m.founder.Revoke(ctx, m.space, revoked.Key()))
	check(t, away.publish(ctx, m.space))
	oldHeads, err := away.Heads(ctx, m.space)
	check(t, err)
	first, firstCards := m.candidates(m.founder.Token())
	second, secondCards := m.candidates(m.founder.Token()) // a token that will be an epoch too old

	var load sync.WaitGroup
	var done atomic.Bool
	stopLoad := func() { done.Store(true); load.Wait() }
	defer stopLoad()
	for _, w := range writers {
		load.Go(func() {
			for !done.Load() {
				if err := w.publish(ctx, m.space); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	check(t, m.founder.ReplaceCommittee(ctx, firstCards))
	check(t, m.founder.ReplaceCommittee(ctx, firstCards))
	m.until("all four successors vote", func() bool {
		return first[0].Status().Height > 0 && first[1].Status().Height > 0 && first[2].Status().Height > 0 && first[3].Status().Height > 0
	})
	m.until("an embedded replica retires", func() bool { return m.embedded.Status()[0].State == replica.Retired })
	first[0].die()
	check(t, m.founder.ReplaceCommittee(ctx, secondCards))
	stopLoad()
	m.holds(m.founder, 2, append(writers, away)...)

	late := m.join(oldTicket)
	check(t, late.publish(ctx, m.space))
	if err := revoked.publish(ctx, m.space); !errors.Is(err, client.ErrRevoked) {
		t.Errorf("the revoked device publishes: %v", err)
	}
	if _, err := late.VerifyHeads(oldHeads[0].Bytes); !errors.Is(err, wire.ErrScope) {
		t.Errorf("a certificate of the first epoch: %v", err)
	}
	newcomer, damaged := m.join(m.invite()), slices.Clone(oldHeads[0].Bytes)
	if heads, err := newcomer.VerifyEarlierHeads(ctx, oldHeads[0].Bytes); err != nil || heads.Epoch != 0 || heads.Feeds[0] != away.head {
		t.Errorf("checked as history, it is %+v, %v", heads, err)
	}
	damaged[len(damaged)/2]++
	if _, err := newcomer.VerifyEarlierHeads(ctx, damaged); err == nil {
		t.Error("a damaged certificate of the first epoch holds")
	}
	for name, cards := range map[string][wire.Voters]wire.Card{"retired": {firstCards[1], firstCards[2], firstCards[3], secondCards[0]}, "repeated": {}} {
		if m.founder.ReplaceCommittee(ctx, cards) == nil {
			t.Errorf("%s keys take over", name)
		}
	}

	// With both old committees gone, only a fellow member can tell the device that was away.
	check(t, m.founder.cfg.Host.Close())
	for _, s := range first {
		s.die()
	}
	if err := away.publish(ctx, m.space); !errors.Is(err, client.ErrNoQuorum) {
		t.Fatalf("with nobody to ask: %v", err)
	}
	check(t, told.Follow(ctx, secondCards[:]))
	m.holds(told, 2, late)
	p2ptest.Connect(t, away.cfg.Host, relay(t, late))
	check(t, away.publish(ctx, m.space))
	check(t, away.Close())
	for _, s := range second {
		s.stop()
		s.start()
	}
	m.holds(m.open(away.cfg), 2, away, late)
}

func TestOneSuccessorsWordDoesNotEndTheOldCommitteesCalls(t *testing.T) {
	m := newTeam(t)
	next, cards := m.candidates(m.founder.Token())
	check(t, m.founder.ReplaceCommittee(t.Context(), cards))
	complete, _ := m.founder.Handover(0)
	m.stop()

	// The first says at once that all is done. The second is busy for a while, and the rest are down.
	var calls atomic.Int32
	told := make(chan struct{})
	for _, s := range next {
		s.stop()
	}
	for i, s := range next[:2] {
		s.cfg.Host.SetStreamHandler(wire.RequestProtocol, func(stream network.Stream) {
			defer stream.Close()
			frame, _ := p2p.ReadFrame(stream, wire.MaxRecordBytes)
			if _, err := wire.Decode[wire.HandoverCall](frame); err != nil {
				return
			}
			if i == 0 {
				_ = p2p.WriteFrame(stream, wire.MustEncode(complete))
			} else if calls.Add(1) == 6 {
				close(told)
			}
		})
	}
	m.start()
	select {
	case <-told:
	case <-time.After(time.Minute):
		t.Errorf("the second was called %d times", calls.Load())
	}
}

func TestACandidateWhoseClockReadingIsUnsignedIsRefused(t *testing.T) {
	m := newTeam(t)
	next, cards := m.candidates(m.founder.Token())
	next[0].stop()
	next[0].cfg.Host.SetStreamHandler(wire.RequestProtocol, func(stream network.Stream) {
		defer stream.Close()
		_, _ = p2p.ReadFrame(stream, wire.MaxRecordBytes)
		unsigned := wire.Envelope{Payload: wire.MustEncode(wire.ClockReading{}), Signatures: []wire.Pair{}}
		_ = p2p.WriteFrame(stream, wire.MustEncode(wire.TimeAnswer{Readings: []wire.Envelope{unsigned}}))
	})
	if err := m.founder.CheckCandidates(t.Context(), cards); !errors.Is(err, client.ErrRefused) {
		t.Errorf("got %v", err)
	}
}

func TestWithoutAReadyQuorumTheOldCommitteeStaysHalted(t *testing.T) {
	m, ctx := newTeam(t), t.Context()
	d := m.join(m.invite())
	next, cards := m.candidates(m.founder.Token())
	_, others := m.candidates(m.founder.Token())
	next[2].changes.Store(0)
	next[3].changes.Store(0)
	replacing, cancel := context.WithCancel(ctx)
	result := make(chan error)
	go func() { result <- m.founder.ReplaceCommittee(replacing, cards) }()
	<-next[2].failed
	cancel()
	if err := <-result; !errors.Is(err, client.ErrNoQuorum) {
		t.Fatalf("with two successors ready: %v", err)
	}

	m.stop()
	m.start()
	for _, try := range []func(context.Context) error{
		func(ctx context.Context) error { return d.publish(ctx, m.space) },
		func(ctx context.Context) error { return m.founder.ReplaceCommittee(ctx, others) },
	} {
		brief, cancel := context.WithTimeout(ctx, 200*time.Millisecond)
		if err := try(brief); !errors.Is(err, client.ErrNoQuorum) {
			t.Errorf("in the gap: %v", err)
		}
		cancel()
	}
	for _, s := range next {
		if state := s.Status().State; state != replica.Candidate {
			t.Errorf("a successor is %s before the ready quorum", state)
		}
	}

	next[2].changes.Store(math.MaxInt64)
	check(t, d.publish(ctx, m.space))
	check(t, m.founder.ReplaceCommittee(ctx, cards))

	// The fourth comes so late that the terminal state is nowhere to be had.
	m.stop()
	m.until("there is a checkpoint", func() bool {
		return min(next[0].Status().Checkpoint, next[1].Status().Checkpoint, next[2].Status().Checkpoint) > 0
	})
	next[3].changes.Store(math.MaxInt64)
	m.until("the fourth has caught up", func() bool { return next[3].Status().Height > 0 })
	next[0].die()
	check(t, d.publish(ctx, m.space))
	m.holds(d, 1, d, m.founder)
}

// Two successors lose their disks at once, so the handover cannot go on without one of them. Each
// is restarted after every failure, and gets one change further each time; so are the others, and
// the old committee, at random.
func TestAHandoverSurvivesACrashAtEveryStep(t *testing.T) {
	m, ctx := newTeam(t), t.Context()
	check(t, m.founder.publish(ctx, m.space))
	next, cards := m.candidates(m.founder.Token())
	next[0].changes.Store(0)
	next[1].changes.Store(0)
	result := make(chan error, 1)
	replace := func() { result <- m.founder.ReplaceCommittee(ctx, cards) }
	go replace()

	random, crashes := rand.New(rand.NewPCG(1, 2)), int64(0)
	for done := false; !done; {
		select {
		case <-next[1].failed:
			crashes++
			next[1].stop()
			next[1].start()
			next[1].changes.Store(crashes)
			if other := next[2+random.IntN(2)]; random.IntN(3) == 0 {
				m.stop()
				m.start()
			} else {
				other.stop()
				other.start()
			}
		case err := <-result:
			if done = err == nil; errors.Is(err, client.ErrNoQuorum) {
				go replace()
			} else {
				check(t, err)
			}
		}
	}
	if m.holds(m.founder, 1, m.founder); crashes < 4 {
		t.Errorf("the handover met only %d crashes", crashes)
	}
}

func TestASuccessorInstallsNothingThatTheHandoffDoesNotProve(t *testing.T) {
	m, ctx := newTeam(t), t.Context()
	check(t, m.founder.publish(ctx, m.space))
	// The history is fetched after the state, so in this order each attempt meets one lie.
	lies := []func(wire.Answer) (wire.Answer, bool){
		func(a wire.Answer) (wire.Answer, bool) {
			c, is := a.(wire.CertifiedCheckpoint)
			c.Checkpoint.StateDigest[0]++
			return c, is
		},
		func(a wire.Answer) (wire.Answer, bool) {
			page, is := a.(wire.HistoryPage)
			if is {
				page.Leaves[0][0]++
			}
			return page, is
		},
		func(a wire.Answer) (wire.Answer, bool) {
			page, is := a.(wire.StatePage)
			return wire.StatePage{Records: page.Records[min(1, len(page.Records)):]}, is
		},
	}
	var mu sync.Mutex
	told := map[wire.Key]int{}
	m.founder.cfg.Host.SetStreamHandler(wire.RequestProtocol, func(s network.Stream) {
		defer s.Close()
		caller, _ := p2p.KeyOf(s.Conn().RemotePeer())
		frame, _ := p2p.ReadFrame(s, wire.MaxRecordBytes)
		call, _ := wire.DecodeCall(frame)
		answer, _ := m.ingress.Answer(ctx, caller, call)
		mu.Lock()
		defer mu.Unlock()
		if next := told[caller]; next < len(lies) {
			if lie, applies := lies[next](answer); applies {
				answer, told[caller] = lie, next+1
			}
		}
		_ = p2p.WriteFrame(s, wire.MustEncode(answer))
	})
	_, cards := m.candidates(m.founder.Token())
	check(t, m.founder.ReplaceCommittee(ctx, cards))
	m.holds(m.founder, 1, m.founder)

	mu.Lock()
	defer mu.Unlock()
	// The fourth may have installed from the other three, who tell no lies.
	if heardAll := slices.DeleteFunc(cards[:], func(c wire.Card) bool { return told[c.Key] < len(lies) }); len(heardAll) < wire.Quorum {
		t.Errorf("successors took over after %v lies", told)
	}
	if answer, _ := m.ingress.Answer(ctx, m.founder.Key(), wire.TransferCall{Network: m.founder.Network()}); answer != (wire.Rejection{Code: wire.CodeUnavailable}) {
		t.Errorf("a device that is no successor is served a %v", answer.Kind())
	}
}

func TestAPushyAndSilentSourceDoesNotKeepItsTurn(t *testing.T) {
	m := newTeam(t)
	ctx, stop := context.WithCancel(t.Context())
	signer := wire.GenerateSigner()
	liar, token := p2ptest.Host(t, signer.PrivateKey()), m.founder.Token()
	token.Ingresses = append(token.Ingresses, wire.Card{Key: signer.Key()})
	next, cards := m.candidates(token)
	succession, err := wire.NewSuccession(1, cards)
	check(t, err)
	var asked atomic.Int64
	liar.SetStreamHandler(wire.RequestProtocol, func(s network.Stream) {
		asked.Add(1)
		<-ctx.Done()
		_ = s.Reset()
	})

	var pushing sync.WaitGroup
	defer pushing.Wait()
	defer stop()
	offer := wire.MustEncode(wire.HandoverCall{Handover: wire.Handover{From: token.Descriptor, Next: succession}})
	for _, s := range next[:2] {
		s.stop()
		s.cfg = s.cfg.WithInstallPatience(300 * time.Millisecond)
		s.start()
		p2ptest.Connect(t, liar, s.cfg.Host)
		stream, err := liar.NewStream(ctx, s.cfg.Host.ID(), wire.RequestProtocol)
		check(t, err)
		push := func() error {
			if err := p2p.WriteFrame(stream, offer); err != nil {
				return err
			}
			_, err := p2p.ReadFrame(stream, wire.MaxRecordBytes)
			return err
		}
		for range 50 {
			check(t, push())
		}
		pushing.Go(func() {
			for ctx.Err() == nil && push() == nil {
			}
		})
	}
	if check(t, m.founder.ReplaceCommittee(ctx, cards)); asked.Load() == 0 {
		t.Error("the liar never had a turn")
	}
}

type wrongClock struct {
	clock.Wall
	ahead wire.Millis
	err   error
}

func (c wrongClock) Now() (wire.Millis, error) {
	now, _ := c.Wall.Now()
	return now + c.ahead, c.err
}

func TestUnfitCandidatesEndNoEpoch(t *testing.T) {
	m, ctx := newTeam(t), t.Context()
	next, cards := m.candidates(m.founder.Token())
	check(t, m.founder.CheckCandidates(ctx, cards))
	if err := m.join(m.invite()).ReplaceCommittee(ctx, cards); !errors.Is(err, client.ErrRefused) {
		t.Errorf("a member replaces the committee: %v", err)
	}
	foreign, err := replica.Found(t.TempDir(), wire.Key{1}, wire.Key{2}, nil)
	check(t, err)
	next[0].cfg.Clock, next[1].cfg.Clock = wrongClock{Wall: clock.NewHost(), ahead: 60_000}, wrongClock{Wall: clock.NewHost(), err: errors.New("no bound")}
	next[2].cfg.Token = foreign
	for _, s := range next {
		s.stop()
		s.start()
	}
	next[3].die()
	_ = m.founder.cfg.Host.Network().ClosePeer(next[3].cfg.Host.ID()) // or a call may find it broken, and not out of reach
	err = m.founder.ReplaceCommittee(ctx, cards)
	for _, cause := range []string{"clock disagrees", "no bound on its clock", "another network's token", "cannot reach"} {
		if err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("the error does not say %q: %v", cause, err)
		}
	}
	check(t, m.founder.publish(ctx, m.space))
	m.holds(m.founder, 0, m.founder)
}

func TestASuccessorWithoutItsReadyQuorumDoesNotVote(t *testing.T) {
	m := newTeam(t)
	next, cards := m.candidates(m.founder.Token())
	check(t, m.founder.ReplaceCommittee(t.Context(), cards))
	s := next[0]
	m.until("it votes", func() bool { return s.Status().Height > 0 })
	s.stop()
	check(t, os.Remove(filepath.Join(s.cfg.Dir, "handover-0")))
	s.cfg.Token = m.founder.Token()
	if _, err := replica.Operate(s.cfg); !errors.Is(err, replica.ErrQuarantined) {
		t.Errorf("it starts: %v", err)
	}
}

func TestARestoredEmbeddedCommitteeHaltsOnAMembersFloor(t *testing.T) {
	m, ctx := newTeam(t), t.Context()
	d, backup := m.join(m.invite()), t.TempDir()
	m.stop()
	check(t, os.CopyFS(backup, os.DirFS(m.dir)))
	m.start()
	for range 3 {
		check(t, d.publish(ctx, m.space))
	}
	m.stop()
	m.dir = backup
	m.start()

	if _, err := d.Heads(ctx, m.space); !errors.Is(err, client.ErrForked) || !errors.Is(m.embedded.Err(), replica.ErrQuarantined) {
		t.Fatalf("the member gets %v, and the committee has %v", err, m.embedded.Err())
	}
	m.stop()
	if _, err := replica.OpenEmbedded(m.dir, nil); !errors.Is(err, replica.ErrQuarantined) {
		t.Errorf("it starts again: %v", err)
	}
}

func TestARestoredEmbeddedCommitteeHaltsOnAMemberThatItNeverKnew(t *testing.T) {
	m, backup := newTeam(t), t.TempDir()
	m.stop()
	check(t, os.CopyFS(backup, os.DirFS(m.dir)))
	m.start()
	d := m.join(m.invite())
	m.stop()
	m.dir = backup
	m.start()
	if _, err := d.Heads(t.Context(), m.space); err == nil || !errors.Is(m.embedded.Err(), replica.ErrQuarantined) {
		t.Errorf("the member gets %v, and the committee has %v", err, m.embedded.Err())
	}
}

func TestADeviceEntersNoEpochThatLacksItsFloor(t *testing.T) {
	m, ctx := newTeam(t), t.Context()
	branched, ahead, backup := m.join(m.invite()), m.join(m.invite()), t.TempDir()
	m.stop()
	check(t, os.CopyFS(backup, os.DirFS(m.dir)))
	m.start()
	check(t, branched.publish(ctx, m.space))
	for range 30 {
		check(t, ahead.publish(ctx, m.space))
	}
	m.stop()
	m.dir = backup
	m.start()
	_, cards := m.candidates(m.founder.Token())
	check(t, m.founder.ReplaceCommittee(ctx, cards))

	for _, d := range []*member{branched, ahead} {
		if _, err := d.Heads(ctx, m.space); !errors.Is(err, client.ErrForked) || d.Status().Epoch != 0 {
			t.Errorf("a device enters epoch %d: %v", d.Status().Epoch, err)
		}
	}
}
