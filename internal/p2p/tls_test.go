package p2p

import (
	"context"
	"errors"
	"net"
	"testing"
	"testing/synctest"

	"github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/sec"
	libp2ptls "github.com/libp2p/go-libp2p/p2p/security/tls"
)

// dialFromThePast has a device whose clock reads the year 2000 dial one whose clock is right.
func dialFromThePast(t *testing.T, transport func(crypto.PrivKey) (sec.SecureTransport, error), expectListener bool) (err error) {
	var ids [2]peer.ID
	var keys [2]crypto.PrivKey
	for i := range keys {
		keys[i], _, _ = crypto.GenerateEd25519Key(nil)
		ids[i], _ = peer.IDFromPrivateKey(keys[i])
	}
	listener, _ := transport(keys[0])
	socket, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer socket.Close()
	out, dialErr := net.Dial("tcp", socket.Addr().String())
	if dialErr != nil {
		t.Fatal(dialErr)
	}
	defer out.Close()
	accepted := make(chan error)
	go func() {
		in, err := socket.Accept()
		if err == nil {
			defer in.Close()
			var c sec.SecureConn
			if c, err = listener.SecureInbound(t.Context(), in, ""); err == nil && c.RemotePeer() != ids[1] {
				err = errors.New("the listener takes the dialler for another")
			}
		}
		accepted <- err
	}()
	synctest.Test(t, func(*testing.T) {
		want := ids[0]
		if !expectListener {
			want = ids[1]
		}
		dialler, _ := transport(keys[1])
		_, err = dialler.SecureOutbound(context.Background(), out, want)
	})
	return errors.Join(err, <-accepted)
}

func TestDevicesConnectWhateverTheirClocksSay(t *testing.T) {
	ours := func(key crypto.PrivKey) (sec.SecureTransport, error) { return newTLS(key) }
	if err := dialFromThePast(t, ours, true); err != nil {
		t.Error(err)
	}
	if _, mismatch := errors.AsType[sec.ErrPeerIDMismatch](dialFromThePast(t, ours, false)); !mismatch {
		t.Error("a listener passes for another peer")
	}
	stock := func(key crypto.PrivKey) (sec.SecureTransport, error) { return libp2ptls.New(libp2ptls.ID, key, nil) }
	if dialFromThePast(t, stock, true) == nil {
		t.Error("libp2p's own transport no longer minds the clock, so tlsTransport can go")
	}
}
