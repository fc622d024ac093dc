package p2p

import (
	"context"
	"io"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/p2p/muxer/yamux"
)

// A muxedConn is as much of a connection as a probe uses, on a real muxer.
type muxedConn struct {
	network.Conn
	muxed network.MuxedConn
}

func (c muxedConn) As(target any) bool { return c.muxed.As(target) }
func (c muxedConn) Close() error       { return c.muxed.Close() }

func (c muxedConn) NewStream(ctx context.Context) (network.Stream, error) {
	s, err := c.muxed.OpenStream(ctx)
	return muxedStream{MuxedStream: s}, err
}

type muxedStream struct {
	network.MuxedStream
	rest
}

type rest struct{ network.Stream }

func TestAProbeClosesOnlyAConnectionOnWhichNothingArrives(t *testing.T) {
	for name, c := range map[string]struct {
		peer func(net.Conn)
		dead bool
	}{
		"silent": {func(net.Conn) {}, true},
		"busy, so that the answer is late": {func(conn net.Conn) {
			<-time.After(probeTimeout / 2)
			_, _ = conn.Write([]byte{0})
		}, false},
	} {
		synctest.Test(t, func(t *testing.T) {
			near, far := net.Pipe()
			defer far.Close()
			go func() { _, _ = io.Copy(io.Discard, far) }()
			go c.peer(far)
			muxed, err := countingMuxer{yamux.DefaultTransport}.NewConn(near, false, nil)
			if err != nil {
				t.Fatal(err)
			}
			defer muxed.Close()
			h := &Host{life: t.Context()}
			if closed := h.probe(muxedConn{muxed: muxed}); closed != c.dead || muxed.IsClosed() != c.dead {
				t.Errorf("%s: closed is %v", name, closed)
			}
		})
	}
}
