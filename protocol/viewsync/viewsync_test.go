package viewsync

import (
	"math"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/copse-p2p/copse/protocol/wire"
)

func TestTimeout(t *testing.T) {
	for view, ms := range map[wire.View]int64{0: 0, 1: 1000, 2: 1250, 3: 1250, 2047: 3500, 2048: 3750, math.MaxUint64: 16750} {
		if got := Timeout(view); got.Milliseconds() != ms {
			t.Errorf("F(%d) = %v, want %d ms", view, got, ms)
		}
	}
}

func TestOnePeerMovesNobody(t *testing.T) {
	s := New(0, 5, 5)
	s.Receive(1, math.MaxUint64)
	if s.View() != 5 || s.Wish() != 5 || s.Behind() {
		t.Fatalf("one wish led to view %d and wish %d", s.View(), s.Wish())
	}
	s.Advance()
	if s.View() != 5 || s.Wish() != 6 || s.Behind() {
		t.Fatalf("two wishes led to view %d and wish %d", s.View(), s.Wish())
	}
	s.Receive(2, 9)
	if s.View() != 9 || s.Wish() != 9 {
		t.Fatalf("a second peer's wish led to view %d and wish %d, want 9", s.View(), s.Wish())
	}
}

func TestLastViewHasNoSuccessor(t *testing.T) {
	s := New(0, math.MaxUint64, 0)
	if s.Advance(); s.Wish() != math.MaxUint64 {
		t.Errorf("the wish wrapped to %d", s.Wish())
	}
}

// Whatever a liar tells each of them, correct replicas skip no view that none of them has been in,
// and meet in one view once their own wishes get through.
func TestCorrectReplicasMeet(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		correct := []*Synchroniser{New(0, 0, 0), New(1, 0, 0), New(2, 0, 0)}
		var highest wire.View
		for range rapid.IntRange(0, 100).Draw(t, "steps") {
			s := rapid.SampledFrom(correct).Draw(t, "replica")
			before := s.View()
			switch from := rapid.IntRange(0, 4).Draw(t, "event"); from {
			case 3:
				s.Receive(3, wire.View(rapid.Uint64Range(0, 40).Draw(t, "lie")))
			case 4:
				s.Advance()
			default:
				s.Receive(from, correct[from].Wish())
			}
			if s.View() < before || s.View() > highest+1 {
				t.Fatalf("from view %d to %d, when the highest was %d", before, s.View(), highest)
			}
			highest = max(highest, s.View())
		}
		for range 3 {
			for _, s := range correct {
				for from, other := range correct {
					s.Receive(from, other.Wish())
				}
			}
		}
		if correct[0].View() != correct[1].View() || correct[1].View() != correct[2].View() {
			t.Fatalf("views %d, %d and %d", correct[0].View(), correct[1].View(), correct[2].View())
		}
	})
}

func TestDeadline(t *testing.T) {
	const now, view = time.Hour, 1_000_000
	full := now + Timeout(view)
	for name, c := range map[string]struct {
		change func(*Situation)
		want   time.Duration
	}{
		"a healthy leader":                  {func(*Situation) {}, full},
		"no work":                           {func(s *Situation) { s.Work = false }, Never},
		"a decided view":                    {func(s *Situation) { s.Committed = view }, now},
		"an unreachable leader":             {func(s *Situation) { s.LeaderUnreachable = true }, now},
		"a silent leader":                   {func(s *Situation) { s.LeaderLedLately = false }, now + maxGrace},
		"a leader that is back":             {func(s *Situation) { s.LeaderLedLately, s.Proposed = false, true }, full},
		"four views past the commit":        {func(s *Situation) { s.LeaderUnreachable, s.Committed = true, view-4 }, now},
		"five views past the commit":        {func(s *Situation) { s.LeaderUnreachable, s.Committed = true, view-5 }, full},
		"a request that has waited three":   {func(s *Situation) { s.LeaderUnreachable, s.Oldest = true, view-3 }, now},
		"a request that has waited a round": {func(s *Situation) { s.LeaderUnreachable, s.LeaderLedLately, s.Oldest = true, false, view-4 }, full},
	} {
		s := Situation{View: view, Committed: view - 1, Work: true, Oldest: view, LeaderLedLately: true}
		c.change(&s)
		if got := new(Pacer).Deadline(now, s); got != c.want {
			t.Errorf("%s: %v, want %v", name, got, c.want)
		}
	}
}

func TestTimerStartsWithTheWorkAndGraceFollowsTheLastView(t *testing.T) {
	var p Pacer
	s := Situation{View: 8, Committed: 7, Oldest: 8, LeaderLedLately: true}
	p.Deadline(0, s)
	s.Work = true
	p.Deadline(time.Minute, s)
	if got := p.Deadline(time.Minute+time.Millisecond, s); got != time.Minute+Timeout(8) {
		t.Errorf("the deadline is %v", got)
	}
	const decidedAt = time.Minute + 30*time.Millisecond
	s = Situation{View: 9, Committed: 8, Oldest: 9, Work: true}
	if got := p.Deadline(decidedAt, s); got != decidedAt+60*time.Millisecond {
		t.Errorf("the grace is %v", got-decidedAt)
	}
}
