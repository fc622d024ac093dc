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

// FindDevice returns the one member of any of the folders that has that name, or whose
// id starts so. With no quorum it looks among the members as last seen.
func FindDevice(ctx context.Context, folders []*Folder, name string) (Member, error) {
	var named []Member
	var unread error
	for _, f := range folders {
		members, err := f.Members(ctx)
		unread = errors.Join(unread, err)
		for _, m := range members {
			// A member can take any name, but not another's whole id.
			if m.ID.String() == strings.ToLower(name) {
				return m, nil
			}
			if (m.Name == name || hasPrefix(m.ID, name)) && !slices.ContainsFunc(named, func(other Member) bool { return other.ID == m.ID }) {
				named = append(named, m)
			}
		}
	}
	switch {
	case len(named) == 1:
		return named[0], nil
	case len(named) > 1:
		return Member{}, fmt.Errorf("%q could be %v or %v; give the whole id of one", name, named[0].ID, named[1].ID)
	case unread != nil:
		return Member{}, unread
	}
	return Member{}, fmt.Errorf("no member is called %q, or has an id that starts with it; `copse members` lists them", name)
}

// SetRole changes a member's role. Only an admin may.
func (s *Space) SetRole(ctx context.Context, device wire.Key, role Role) error {
	defer s.reread(ctx)
	return s.network.client.SetRole(ctx, s.id, device, role)
}

// reread has this device, and so its peers, act on a decision at once. They would learn of it anyway.
func (s *Space) reread(ctx context.Context) { _, _ = s.space.Members(ctx) }

// RevokeOptions are the choices of [Space.Revoke].
type RevokeOptions struct {
	// Cascade also revokes the devices that owe their role to that one, except for this one.
	Cascade bool `json:"cascade"`
	// DryRun only says who would be revoked.
	DryRun bool `json:"dry_run"`
}

// Revoke ends a device's role and voids its unused tickets. It returns the members that
// it revoked, as they were, and none if the device has no role. Only an admin may.
func (s *Space) Revoke(ctx context.Context, device wire.Key, opts RevokeOptions) ([]Member, error) {
	c := s.network.client
	members, err := c.Members(ctx, s.id)
	if err != nil {
		return nil, err
	}
	if opts.Cascade {
		members = client.Cascade(members, device, c.Key())
	} else {
		members = slices.DeleteFunc(members, func(m wire.Member) bool { return m.Device != device || m.Role == wire.NoRole })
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
	revoked := make([]Member, len(members))
	for i, m := range members {
		revoked[i] = Member{ID: m.Device, Name: m.Name, Role: m.Role.String(), Self: m.Device == c.Key()}
	}
	return revoked, nil
}
