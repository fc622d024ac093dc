package p2p

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"math/big"
	"net"
	"time"

	"github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"
	"github.com/libp2p/go-libp2p/core/sec"
	"github.com/libp2p/go-libp2p/p2p/muxer/yamux"
	libp2ptls "github.com/libp2p/go-libp2p/p2p/security/tls"
)

// timeless makes a host's certificate valid at any date. libp2p's own is valid from an hour before
// the host starts, so two devices whose clocks differ by more could not connect. The dates protect
// nothing: the certificate is self-signed, and it is the host's key that vouches for it.
func timeless() libp2ptls.IdentityOption {
	return libp2ptls.WithCertTemplate(&x509.Certificate{
		SerialNumber: big.NewInt(1),
		Subject:      pkix.Name{SerialNumber: "1"},
		NotBefore:    time.Date(1950, 1, 1, 0, 0, 0, 0, time.UTC),
		NotAfter:     time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC),
	})
}

// tlsTransport is libp2p's TLS on TCP, whose own constructor takes no certificate. libp2p still
// makes the certificate and checks the peer's.
type tlsTransport struct {
	self     peer.ID
	identity *libp2ptls.Identity
}

func newTLS(key crypto.PrivKey) (*tlsTransport, error) {
	self, idErr := peer.IDFromPrivateKey(key)
	identity, err := libp2ptls.NewIdentity(key, timeless())
	return &tlsTransport{self, identity}, errors.Join(idErr, err)
}

func (*tlsTransport) ID() protocol.ID { return libp2ptls.ID }

func (t *tlsTransport) SecureInbound(ctx context.Context, raw net.Conn, want peer.ID) (sec.SecureConn, error) {
	return t.secure(ctx, tls.Server, raw, want)
}

func (t *tlsTransport) SecureOutbound(ctx context.Context, raw net.Conn, want peer.ID) (sec.SecureConn, error) {
	return t.secure(ctx, tls.Client, raw, want)
}

func (t *tlsTransport) secure(ctx context.Context, side func(net.Conn, *tls.Config) *tls.Conn, raw net.Conn, want peer.ID) (sec.SecureConn, error) {
	config, proved := t.identity.ConfigForPeer(want)
	// Agreeing on the muxer in the handshake saves a round trip.
	config.NextProtos = append([]string{yamux.ID}, config.NextProtos...)
	c := &tlsConn{Conn: side(raw, config), self: t.self}
	err := c.HandshakeContext(ctx)
	if err == nil {
		// Both sides must show a certificate and none may resume, so the key has been sent.
		c.key = <-proved
		c.peer, err = peer.IDFromPublicKey(c.key)
	}
	if err != nil {
		_ = raw.Close()
		return nil, err
	}
	return c, nil
}

type tlsConn struct {
	*tls.Conn
	self, peer peer.ID
	key        crypto.PubKey
}

func (c *tlsConn) LocalPeer() peer.ID             { return c.self }
func (c *tlsConn) RemotePeer() peer.ID            { return c.peer }
func (c *tlsConn) RemotePublicKey() crypto.PubKey { return c.key }

func (c *tlsConn) ConnState() network.ConnectionState {
	if c.ConnectionState().NegotiatedProtocol != yamux.ID {
		return network.ConnectionState{}
	}
	return network.ConnectionState{StreamMultiplexer: yamux.ID, UsedEarlyMuxerNegotiation: true}
}
