package client

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/copse-p2p/copse/protocol/permit"
	"github.com/copse-p2p/copse/protocol/wire"
)

// CreateSpace makes a space whose admin is this device, under the given name.
func (c *Client) CreateSpace(ctx context.Context, deviceName string) (wire.SpaceID, error) {
	if err := wire.CheckName(deviceName); err != nil {
		return wire.SpaceID{}, err
	}
	d, err := c.mutate(ctx, wire.CreateSpace{DeviceName: deviceName})
	if err != nil {
		return wire.SpaceID{}, err
	}
	return wire.SpaceID(d.Intent), nil
}

// Heads is a head certificate: proof of where some feeds stood. It is history and not permission,
// so it never expires, and no floor applies to it.
type Heads struct {
	Space      wire.SpaceID
	Feeds      []wire.Head
	Epoch      wire.Epoch
	Height     wire.Height
	Generation uint64 // of the policy
	Bytes      []byte // what VerifyHeads takes
}

func newHeads(r *permit.Certified, page wire.HeadsPage, certificate []byte) *Heads {
	return &Heads{Space: page.Space, Feeds: page.Heads, Epoch: r.Statement.Scope.Epoch, Height: r.Statement.Height, Generation: r.Statement.Generation, Bytes: certificate}
}

// Publish moves this device's feed along up to [wire.MaxPublishHeaders] consecutive headers. The
// feed may already have some or all of them, so after any failure the same ones can be sent again.
func (c *Client) Publish(ctx context.Context, headers ...wire.FeedHeader) (*Heads, error) {
	d, err := c.mutate(ctx, wire.Publish{Headers: headers})
	if err != nil {
		return nil, err
	}
	page, err := wire.Decode[wire.HeadsPage](d.Result.Value)
	if err != nil {
		return nil, err
	}
	return newHeads(d.Certified, page, wire.MustEncode(d.reply.Certificate)), nil
}

// pages reads a list from its start. next returns where the following page begins.
func pages[T wire.Record](ctx context.Context, c *Client, op func(from wire.Key) wire.Operation, next func(T, *decision) *wire.Key) error {
	for from := new(wire.Key); from != nil; {
		page, d, err := read[T](ctx, c, op(*from))
		if err != nil {
			return err
		}
		from = next(page, d)
	}
	return nil
}

// Heads returns one or more certificates that together cover all that was published in a space
// before the call.
func (c *Client) Heads(ctx context.Context, space wire.SpaceID) ([]*Heads, error) {
	var all []*Heads
	err := pages(ctx, c, func(from wire.Key) wire.Operation { return wire.ReadHeads{Space: space, From: from} },
		func(page wire.HeadsPage, d *decision) *wire.Key {
			all = append(all, newHeads(d.Certified, page, wire.MustEncode(d.reply.Certificate)))
			return page.Next
		})
	if err != nil {
		return nil, err
	}
	return all, nil
}

// VerifyHeads checks a head certificate from anywhere, offline. One of another epoch than the
// client's is [wire.ErrScope]. A higher policy generation in it
// ends older permits at once, and is the only cause for a disk write.
func (c *Client) VerifyHeads(certificate []byte) (*Heads, error) {
	heads, err := verifyHeads(c.term.Load().committee, certificate)
	if err != nil {
		return nil, err
	}
	if err := c.ledger.restrict(heads.Generation); err != nil {
		return nil, err
	}
	return heads, nil
}

// VerifyEarlierHeads checks a head certificate of an epoch before the client's, and asks the
// committee for the handovers back to it if need be. Retired keys are guarded less well, so it
// teaches the client nothing, and a caller takes from it only heads below those certified since.
func (c *Client) VerifyEarlierHeads(ctx context.Context, certificate []byte) (*Heads, error) {
	cert, err := wire.Decode[wire.Certificate](certificate)
	if err != nil {
		return nil, fmt.Errorf("head certificate: %w", err)
	}
	t, claimed := c.term.Load(), cert.Statement.Scope
	if claimed.Network != c.Network() || claimed.Epoch >= t.committee.Scope.Epoch {
		return nil, fmt.Errorf("head certificate: %w", wire.ErrScope)
	}
	for e := c.epochs.Chain().Earliest(); e > claimed.Epoch; e-- {
		if err := c.persistWithin(ctx, func(ctx context.Context) error { return c.fetchHandover(ctx, t.ingresses, e-1, followPatience) }); err != nil {
			return nil, err
		}
	}
	token, _ := c.epochs.Chain().Token(claimed.Epoch)
	return verifyHeads(token.Descriptor.Committee(), certificate)
}

func verifyHeads(committee *wire.Committee, certificate []byte) (*Heads, error) {
	cert, err := wire.Decode[wire.Certificate](certificate)
	if err != nil {
		return nil, fmt.Errorf("head certificate: %w", err)
	}
	r, err := permit.Verify(committee, nil, &cert)
	if err != nil {
		return nil, fmt.Errorf("head certificate: %w", err)
	}
	page, err := wire.Decode[wire.HeadsPage](r.Result.Value)
	if err != nil {
		return nil, errors.New("head certificate: its result is no list of heads")
	}
	return newHeads(r, page, slices.Clone(certificate)), nil
}

// Members lists a space's present and former members, in the order of their keys.
func (c *Client) Members(ctx context.Context, space wire.SpaceID) ([]wire.Member, error) {
	var all []wire.Member
	err := pages(ctx, c, func(from wire.Key) wire.Operation { return wire.ReadMembers{Space: space, From: from} },
		func(page wire.MembersPage, _ *decision) *wire.Key {
			all = append(all, page.Members...)
			return page.Next
		})
	if err != nil {
		return nil, err
	}
	return all, nil
}

// SetRole changes a member's role. An admin's unused tickets end with its being one.
func (c *Client) SetRole(ctx context.Context, space wire.SpaceID, device wire.Key, role wire.Role) error {
	_, err := c.mutate(ctx, wire.SetRole{Space: space, Device: device, Role: role})
	return err
}

// Revoke ends the roles of up to [wire.MaxRevokeDevices] devices in one decision, and voids their
// unused tickets. Those that they let in stay; see [Client.RevokeCascade].
func (c *Client) Revoke(ctx context.Context, space wire.SpaceID, devices ...wire.Key) error {
	_, err := c.mutate(ctx, wire.Revoke{Space: space, Devices: devices})
	return err
}

// Cascade returns the present members among device and all that it ever let in or promoted, directly
// or not. It leaves out spare, and does not go on through it.
func Cascade(members []wire.Member, device, spare wire.Key) []wire.Member {
	issued, seen := map[wire.Key][]wire.Member{}, map[wire.Key]bool{device: true, spare: true}
	var reached []wire.Member
	for _, m := range members {
		if m.Device == device {
			reached = append(reached, m)
		}
		for _, issuer := range m.Issuers {
			issued[issuer] = append(issued[issuer], m)
		}
	}
	for i := 0; i < len(reached); i++ {
		for _, m := range issued[reached[i].Device] {
			if !seen[m.Device] {
				seen[m.Device], reached = true, append(reached, m)
			}
		}
	}
	return slices.DeleteFunc(reached, func(m wire.Member) bool { return m.Role == wire.NoRole })
}

// RevokeCascade revokes the [Cascade] of device, sparing this one, and returns whom it revoked. It
// reads the members again after each decision, so that nobody slips in meanwhile.
func (c *Client) RevokeCascade(ctx context.Context, space wire.SpaceID, device wire.Key) (revoked []wire.Member, err error) {
	if device == c.Key() {
		return nil, errors.New("a device cannot revoke itself and those that it let in: revoke them, then leave")
	}
	for {
		members, err := c.Members(ctx, space)
		if err != nil {
			return revoked, err
		}
		if !slices.ContainsFunc(members, func(m wire.Member) bool { return m.Device == device }) {
			return nil, &Refusal{wire.CodeNotFound}
		}
		remaining := Cascade(members, device, c.Key())
		if len(remaining) == 0 {
			return revoked, nil
		}
		for batch := range slices.Chunk(remaining, wire.MaxRevokeDevices) {
			devices := make([]wire.Key, len(batch))
			for i, m := range batch {
				devices[i] = m.Device
			}
			if err := c.Revoke(ctx, space, devices...); err != nil {
				return revoked, err
			}
			revoked = append(revoked, batch...)
		}
	}
}

// Leave gives up this device's role. It succeeds too if the role has already ended.
func (c *Client) Leave(ctx context.Context, space wire.SpaceID) error {
	_, err := c.mutate(ctx, wire.Leave{Space: space})
	return err
}
