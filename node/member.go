package node

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/copse-p2p/copse/node/client"
	"github.com/copse-p2p/copse/protocol/wire"
)

// FindDevice returns the one member that has that name, or whose id starts so. A whole id
// is taken as it is, member or not, so no name can stand in for one. With no quorum it
// looks among the members as last seen.
func (s *membership) FindDevice(ctx context.Context, name string) (Member, error) {
	return findPresentDevice(ctx, []*membership{s}, name)
}

func findPresentDevice(ctx context.Context, in []*membership, name string) (Member, error) {
	return findDevice(in, name, func(s *membership) ([]Member, error) { return s.Members(ctx) })
}

// findPastDevice looks among former members too. It needs a quorum.
func findPastDevice(ctx context.Context, in []*membership, name string) (Member, error) {
	return findDevice(in, name, func(s *membership) ([]Member, error) {
		members, err := s.network.client.Members(ctx, s.id)
		return s.describe(members), err
	})
}

func memberships(tenants []tenant) (all []*membership) {
	for _, t := range tenants {
		all = append(all, t.member())
	}
	return all
}

func findDevice(in []*membership, name string, list func(*membership) ([]Member, error)) (Member, error) {
	var id Key
	whole := id.UnmarshalText([]byte(name)) == nil
	var named []Member
	var unread error
	for _, s := range in {
		members, err := list(s)
		unread = errors.Join(unread, err)
		for _, m := range members {
			if hasPrefix(m.ID, name) || m.Name == name && !whole {
				named = put(named, m, func(other Member) bool { return other.ID == m.ID })
			}
		}
	}
	switch {
	case len(named) == 1:
		return named[0], nil
	case len(named) > 1:
		return Member{}, fmt.Errorf("%q could be %v or %v; give the whole id of one", name, named[0].ID, named[1].ID)
	case whole:
		return Member{ID: id}, nil
	case unread != nil:
		return Member{}, unread
	}
	return Member{}, fmt.Errorf("no member is called %q, or has an id that starts with it; `copse members` lists them", name)
}

// FindDevice is [Space.FindDevice] in all the network's folders and spaces. The device that is
// meant may be in none of them, so a member cannot be found by a name that looks like an id.
func (net *Network) FindDevice(ctx context.Context, name string) (Member, error) {
	var id Key
	if id.UnmarshalText([]byte(name)) == nil {
		return Member{ID: id}, nil
	}
	m, err := findPresentDevice(ctx, memberships(net.tenants()), name)
	if err == nil && !hasPrefix(m.ID, name) && len(name) >= minPrefix && strings.Trim(name, "0123456789abcdefABCDEF") == "" {
		return Member{}, fmt.Errorf("%q is the name of %v, and could be the start of another device's id; give a whole id", name, m.ID)
	}
	return m, err
}

// SetRole changes a member's role. Only an admin may.
func (s *membership) SetRole(ctx context.Context, device Key, role Role) error {
	defer s.reread(ctx)
	return s.network.client.SetRole(ctx, s.id, device, role)
}

// reread has this device, and so its peers, act on a decision at once. They would learn of it anyway.
func (s *membership) reread(ctx context.Context) { _, _ = s.space.Members(ctx) }

// RevokeOptions are the choices of [Space.Revoke].
type RevokeOptions struct {
	// Cascade also revokes the devices that owe their role to that one, except for this one.
	Cascade bool `json:"cascade"`
	// DryRun only says who would be revoked.
	DryRun bool `json:"dry_run"`
}

// Revoke ends a device's role and voids its unused tickets. It returns the members that
// it revoked, as they were, and none if the device has no role. Only an admin may.
func (s *membership) Revoke(ctx context.Context, device Key, opts RevokeOptions) ([]Member, error) {
	c := s.network.client
	members, err := c.Members(ctx, s.id)
	if err != nil {
		return nil, err
	}
	if opts.Cascade {
		members = client.Cascade(members, device, c.Key())
	} else {
		members = slices.DeleteFunc(members, func(m wire.Member) bool { return m.Device != device || m.Role == NoRole })
	}
	switch {
	case len(members) == 0:
	case opts.DryRun:
		err = c.CheckAccess(ctx, wire.SpaceAccess(s.id, Admin))
	case opts.Cascade:
		members, err = c.RevokeCascade(ctx, s.id, device)
	default:
		err = c.Revoke(ctx, s.id, device)
	}
	s.reread(ctx)
	if err != nil {
		return nil, err
	}
	return s.describe(members), nil
}

func (s *membership) describe(members []wire.Member) []Member {
	list := make([]Member, len(members))
	for i, m := range members {
		list[i] = Member{ID: m.Device, Name: m.Name, Role: m.Role, Self: m.Device == s.node.ID()}
	}
	return list
}
