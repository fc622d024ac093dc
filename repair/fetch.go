package repair

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/peer"
)

// Fetch gets wants from several peers at once, roughly in order, and hands each
// to got, which may run concurrently. Peers that come first are preferred.
//
// What one peer lacks, refuses or gets wrong is asked of the next. Fetch
// returns, in their order, the wants that got has not taken; the error is
// ctx's or got's, never a peer's.
func (p Protocol) Fetch(ctx context.Context, h host.Host, peers []peer.ID, scope []byte, wants []Digest, got Receiver) (missing []Digest, err error) {
	if len(scope) > MaxScope {
		return wants, nil // No peer could be asked.
	}
	f := &fetch{protocol: &p, host: h, scope: scope, wants: wants, got: got, taken: make([]bool, len(wants))}
	f.ctx, f.cancel = context.WithCancelCause(ctx)
	defer f.cancel(nil)
	for _, id := range peers {
		f.sources = append(f.sources, source{id: id})
	}

	f.mu.Lock()
	f.staff()
	f.mu.Unlock()
	f.lanes.Wait()

	for i, d := range wants {
		if !f.taken[i] {
			missing = append(missing, d)
		}
	}
	if missing == nil {
		return nil, nil
	}
	return missing, context.Cause(f.ctx)
}

// fetch is one call of Fetch. Its sources stand in a ring. A want starts at
// whichever has room first, and moves along the ring until it is met or has
// been all the way round.
type fetch struct {
	protocol *Protocol
	host     host.Host
	scope    []byte
	wants    []Digest
	got      Receiver
	taken    []bool // each is written only by the lane that has the want
	ctx      context.Context
	cancel   context.CancelCauseFunc
	lanes    sync.WaitGroup

	mu      sync.Mutex
	sources []source
	fresh   int // the first want that nobody was asked for
}

type source struct {
	id     peer.ID
	lanes  int
	failed bool
	passed []want // from the source before it
}

type want struct {
	index int
	tried int // how many sources are behind it
}

// staff starts the lanes that there is work for, each with its first request.
func (f *fetch) staff() {
	for lanes := 1; lanes <= lanesPerPeer; lanes++ {
		for at := range f.sources {
			if f.sources[at].lanes >= lanes {
				continue
			}
			if first := f.draw(at); len(first) > 0 {
				f.sources[at].lanes++
				f.lanes.Go(func() { f.runLane(at, first) })
			}
		}
	}
}

// draw takes the wants for one request to a source.
func (f *fetch) draw(at int) []want {
	s := &f.sources[at]
	if s.failed || f.ctx.Err() != nil {
		return nil
	}
	n := min(len(s.passed), maxDigests)
	batch := slices.Clone(s.passed[:n])
	s.passed = s.passed[n:]
	if f.preferred(at) {
		for ; len(batch) < maxDigests && f.fresh < len(f.wants); f.fresh++ {
			batch = append(batch, want{index: f.fresh})
		}
	}
	return batch
}

// preferred reports whether a source is among the first maxSources that work.
func (f *fetch) preferred(at int) bool {
	ahead := 0
	for _, s := range f.sources[:at] {
		if !s.failed {
			ahead++
		}
	}
	return ahead < maxSources
}

// pass moves a want from a source to the next one that works.
func (f *fetch) pass(at int, w want) {
	for w.tried++; w.tried < len(f.sources); w.tried++ {
		at = (at + 1) % len(f.sources)
		if s := &f.sources[at]; !s.failed {
			s.passed = append(s.passed, w)
			return
		}
	}
}

// lane is one stream to a source.
type lane struct {
	call   *call
	asked  []want // and not yet answered
	lacked []want // and not yet passed on
	window window
}

func (f *fetch) runLane(at int, first []want) {
	l := lane{asked: first}
	err := f.transfer(at, &l)

	f.mu.Lock()
	defer f.mu.Unlock()
	s := &f.sources[at]
	s.lanes--
	unmet := l.lacked
	if err != nil {
		unmet = slices.Concat(unmet, l.asked, s.passed)
		s.failed, s.passed = true, nil
	}
	for _, w := range unmet {
		f.pass(at, w)
	}
	f.staff()
}

// transfer keeps a lane's window full until its source has nothing left to do.
func (f *fetch) transfer(at int, l *lane) (err error) {
	to := f.sources[at].id
	if kept := f.protocol.Idle.take(to); kept != nil {
		l.call, l.window = kept.call.attach(f.ctx, f.scope), kept.window
	} else if l.call, err = f.protocol.dial(f.ctx, f.host, to, f.scope); err != nil {
		return err
	}
	// A kept lane's window could take all the work before the others have begun.
	share := max(minWindow, len(f.wants)/(lanesPerPeer*min(len(f.sources), maxSources))+maxDigests)
	for err = f.ask(l, l.asked); err == nil; err = f.receive(l) {
		if err = f.fill(at, l, min(l.window.size(), share)); err != nil {
			break
		}
		if len(l.asked) == 0 {
			f.protocol.Idle.keep(to, l.call, l.window)
			return nil
		}
	}
	l.call.close()
	return err
}

// fill asks for more, until size wants are outstanding or none is left.
func (f *fetch) fill(at int, l *lane, size int) error {
	for len(l.asked)+maxDigests <= size {
		batch := f.next(at, l)
		if len(batch) == 0 {
			break
		}
		l.asked = append(l.asked, batch...)
		if err := f.ask(l, batch); err != nil {
			return err
		}
	}
	return nil
}

// next passes on what a lane's source lacked, and draws the lane's next request.
func (f *fetch) next(at int, l *lane) []want {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(l.lacked) >= maxDigests {
		for _, w := range l.lacked {
			f.pass(at, w)
		}
		l.lacked = l.lacked[:0]
		f.staff()
	}
	return f.draw(at)
}

func (f *fetch) ask(l *lane, batch []want) error {
	digests := make([]Digest, len(batch))
	for i, w := range batch {
		digests[i] = f.wants[w.index]
	}
	return l.call.ask(digests, 0)
}

func (f *fetch) receive(l *lane) error {
	w := l.asked[0]
	data, err := l.call.receive(f.wants[w.index])
	switch {
	case errors.Is(err, ErrNotHeld):
		l.lacked = append(l.lacked, w)
	case err != nil:
		return err
	default:
		if err := f.got(f.wants[w.index], data); err != nil {
			f.cancel(err)
			return err
		}
		f.taken[w.index] = true
	}
	l.asked = l.asked[1:]
	l.window.answered(time.Now())
	return nil
}

// window sizes a lane's pipeline by its recent pace. A long, fast link is kept
// full, and a slow peer holds back no more than it can soon deliver.
type window struct {
	since             time.Time
	previous, current int
}

func (w *window) answered(now time.Time) {
	if now.Sub(w.since) > horizon {
		*w = window{since: now, previous: w.current}
	}
	w.current++
}

func (w *window) size() int {
	return min(minWindow+max(w.previous, w.current), maxWindow)
}
