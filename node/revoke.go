package node

import (
	"context"
	"errors"
	"fmt"

	"github.com/copse-p2p/copse/protocol/wire"
)

// A Revocation lists the rights that have ended, or would.
type Revocation struct {
	Revoked []Right `json:"revoked"`
	// Warnings name what may be left.
	Warnings []string `json:"warnings"`
}

// A Right is what one device held: a role in a folder or a space, or a grant.
type Right struct {
	ID     Key     `json:"id"`
	Name   string  `json:"name"`
	Role   Role    `json:"role,omitzero"`
	Folder string  `json:"folder,omitzero"`
	Space  string  `json:"space,omitzero"` // its label
	Grant  *Access `json:"grant,omitzero"`
}

// RevokeNamed is [Space.Revoke] for a device that is named as for [Space.FindDevice]. A cascade
// may start from a former member, or a device could save its own by leaving.
func (s *membership) RevokeNamed(ctx context.Context, name string, opts RevokeOptions) (Revocation, error) {
	find := findPresentDevice
	if opts.Cascade {
		find = findPastDevice
	}
	var r Revocation
	device, err := find(ctx, []*membership{s}, name)
	if err == nil {
		err = r.addRoles(ctx, s, device, opts)
	}
	return r, r.outcome(name, err)
}

// RevokeEverywhere is [Folder.RevokeNamed] in every folder and space, for a device that is lost. It also
// ends the grants of all whom it revokes: a network admin's could replace the committee, and so
// regain the rest. A folder or a network that fails does not keep it from the others.
func (n *Node) RevokeEverywhere(ctx context.Context, name string, opts RevokeOptions) (Revocation, error) {
	var r Revocation
	all := memberships(n.tenants())
	device, err := findPastDevice(ctx, all, name)
	if err != nil {
		return r, err
	}
	for _, s := range all {
		err = errors.Join(err, r.addRoles(ctx, s, device, opts))
	}
	names := map[Key]string{device.ID: device.Name}
	for _, revoked := range r.Revoked {
		names[revoked.ID] = revoked.Name
	}
	for _, net := range n.allNetworks() {
		if net.client.Status().Replaced {
			continue
		}
		if failed := r.addGrants(ctx, net, names, opts.DryRun); errors.Is(failed, ErrRefused) {
			r.Warnings = append(r.Warnings, fmt.Sprintf("grants in network %.12s may be left; have a network admin run this too (%v)", net.client.Network(), failed))
		} else {
			err = errors.Join(err, failed)
		}
	}
	if err != nil && len(r.Revoked) > 0 && !opts.DryRun {
		err = fmt.Errorf("%w (its other rights are revoked)", err)
	}
	return r, r.outcome(name, err)
}

func (r *Revocation) outcome(name string, err error) error {
	if err == nil && len(r.Revoked) == 0 {
		return fmt.Errorf("there is nothing to revoke: %q has no right that this device can see", name)
	}
	return err
}

func (r *Revocation) addRoles(ctx context.Context, s *membership, device Member, opts RevokeOptions) error {
	members, err := s.Revoke(ctx, device.ID, opts)
	if err != nil {
		return fmt.Errorf("revoke in %s: %w", s.title, err)
	}
	for _, m := range members {
		r.Revoked = append(r.Revoked, Right{ID: m.ID, Name: m.Name, Role: m.Role, Folder: s.node.home.read().space(s.id).Path, Space: s.label})
	}
	return nil
}

func (r *Revocation) addGrants(ctx context.Context, net *Network, names map[Key]string, dryRun bool) error {
	records, err := net.Audit(ctx)
	if err != nil {
		return err
	}
	applications := map[wire.Digest]string{net.access(Access{Application: TheNetwork}).Resource: TheNetwork}
	for _, record := range records {
		if app, ok := record.(wire.Application); ok {
			applications[wire.ResourceOf(app.Name)] = app.Name
		}
	}
	for _, record := range records {
		grant, ok := record.(wire.Grant)
		name, named := names[grant.Terms.Subject]
		if !ok || !named || grant.Revoked {
			continue
		}
		if !dryRun {
			if failed := net.client.RevokeGrant(ctx, grant.Terms.Subject, grant.Terms.Access); failed != nil {
				err = errors.Join(err, failed)
				continue
			}
		}
		access := Access{applications[grant.Terms.Access.Resource], grant.Terms.Access.Action}
		r.Revoked = append(r.Revoked, Right{ID: grant.Terms.Subject, Name: name, Grant: &access})
	}
	return err
}
