package space

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/copse-p2p/copse/internal/p2p"
	"github.com/copse-p2p/copse/node/client"
	"github.com/copse-p2p/copse/protocol/wire"
)

// Status is how a space stands on this device.
type Status struct {
	// Role is NoRole until the committee has first answered.
	Role wire.Role
	// Offline is why the last call to the committee failed, if it did.
	Offline error
	// Stopped is client.ErrRevoked, client.ErrRestored, ErrRebuilding, ErrUpgrade or nil.
	Stopped error
	// Published and Unpublished count this device's changes.
	Published   uint64
	Unpublished int
	// Missing names the devices whose certified changes are not all applied.
	Missing []string
	// Peers counts the members that are linked now.
	Peers int
	// Links says how each of them is reached, by name.
	Links []Link
	// Admins counts the admins, as the members were last read.
	Admins int
	// Copies counts the other members that hold every published change of this device.
	Copies int
	// BytesSent and BytesReceived count blocks and messages between members since Open, before compression.
	BytesSent, BytesReceived int64
}

// RoleKnown reports whether the committee has said what this device may do, or nothing waits for that.
func (s Status) RoleKnown() bool { return s.Role != wire.NoRole || s.Stopped != nil }

// A Link is a member that this device is in touch with.
type Link struct {
	ID    wire.Key
	Name  string
	Route p2p.Route
}

// Status reads nothing from the disk or the network.
func (s *Space) Status() Status {
	s.mu.Lock()
	defer s.mu.Unlock()
	status := Status{
		Role: s.roster.role(s.self), Offline: s.authority.err,
		Published: s.own.head.Seq, Unpublished: len(s.drafts),
		Peers: len(s.links), Copies: s.copies(s.own.head.Seq),
		BytesSent: s.sent.Load(), BytesReceived: s.received.Load(),
	}
	switch c := s.roster.contacts[s.self]; {
	case final(s.authority.err):
		status.Offline, status.Stopped = nil, s.authority.err
	case c != nil && c.Role == wire.NoRole:
		status.Stopped = client.ErrRevoked
	case s.rebuilding():
		status.Stopped = ErrRebuilding
	default:
		status.Stopped = s.outdated()
	}
	for author, f := range s.feeds {
		if f.applied < f.certified {
			status.Missing = append(status.Missing, s.roster.name(author))
		}
	}
	for _, c := range s.roster.contacts {
		if c.Role == wire.Admin {
			status.Admins++
		}
	}
	for device, l := range s.links {
		status.Links = append(status.Links, Link{device, s.roster.name(device), p2p.RouteOf(l.stream.Conn())})
	}
	slices.SortFunc(status.Links, func(a, b Link) int { return cmp.Or(cmp.Compare(a.Name, b.Name), a.ID.Compare(b.ID)) })
	slices.Sort(status.Missing)
	return status
}

// Member is a device that has a role in a space.
type Member struct {
	ID   wire.Key
	Name string
	Role wire.Role
	// Self marks this device, and Online one that it is linked to.
	Self, Online bool
	// LastSeen is when this device was last linked to it, or zero.
	LastSeen time.Time
	// Behind counts the certified changes that it has not said it holds.
	Behind uint64
}

// Members reads the members afresh, and lists them by name. If the read fails
// it returns the error together with the list that was read last.
func (s *Space) Members(ctx context.Context) ([]Member, error) {
	err := s.refresh(ctx)
	s.mu.Lock()
	defer s.mu.Unlock()
	var members []Member
	for device, c := range s.roster.contacts {
		if c.Role == wire.NoRole {
			continue
		}
		m := Member{ID: device, Name: c.Name, Role: c.Role, Self: device == s.self, Behind: s.behind(c)}
		if m.Online = m.Self || s.links[device] != nil; m.Online {
			m.LastSeen = time.Now()
		} else if c.LastSeen > 0 {
			m.LastSeen = time.Unix(c.LastSeen, 0)
		}
		members = append(members, m)
	}
	slices.SortFunc(members, func(a, b Member) int { return cmp.Or(cmp.Compare(a.Name, b.Name), a.ID.Compare(b.ID)) })
	return members, err
}

// behind counts the changes that a member lacks. The caller holds mu.
func (s *Space) behind(c *contact) (changes uint64) {
	holding := c.Holding
	if c.Device == s.self {
		holding = s.holding
	}
	for author, f := range s.feeds {
		if author != c.Device {
			changes += f.certified - min(f.certified, holding[author])
		}
	}
	return changes
}

// copies counts the members that hold this device's feed up to seq. The caller holds mu.
func (s *Space) copies(seq uint64) (n int) {
	for device, c := range s.roster.contacts {
		if s.fellow(device) && c.Holding[s.self] >= seq {
			n++
		}
	}
	return n
}

// AwaitCopies returns once n other members have said that they hold every edit
// made on this device before the call.
func (s *Space) AwaitCopies(ctx context.Context, n int) error {
	if err := s.Flush(ctx); err != nil {
		return err
	}
	s.mu.Lock()
	seq := s.own.head.Seq
	s.hurry()
	s.mu.Unlock()
	var have int
	err := s.await(ctx, func() bool { have = s.copies(seq); return have >= n })
	if err != nil && !errors.Is(err, ErrClosed) {
		return fmt.Errorf("%w: %d of %d hold this device's changes: %w", ErrUnavailable, have, n, err)
	}
	return err
}
