package replica

import (
	"bufio"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"
	"golang.org/x/time/rate"

	"github.com/copse-p2p/copse/internal/p2p"
	"github.com/copse-p2p/copse/node/store"
	"github.com/copse-p2p/copse/protocol/hotstuff"
	"github.com/copse-p2p/copse/protocol/wire"
	"github.com/copse-p2p/copse/repair"
)

// Each replica keeps one stream of each protocol open to each other, and only writes to it.
const (
	voteStream = iota // votes, and result and checkpoint shares
	qcStream          // proposals and QCs
	viewStream        // WISH and NewView, and what prompts others: forwarded requests and reminders
)

var streamProtocols = [...]protocol.ID{voteStream: "/copse/vote/1", qcStream: "/copse/qc/1", viewStream: "/copse/view/1"}

func streamFor(r wire.Record) int {
	switch r := r.(type) {
	case wire.Proposal, wire.QC:
		return qcStream
	case wire.Envelope:
		if kind, _ := wire.KindOf(r.Payload); kind != (wire.Wish{}).Kind() {
			return voteStream
		}
	}
	return viewStream
}

// The driver verifies what it fetches, since that takes the QC or checkpoint that led to it.
var repairProtocol = repair.Protocol{
	ID:      "/copse/repair/1",
	MaxSize: wire.MaxRecordBytes,
	Open:    func(_ []byte, _ repair.Digest, answer, _ []byte) ([]byte, bool) { return answer, true },
	Parent: func(_, object []byte) (repair.Digest, bool) {
		block, err := wire.Decode[wire.Block](object)
		if err != nil {
			return repair.Digest{}, false
		}
		return *block.Node.Parent, true
	},
}

// links is a driver's transport on libp2p. Every peer has its own queue and goroutines, so a slow
// or silent one delays nobody else.
type links struct {
	replica *Replica
	host    host.Host
	peers   [wire.Voters]*link // nil for the replica itself
	cards   voterCards
	server  *repair.Server
	work    workers
}

type link struct {
	voter     int
	id        peer.ID
	up        atomic.Bool
	queue     chan frame
	unsent    atomic.Int64
	unhandled chan struct{} // holds one for each of its messages that the driver has yet to see
	redial    chan struct{}
	served    *rate.Limiter
	inbound   [len(streamProtocols)]atomic.Pointer[network.Stream]
}

type frame struct {
	stream  int
	payload []byte
}

// workers lets Close wait for goroutines, including the stream handlers that libp2p starts.
type workers struct {
	mu     sync.Mutex
	closed bool
	sync.WaitGroup
}

// serve runs a stream's handler, and resets the stream when that returns or ctx ends.
func (w *workers) serve(ctx context.Context, s network.Stream, handle func()) {
	defer s.Reset()
	w.mu.Lock()
	if w.closed {
		w.mu.Unlock()
		return
	}
	w.Add(1)
	w.mu.Unlock()
	defer w.Done()
	defer context.AfterFunc(ctx, func() { _ = s.Reset() })()
	handle()
}

func (w *workers) close() {
	w.mu.Lock()
	w.closed = true
	w.mu.Unlock()
	w.Wait()
}

func (l *links) start(cfg Config) {
	d := l.replica.driver
	l.cards.cards = slices.Clone(cfg.Token.Ingresses)
	for voter := range d.others {
		key := d.Committee.Voters[voter]
		p := &link{
			voter: voter, id: p2p.PeerID(key), queue: make(chan frame, linkQueue),
			unhandled: make(chan struct{}, maxUnhandled), redial: make(chan struct{}, 1),
			served: rate.NewLimiter(servedBytesPerSecond, maxUnsent),
		}
		l.host.ConnManager().Protect(p.id, p2p.Voter)
		l.peers[voter] = p
	}
	if !cfg.embedded {
		l.followMoves(store.Dir(cfg.Dir))
	}
	for i, id := range streamProtocols {
		l.host.SetStreamHandler(id, func(s network.Stream) { l.work.serve(l.replica.ctx, s, func() { l.read(i, s) }) })
	}
	forVoters := repairProtocol
	forVoters.Admit = func(id peer.ID) bool { return l.linkTo(id) != nil }
	l.server = forVoters.Serve(l.host, l.serveRepair)
	for voter := range d.others {
		l.work.Go(func() { l.maintain(l.peers[voter]) })
	}
}

// close follows the end of the replica's context.
func (l *links) close() {
	for _, id := range streamProtocols {
		l.host.RemoveStreamHandler(id)
	}
	l.server.Close()
	l.work.close()
}

// linkTo returns nil for anyone but another voter.
func (l *links) linkTo(id peer.ID) *link {
	for _, p := range l.peers {
		if p != nil && p.id == id {
			return p
		}
	}
	return nil
}

func (l *links) send(to int, r wire.Record) {
	f := frame{streamFor(r), wire.MustEncode(r)}
	for _, p := range l.peers {
		if p == nil || to != hotstuff.Everyone && to != p.voter || !p.up.Load() || p.unsent.Load() > maxUnsent {
			continue
		}
		select {
		case p.queue <- f:
			p.unsent.Add(int64(len(f.payload)))
		default:
		}
	}
}

// maintain keeps the streams to a peer open, and tells the driver when they are.
func (l *links) maintain(p *link) {
	r := l.replica
	for pause, told := minRedial, false; r.ctx.Err() == nil; pause = min(2*pause, maxRedial) {
		began := time.Now()
		wasUp, err := l.connect(p)
		if wasUp || !told {
			r.driver.log.Debug("a replica is unreachable", "peer", r.driver.Committee.Voters[p.voter], "cause", err)
			r.post(r.ctx, func() { r.driver.disconnected(p.voter) })
			told = true
		}
		if wasUp && time.Since(began) > maxRedial {
			pause = minRedial
		}
		select {
		case <-time.After(pause):
		case <-p.redial:
		case <-r.ctx.Done():
		}
	}
}

// connect opens the streams to a peer, and writes to them until one fails.
func (l *links) connect(p *link) (wasUp bool, err error) {
	r := l.replica
	var watchers sync.WaitGroup
	defer watchers.Wait()
	ctx, fail := context.WithCancelCause(r.ctx)
	defer fail(nil)
	dialling, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	if err := p2p.Connect(dialling, l.host, peer.AddrInfo{ID: p.id, Addrs: l.cards.of(p.id)}); err != nil {
		return false, err
	}
	var streams [len(streamProtocols)]network.Stream
	for i, id := range streamProtocols {
		s, err := l.host.NewStream(dialling, p.id, id)
		if err != nil {
			return false, err
		}
		streams[i] = s
		context.AfterFunc(ctx, func() { _ = s.Reset() })
		watchers.Go(func() {
			_, err := s.Read(make([]byte, 1)) // the peer never writes, so this ends when the stream does
			fail(err)
		})
	}

	p.up.Store(true)
	defer p.up.Store(false)
	r.post(ctx, func() { r.driver.connected(p.voter) })
	for {
		select {
		case f := <-p.queue:
			p.unsent.Add(-int64(len(f.payload)))
			_ = streams[f.stream].SetWriteDeadline(time.Now().Add(writeTimeout))
			if err := p2p.WriteFrame(streams[f.stream], f.payload); err != nil {
				return true, err
			}
		case <-ctx.Done():
			return true, context.Cause(ctx)
		}
	}
}

func (l *links) read(stream int, s network.Stream) {
	r, p := l.replica, l.linkTo(s.Conn().RemotePeer())
	if p == nil {
		return
	}
	if older := p.inbound[stream].Swap(&s); older != nil {
		_ = (*older).Reset() // or a faulty peer could hold a buffer for each of hundreds
	}
	select {
	case p.redial <- struct{}{}: // it is back, so there is no reason to wait
	default:
	}
	for in := bufio.NewReaderSize(s, 2048); ; {
		payload, err := p2p.ReadFrame(in, wire.MaxRecordBytes)
		if err != nil {
			return
		}
		record, err := wire.DecodeAny(payload)
		if err != nil {
			r.driver.log.Debug("a replica sent a malformed record", "peer", r.driver.Committee.Voters[p.voter], "cause", err)
			return
		}
		select {
		case p.unhandled <- struct{}{}:
		case <-r.ctx.Done():
			return
		}
		r.post(r.ctx, func() {
			r.driver.receive(p.voter, record)
			<-p.unhandled
		})
	}
}

func (l *links) fetch(f fetch) {
	r := l.replica
	l.work.Go(func() {
		ctx, cancel := context.WithTimeout(r.ctx, fetchTimeout)
		defer cancel()
		var objects [][]byte
		if p := l.peers[f.peer]; p.up.Load() {
			// What came before a failure is as good as what came before the end.
			_ = repairProtocol.Chain(ctx, l.host, p.id, f.scope, f.digest, f.ancestors, func(_ repair.Digest, object []byte) error {
				objects = append(objects, append([]byte(nil), object...))
				return nil
			})
		}
		r.post(r.ctx, func() { r.driver.fetched(f, objects) })
	})
}

func (l *links) serveRepair(ctx context.Context, q repair.Query) ([]byte, error) {
	p := l.linkTo(q.From)
	if err := p.served.WaitN(ctx, minServedBytes); err != nil {
		return nil, err
	}
	record, _ := ask(ctx, l.replica, func(d *driver) wire.Record { return d.serve(p.voter, q.Digest, q.Scope) })
	if record == nil {
		return nil, repair.ErrNotHeld
	}
	object, err := wire.Encode(record)
	if err != nil {
		return nil, err
	}
	return object, p.served.WaitN(ctx, max(0, len(object)-minServedBytes))
}
