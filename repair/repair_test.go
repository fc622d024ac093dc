package repair

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/zeebo/blake3"
	"pgregory.net/rapid"

	"github.com/copse-p2p/copse/internal/p2p"
	"github.com/copse-p2p/copse/internal/p2p/p2ptest"
)

// A test object starts with its parent's digest, or with zeros.
var objects = Protocol{
	ID:      "/copse/test/1",
	MaxSize: 1 << 20,
	Open:    func(_ []byte, d Digest, data, _ []byte) ([]byte, bool) { return data, blake3.Sum256(data) == d },
	Parent:  func(_, data []byte) (Digest, bool) { return Digest(data), Digest(data) != Digest{} },
}

type shelf map[Digest][]byte

// newChain returns n objects, and their digests from the oldest on.
func newChain(n int, size func(i int) int) (shelf, []Digest) {
	s, digests := shelf{}, make([]Digest, n)
	var parent Digest
	for i := range digests {
		data := make([]byte, len(parent)+size(i))
		copy(data, parent[:])
		parent = blake3.Sum256(data)
		s[parent], digests[i] = data, parent
	}
	return s, digests
}

func tiny(int) int { return 1 }

func (s shelf) source(_ context.Context, q Query) ([]byte, error) {
	if data, ok := s[q.Digest]; ok {
		return data, nil
	}
	return nil, ErrNotHeld
}

func serve(t testing.TB, to host.Host, source Source) peer.ID {
	h := p2ptest.Host(t, nil)
	t.Cleanup(objects.Serve(h, source).Close)
	p2ptest.Connect(t, to, h)
	return h.ID()
}

func discard(Digest, []byte) error { return nil }

func TestChain(t *testing.T) {
	held, digests := newChain(10, tiny)
	delete(held, digests[3])
	h := p2ptest.Host(t, nil)
	server := serve(t, h, held.source)
	for name, c := range map[string]struct {
		head, ancestors, oldest int
		err                     error
	}{
		"the head alone":  {9, 0, 9, nil},
		"some ancestors":  {9, 4, 5, nil},
		"up to a gap":     {9, 100, 4, ErrNotHeld},
		"up to the first": {2, 1 << 20, 0, nil},
	} {
		var got []Digest
		err := objects.Chain(t.Context(), h, server, nil, digests[c.head], c.ancestors, func(d Digest, _ []byte) error {
			got = slices.Insert(got, 0, d)
			return nil
		})
		if !errors.Is(err, c.err) || !slices.Equal(got, digests[c.oldest:c.head+1]) {
			t.Errorf("%s: %d objects, %v", name, len(got), err)
		}
	}
}

func TestTheNextFetchTakesOverALargeOnesStream(t *testing.T) {
	held, digests := newChain(2, func(i int) int { return i * minKept })
	h := p2ptest.Host(t, nil)
	server := serve(t, h, func(ctx context.Context, q Query) ([]byte, error) {
		if string(q.Scope) == "forbidden" {
			return nil, errors.New("no")
		}
		return held.source(ctx, q)
	})
	keeping := objects
	keeping.Idle = new(Idle)
	defer keeping.Idle.Close()
	// fetch returns the call that is kept afterwards, which it keeps from expiring.
	fetch := func(scope string, want Digest, wantMissing int) (kept *call) {
		t.Helper()
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		if missing, err := keeping.Fetch(ctx, h, []peer.ID{server}, []byte(scope), []Digest{want}, discard); len(missing) != wantMissing || err != nil {
			t.Fatalf("%d are missing under %q: %v", len(missing), scope, err)
		}
		keeping.Idle.remove(func(l *idleLane) bool { l.expiry.Stop(); kept = l.call; return false })
		return kept
	}
	if fetch("a", digests[0], 0) != nil {
		t.Error("a stream that carried little was kept")
	}
	if first := fetch("a", digests[1], 0); first == nil || fetch("b", digests[1], 0) != first {
		t.Error("the stream was not used again")
	}
	if fetch("forbidden", digests[1], 1) != nil {
		t.Error("a refused stream was kept")
	}
}

func TestSourceIsAskedBeforeEachAnswer(t *testing.T) {
	held, digests := newChain(10, tiny)
	h := p2ptest.Host(t, nil)
	var asked atomic.Int32
	server := serve(t, h, func(ctx context.Context, q Query) ([]byte, error) {
		if q.From != h.ID() || string(q.Scope) != "scope" || asked.Add(1) > 3 {
			return nil, errors.New("no")
		}
		return held.source(ctx, q)
	})
	got := 0
	err := objects.Chain(t.Context(), h, server, []byte("scope"), digests[9], 9, func(Digest, []byte) error { got++; return nil })
	if got != 3 || !errors.Is(err, ErrRefused) {
		t.Fatalf("got %d objects and %v, want 3 and a refusal", got, err)
	}
}

// Whatever the other peers do, Fetch delivers exactly once what any sound peer
// holds, and lists the rest.
func TestFetchFindsWhateverASoundPeerHolds(t *testing.T) {
	held, digests := newChain(300, func(i int) int { return i * i * i % (2 * coalesce) })
	type behaviour struct {
		every int    // it holds every so many objects
		fault string // which strikes at the object faultAt
	}
	const faultAt = 60
	var behaviours sync.Map
	h := p2ptest.Host(t, nil)
	var servers []peer.ID
	for i := range maxSources + 2 {
		servers = append(servers, serve(t, h, func(ctx context.Context, q Query) ([]byte, error) {
			stored, _ := behaviours.Load(i)
			b, at := stored.(behaviour), slices.Index(digests, q.Digest)
			switch {
			case at >= faultAt && b.fault == "refuse":
				return nil, errors.New("no")
			case at >= faultAt && b.fault == "lie":
				return []byte("something else"), nil
			case at >= faultAt && b.fault == "oversize":
				return make([]byte, objects.MaxSize+1), nil
			case at%b.every != 0:
				return nil, ErrNotHeld
			}
			return held.source(ctx, q)
		}))
	}
	rapid.Check(t, func(rt *rapid.T) {
		peers := servers[:rapid.IntRange(0, len(servers)).Draw(rt, "peers")]
		wants := digests[:rapid.IntRange(0, len(digests)).Draw(rt, "wants")]
		var sound []int
		for i := range peers {
			b := behaviour{rapid.IntRange(1, 7).Draw(rt, "every"), rapid.SampledFrom([]string{"", "", "refuse", "lie", "oversize"}).Draw(rt, "fault")}
			behaviours.Store(i, b)
			if b.fault == "" {
				sound = append(sound, b.every)
			}
		}
		counts := make([]atomic.Int32, len(wants))
		missing, err := objects.Fetch(t.Context(), h, peers, nil, wants, func(d Digest, data []byte) error {
			counts[slices.Index(wants, d)].Add(1)
			if !slices.Equal(data, held[d]) {
				return errors.New("wrong bytes")
			}
			return nil
		})
		if err != nil {
			rt.Fatal(err)
		}
		for i, d := range wants {
			n, listed := counts[i].Load(), slices.Contains(missing, d)
			available := slices.ContainsFunc(sound, func(every int) bool { return i%every == 0 })
			if n > 1 || listed != (n == 0) || available && listed {
				rt.Fatalf("object %d: delivered %d times, listed as missing: %t, available: %t", i, n, listed, available)
			}
		}
	})
}

func TestFetchStopsAtTheReceiversError(t *testing.T) {
	held, digests := newChain(500, tiny)
	h := p2ptest.Host(t, nil)
	full := errors.New("disk full")
	missing, err := objects.Fetch(t.Context(), h, []peer.ID{serve(t, h, held.source)}, nil, digests, func(Digest, []byte) error { return full })
	if !errors.Is(err, full) || len(missing) != len(digests) {
		t.Fatalf("%d missing, %v", len(missing), err)
	}
}

func TestCancellingEndsAFetchFromASilentPeer(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	h := p2ptest.Host(t, nil)
	silent := serve(t, h, func(serving context.Context, _ Query) ([]byte, error) {
		cancel()
		<-serving.Done()
		return nil, serving.Err()
	})
	if _, err := objects.Fetch(ctx, h, []peer.ID{silent}, nil, []Digest{{1}}, discard); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
}

func TestMalformedRequestsGetNoAnswer(t *testing.T) {
	h := p2ptest.Host(t, nil)
	server := serve(t, h, func(context.Context, Query) ([]byte, error) { return []byte("answer"), nil })
	one := request{digests: make([]Digest, 1)}.encode()
	for name, frame := range map[string][]byte{
		"empty":              nil,
		"short scope":        {0, 0, 9, 1},
		"half a digest":      one[:len(one)-1],
		"too many digests":   request{digests: make([]Digest, maxDigests+1)}.encode(),
		"too many ancestors": append(binary.BigEndian.AppendUint16(nil, MaxAncestors+1), one[2:]...),
		"many chains":        request{ancestors: 1, digests: make([]Digest, 2)}.encode(),
	} {
		stream, err := h.NewStream(t.Context(), server, objects.ID)
		if err != nil {
			t.Fatal(err)
		}
		_ = p2p.WriteFrame(stream, frame)
		_ = stream.CloseWrite()
		if got, err := io.ReadAll(stream); err == nil || len(got) > 0 {
			t.Errorf("%s: read %q, %v", name, got, err)
		}
	}
}

func BenchmarkFetch(b *testing.B) {
	for _, c := range []struct{ n, size int }{{256, 1<<20 - 32}, {20000, 10000}, {1, 100}} {
		b.Run(fmt.Sprintf("%dx%dB", c.n, c.size), func(b *testing.B) {
			held, digests := newChain(c.n, func(int) int { return c.size })
			h := p2ptest.Host(b, nil)
			peers := []peer.ID{serve(b, h, held.source)}
			b.SetBytes(int64(c.n * c.size))
			b.ReportAllocs()
			for b.Loop() {
				if missing, err := objects.Fetch(b.Context(), h, peers, nil, digests, discard); err != nil || missing != nil {
					b.Fatal(len(missing), err)
				}
			}
		})
	}
}

func TestAThrottleSharesItsRateAmongStreams(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var throttle Throttle
		move := func() time.Duration {
			start := time.Now()
			var streams sync.WaitGroup
			for range 4 {
				streams.Go(func() { _ = throttle.pace(t.Context(), make([]byte, 1<<20), func([]byte) error { return nil }) })
			}
			streams.Wait()
			return time.Since(start).Round(time.Second)
		}
		for _, c := range []struct {
			limit int64
			want  time.Duration
		}{{1 << 20, 4 * time.Second}, {1, 4 << 20 / MinThrottle * time.Second}, {0, 0}} {
			throttle.Set(c.limit)
			if got := move(); got != c.want {
				t.Errorf("4 MiB at %d bytes a second took %v, want %v", c.limit, got, c.want)
			}
		}
	})
}

type pipeStream struct {
	network.Stream
	pipe net.Conn
}

func (s pipeStream) SetReadDeadline(t time.Time) error { return s.pipe.SetReadDeadline(t) }

func TestAnAnswerMayBeSlowAndMayNotStall(t *testing.T) {
	const sharing = 40
	for pause, arrives := range map[time.Duration]bool{sharing * time.Second * throttlePiece / MinThrottle: true, 2 * patience: false} {
		synctest.Test(t, func(t *testing.T) {
			near, far := net.Pipe()
			var sender sync.WaitGroup
			sender.Go(func() {
				for err := error(nil); err == nil; time.Sleep(pause) {
					_, err = far.Write(make([]byte, throttlePiece))
				}
			})
			c := call{stream: pipeStream{pipe: near}, in: bufio.NewReader(near)}
			if err := c.read(make([]byte, objects.MaxSize)); (err == nil) != arrives {
				t.Errorf("a piece every %v gave %v", pause, err)
			}
			near.Close()
			sender.Wait()
		})
	}
}
