//go:build stock

package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/libp2p/go-libp2p"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	tls "github.com/libp2p/go-libp2p/p2p/security/tls"
	quic "github.com/libp2p/go-libp2p/p2p/transport/quic"
	"github.com/libp2p/go-libp2p/p2p/transport/quicreuse"
	"github.com/libp2p/go-libp2p/p2p/transport/tcp"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/copse-p2p/copse/internal/p2p"
	"github.com/copse-p2p/copse/internal/rig"
	"github.com/copse-p2p/copse/protocol/wire"
)

// The flood's size. It reaches nothing but the test's own replica.
const (
	floodAddresses = 12
	floodKeys      = 16 // an address, each with a connection
	floodStreams   = 24 // a key
	floodCalls     = 24 // a stream
	floodSockets   = 80 // an address, that never finish a handshake
)

// One replica is dead, so every decision and every reading of the time needs the one that is flooded.
func TestRootAFloodOfStrangersLeavesMembersServed(t *testing.T) {
	n := newInternet(t)
	ana, ben, cleo := n.public("ana"), n.public("ben"), n.public("cleo")
	replicas := n.committee(ana, func(*device) []string {
		return []string{"--listen", "/ip4/0.0.0.0/tcp/4100,/ip4/0.0.0.0/udp/4100/quic-v1"}
	})
	ana.write(files{"a": "1"})
	ana.share()
	ben.join(ana.invite())
	ben.sync()
	invitation := ana.invite()
	ticket, err := wire.ParseText[wire.Ticket](invitation)
	check(t, err)
	token, err := wire.ParseText[wire.Token](ana.must("network", "token"))
	check(t, err)
	key := ticket.Ingresses[0].Key
	victim := replicas[slices.IndexFunc(replicas, func(r *device) bool { return r.replicaStatus().Key == key.String() })]
	slices.DeleteFunc(replicas, func(r *device) bool { return r == victim })[0].kill()

	f := &flood{t: t, victim: victim.Host.IP, id: p2p.PeerID(key), answers: map[string]int{}}
	f.frames = [][]byte{garbage(2000), request(t, token, wire.GenerateSigner().Key()), request(t, token, token.Governance.Admin)}
	var origins []*rig.Host
	for range floodAddresses {
		origins = append(origins, n.must(n.Host()))
	}
	defer f.close()

	var calling sync.WaitGroup
	for _, origin := range origins {
		calling.Go(func() {
			for i := range floodKeys {
				if h := f.stranger(origin, i%2 == 0); h != nil {
					for s := range floodStreams {
						calling.Go(func() { f.misuse(h, s) })
					}
				}
			}
		})
	}
	// A newcomer is a stranger too, and may be told for a while that the replica is busy.
	eventually(t, func() error { return cleo.try("join", invitation, cleo.dir, "--no-run").Wait() })
	cleo.start()
	cleo.sync()
	for i := range 3 {
		ana.tells(fmt.Sprint("among the strangers' calls ", i), ben, cleo)
	}
	calling.Wait()

	for _, origin := range origins {
		calling.Go(func() { f.loiter(origin) })
	}
	calling.Wait()
	ben.kill()
	ben.start()
	ben.tells("with every stranger's place for a handshake taken", ana, cleo)

	peak, err := victim.daemon.PeakRSS()
	check(t, err)
	t.Logf("the replica's memory peaked at %d MiB; %d strangers connected, and were answered %v; %d sockets were turned away",
		peak>>20, len(f.hosts), f.answers, f.turnedAway.Load())
	if peak > 512<<20 {
		t.Error("that is over 512 MiB")
	}
	for _, code := range []wire.Code{wire.CodeMalformed, wire.CodeStranger} {
		if f.answers[code.String()] == 0 {
			t.Errorf("no stranger was told %q", code)
		}
	}
	if f.answers[served] > 0 {
		t.Error("a stranger was served")
	}
	if f.turnedAway.Load() == 0 {
		t.Error("every socket was let in")
	}
	eventually(t, func() error {
		if connected := f.connected(); connected > 64 {
			return fmt.Errorf("%d strangers are still connected", connected)
		}
		return nil
	})
}

const served = "served"

type flood struct {
	t      *testing.T
	victim netip.Addr
	id     peer.ID
	frames [][]byte

	turnedAway atomic.Int64

	mu      sync.Mutex
	hosts   []host.Host
	sockets []net.Conn
	answers map[string]int
}

func garbage(size int) []byte {
	b := make([]byte, size)
	_, _ = rand.Read(b)
	return b
}

// request returns a well-formed call in a key's name, whose signature is not that key's.
func request(t *testing.T, token wire.Token, requester wire.Key) []byte {
	intent := wire.Intent{Network: token.Descriptor.Network, Requester: requester, Operation: wire.MustEncode(wire.StreamStatus{})}
	now := wire.Millis(time.Now().UnixMilli())
	challenge := wire.Challenge{Scope: token.Descriptor.Committee().Scope, Intent: wire.ID(intent), Recipient: requester, CreatedAt: now, ExpiresAt: now + 5000}
	ordered := wire.MustEncode(wire.OrderedRequest{Intent: wire.MustEncode(intent), Challenge: wire.MustEncode(challenge), ExpiresAt: challenge.ExpiresAt})
	signed := wire.MustEncode(wire.Envelope{Payload: ordered, Signatures: []wire.Pair{{Key: requester, Signature: wire.GenerateSigner().Pair(ordered).Signature}}})
	_, err := wire.ParseRequest(signed)
	check(t, err)
	return wire.MustEncode(wire.SubmitCall{Network: intent.Network, Request: signed})
}

type dialer func(ctx context.Context, network, address string) (net.Conn, error)

func (d dialer) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	return d(ctx, network, address)
}

// stranger connects from origin with a new key and no limits of its own, or returns nil.
func (f *flood) stranger(origin *rig.Host, overTCP bool) host.Host {
	options := []libp2p.Option{libp2p.NoListenAddrs, libp2p.DisableMetrics(), libp2p.ResourceManager(&network.NullResourceManager{}), libp2p.Security(tls.ID, tls.New)}
	address := "/ip4/%v/tcp/4100"
	if overTCP {
		options = append(options, libp2p.Transport(tcp.NewTCPTransport, tcp.WithDialerForAddr(func(ma.Multiaddr) (tcp.ContextDialer, error) {
			return dialer(origin.Dial), nil
		})))
	} else {
		address = "/ip4/%v/udp/4100/quic-v1"
		options = append(options, libp2p.Transport(quic.NewTransport), libp2p.QUICReuse(quicreuse.NewConnManager,
			quicreuse.OverrideListenUDP(func(network string, local *net.UDPAddr) (socket net.PacketConn, err error) {
				err = origin.Do(func() error { socket, err = net.ListenUDP(network, local); return err })
				return socket, err
			})))
	}
	h, err := libp2p.New(options...)
	if err != nil {
		f.t.Error(err)
		return nil
	}
	if h.Connect(f.t.Context(), peer.AddrInfo{ID: f.id, Addrs: []ma.Multiaddr{ma.StringCast(fmt.Sprintf(address, f.victim))}}) != nil {
		_ = h.Close()
		return nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.hosts = append(f.hosts, h)
	return h
}

// misuse opens one stream, and does with it the wrong thing that its number picks. It leaves it open.
func (f *flood) misuse(h host.Host, number int) {
	ctx := network.WithNoDial(f.t.Context(), "it has been evicted")
	if number%6 == 0 { // It never names a protocol.
		if s, err := h.Network().NewStream(ctx, f.id); err == nil {
			_, _ = s.Write([]byte{19})
		}
		return
	}
	s, err := h.NewStream(ctx, f.id, wire.RequestProtocol)
	if err != nil {
		return
	}
	_ = s.SetDeadline(time.Now().Add(5 * time.Second))
	switch number % 6 {
	case 1: // The largest call, but for its end.
		_, _ = s.Write(append([]byte{0, 0, 0x80, 0}, garbage(0x7fff)...))
	case 2: // A call of 4 GiB.
		_, _ = s.Write(append([]byte{0xff, 0xff, 0xff, 0xff}, garbage(64<<10)...))
	case 3: // Calls that fill the stream's window, whose answers it does not read.
		var frame bytes.Buffer
		_ = p2p.WriteFrame(&frame, f.frames[0])
		_, _ = s.Write(bytes.Repeat(frame.Bytes(), 150))
	default:
		for i := 0; i < floodCalls && p2p.WriteFrame(s, f.frames[i%len(f.frames)]) == nil; i++ {
			frame, err := p2p.ReadFrame(s, wire.MaxRecordBytes)
			if err != nil {
				return
			}
			outcome := served
			if rejection, err := wire.Decode[wire.Rejection](frame); err == nil {
				outcome = rejection.Code.String()
			}
			f.mu.Lock()
			f.answers[outcome]++
			f.mu.Unlock()
		}
	}
}

// loiter sends garbage by TCP and UDP, and then holds sockets on which it says nothing.
func (f *flood) loiter(origin *rig.Host) {
	address := netip.AddrPortFrom(f.victim, 4100).String()
	for i := range floodSockets {
		if conn, err := origin.Dial(f.t.Context(), []string{"udp", "udp", "udp", "tcp"}[i%4], address); err == nil {
			_, _ = conn.Write(garbage(1200))
			_ = conn.Close()
		}
	}
	for range floodSockets {
		conn, err := origin.Dial(f.t.Context(), "tcp", address)
		if errors.Is(err, syscall.ECONNRESET) { // before this goroutine saw that it had connected
			f.turnedAway.Add(1)
			continue
		}
		if err != nil {
			f.t.Error(err)
			return
		}
		f.mu.Lock()
		f.sockets = append(f.sockets, conn)
		f.mu.Unlock()
		// One that is let in is greeted.
		if _, err := io.ReadFull(conn, make([]byte, 1)); err != nil {
			f.turnedAway.Add(1)
		}
	}
}

func (f *flood) connected() (n int) {
	for _, h := range f.hosts {
		n += len(h.Network().Peers())
	}
	return n
}

func (f *flood) close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, h := range f.hosts {
		_ = h.Close()
	}
	for _, conn := range f.sockets {
		_ = conn.Close()
	}
}
