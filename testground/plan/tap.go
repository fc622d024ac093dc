package main

import (
	"bytes"
	"context"
	"slices"

	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"

	"github.com/copse-p2p/copse/internal/p2p"
	"github.com/copse-p2p/copse/protocol/wire"
)

// tappedProtocols are those whose every frame is a record.
var tappedProtocols = []protocol.ID{"/copse/vote/1", "/copse/qc/1", "/copse/view/1", wire.RequestProtocol}

// A tap stands between a host and the wire, which is how a plan gets a faulty
// replica from a product that has no such mode. It is called from many goroutines.
type tap interface {
	// send returns what is to go out in place of a record.
	send(to wire.Key, r wire.Record) []wire.Record
	// hides reports whether the host is not to see a record that has come in.
	hides(r wire.Record) bool
}

type tappedHost struct {
	host.Host
	tap tap
}

func (h tappedHost) NewStream(ctx context.Context, to peer.ID, protocols ...protocol.ID) (network.Stream, error) {
	s, err := h.Host.NewStream(ctx, to, protocols...)
	if err != nil {
		return nil, err
	}
	return h.wrap(s), nil
}

func (h tappedHost) SetStreamHandler(id protocol.ID, handle network.StreamHandler) {
	h.Host.SetStreamHandler(id, func(s network.Stream) { handle(h.wrap(s)) })
}

func (h tappedHost) wrap(s network.Stream) network.Stream {
	if !slices.Contains(tappedProtocols, s.Protocol()) {
		return s
	}
	return &tappedStream{Stream: s, tap: h.tap}
}

type tappedStream struct {
	network.Stream
	tap    tap
	unread bytes.Buffer
}

// Write takes whole frames.
func (s *tappedStream) Write(frames []byte) (int, error) {
	to, _ := p2p.KeyOf(s.Conn().RemotePeer())
	for in := bytes.NewReader(frames); in.Len() > 0; {
		payload, err := p2p.ReadFrame(in, wire.MaxRecordBytes)
		if err != nil {
			return 0, err
		}
		record, err := wire.DecodeAny(payload)
		if err != nil {
			return 0, err
		}
		for _, r := range s.tap.send(to, record) {
			if err := p2p.WriteFrame(s.Stream, wire.MustEncode(r)); err != nil {
				return 0, err
			}
		}
	}
	return len(frames), nil
}

func (s *tappedStream) Read(b []byte) (int, error) {
	for s.unread.Len() == 0 {
		payload, err := p2p.ReadFrame(s.Stream, wire.MaxRecordBytes)
		if err != nil {
			return 0, err
		}
		if record, err := wire.DecodeAny(payload); err != nil || !s.tap.hides(record) {
			_ = p2p.WriteFrame(&s.unread, payload) // A buffer takes anything.
		}
	}
	return s.unread.Read(b)
}
