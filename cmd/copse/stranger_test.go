package main

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/copse-p2p/copse/internal/p2p"
	"github.com/copse-p2p/copse/internal/p2p/p2ptest"
	"github.com/copse-p2p/copse/node/client"
	"github.com/copse-p2p/copse/node/space"
	"github.com/copse-p2p/copse/node/store"
	"github.com/copse-p2p/copse/protocol/wire"
	"github.com/copse-p2p/copse/repair"
)

// The copse command would not even ask, so this device is built from the parts. It
// knows the daemon's address, the space, and the digests that it wants. Files' names
// travel only in the changes that the headers lead to.
func TestADeviceWithNoGrantGetsNoBlockAndNoName(t *testing.T) {
	t.Parallel()
	const content = "\x00the secret"
	ana := newDevice(t, "ana")
	ana.write(files{"secret-name": content})
	ana.share()
	ticket, err := wire.ParseTicket(ana.invite())
	check(t, err)
	ctx, signer := patient(t), wire.GenerateSigner()
	host := p2ptest.Host(t, signer.PrivateKey())
	token, err := client.Resolve(ctx, host, ticket)
	check(t, err)
	eve, err := client.Open(client.Config{Signer: signer, Token: token, Dir: t.TempDir(), Host: host})
	check(t, err)
	defer eve.Close()

	header := headOfAna(t, ana, token)
	anything := func(_ []byte, _ repair.Digest, answer, _ []byte) ([]byte, bool) { return answer, true }
	blocks := repair.Protocol{ID: "/copse/blocks/1", MaxSize: space.MaxBlock, Open: anything}
	obtained := func() (what []string) {
		for table, digest := range map[string]repair.Digest{"b": space.Sum([]byte(content)), "h": header} {
			_, err := blocks.Fetch(ctx, host, []peer.ID{p2p.PeerID(token.Ingresses[0].Key)}, append(ticket.Space[:], table...),
				[]repair.Digest{digest}, func(repair.Digest, []byte) error { what = append(what, "table "+table); return nil })
			check(t, err)
		}
		if _, err := eve.Heads(ctx, ticket.Space); !errors.Is(err, client.ErrRefused) {
			what = append(what, fmt.Sprint("heads: ", err))
		}
		if _, err := eve.Members(ctx, ticket.Space); !errors.Is(err, client.ErrRefused) {
			what = append(what, fmt.Sprint("members' names: ", err))
		}
		return what
	}
	data, err := store.Open(t.TempDir())
	check(t, err)
	defer data.Close()
	exchange, err := space.NewExchange(host, slog.New(slog.DiscardHandler))
	check(t, err)
	defer exchange.Close()
	join := func(ticket wire.Ticket) {
		_, err := eve.Join(ctx, ticket, "eve")
		check(t, err)
		s, err := exchange.Open(space.Config{ID: ticket.Space, Client: eve, Data: data})
		check(t, err)
		check(t, s.Pull(ctx))
	}

	if what := obtained(); what != nil {
		t.Errorf("a stranger got %q", what)
	}

	other := filepath.Join(ana.base, "other")
	check(t, os.CopyFS(other, fstest.MapFS{"public": {Data: []byte("news")}}))
	elsewhere, err := wire.ParseTicket(decode[struct{ Ticket string }](ana, "share", other).Ticket)
	check(t, err)
	join(elsewhere)
	if what := obtained(); what != nil {
		t.Errorf("a member of another folder got %q", what)
	}

	// With a grant the same four requests succeed, so it was the grant that they lacked.
	join(ticket)
	eventually(t, func() error { // Blocks come only while there is a link, and a live permit on it.
		if what := obtained(); len(what) != 4 {
			return fmt.Errorf("a member got only %q", what)
		}
		return nil
	})
}

// headOfAna joins as a reader, to learn the digest of the one feed's newest header.
func headOfAna(t *testing.T, ana *device, token wire.Token) wire.Digest {
	signer := wire.GenerateSigner()
	reader, err := client.Open(client.Config{Signer: signer, Token: token, Dir: t.TempDir(), Host: p2ptest.Host(t, signer.PrivateKey())})
	check(t, err)
	defer reader.Close()
	ticket, err := wire.ParseTicket(ana.invite("--role", "reader"))
	check(t, err)
	_, err = reader.Join(patient(t), ticket, "reader")
	check(t, err)
	heads, err := reader.Heads(patient(t), ticket.Space)
	check(t, err)
	return heads[0].Feeds[0].Header
}
