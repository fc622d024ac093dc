package node

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/copse-p2p/copse/dag"
	"github.com/copse-p2p/copse/node/space"
	"github.com/copse-p2p/copse/protocol/wire"
)

// A Space is a set of [dag] objects that its members edit apart, and that merge. It is kept in
// the home, and syncs by itself for as long as the node is open.
type Space struct{ membership }

// CreateSpace makes a space with this device as its admin. Its label is what this home
// calls it, and is told to nobody. If the home has a space with that label, CreateSpace
// returns it and needs no quorum, so an application can call it at every start.
func (n *Node) CreateSpace(ctx context.Context, label string, opts ShareOptions) (*Space, error) {
	return change(ctx, n, func(ctx context.Context) (*Space, error) {
		had, settings, err := n.prepareSpace(label, opts.Name)
		switch {
		case err != nil:
			return nil, err
		case had != nil && !had.network.isNamed(opts.Network):
			return nil, fmt.Errorf("%s is in network %.12s already; choose another label", had.title, had.network.client.Network())
		case had != nil:
			return had, nil
		}
		r, net, err := n.create(ctx, spaceRecord{Label: label}, opts.Network, settings)
		if err != nil {
			return nil, err
		}
		return n.addSpace(ctx, net, r, settings)
	})
}

// JoinSpace redeems a ticket from [Space.Invite], and keeps the space under label. The objects
// arrive in the background; [Space.Sync] waits for them. The device that used a ticket may give
// it again, which needs no quorum, and one that was revoked or left may come back with another.
func (n *Node) JoinSpace(ctx context.Context, ticket Ticket, label string, opts JoinOptions) (*Space, error) {
	return change(ctx, n, func(ctx context.Context) (*Space, error) {
		had, settings, err := n.prepareSpace(label, opts.Name)
		was := n.home.read().space(ticket.Space)
		switch {
		case err != nil:
			return nil, err
		case !ticket.Application:
			return nil, fmt.Errorf("%w: it is for a folder; give it to `copse join`", ErrWrongTicket)
		case had != nil && had.id != ticket.Space:
			return nil, fmt.Errorf("%s is another than the ticket's; choose a new label", had.title)
		case had == nil && was.Space == ticket.Space:
			return nil, fmt.Errorf("this device already has the ticket's space, as %v", was)
		case had != nil && was.Ticket == ticket.ID():
			return had, nil
		}
		net, err := n.redeem(ctx, ticket, settings)
		if err != nil {
			return nil, fmt.Errorf("join: %w", err)
		}
		return n.addSpace(ctx, net, spaceRecord{Label: label, Space: ticket.Space, Ticket: ticket.ID()}, settings)
	})
}

// prepareSpace checks a label and a name before the authority is asked, and returns the
// space that has the label, if one does.
func (n *Node) prepareSpace(label, name string) (*Space, Settings, error) {
	had, _ := n.Space(label)
	if err := wire.CheckName(label); err != nil {
		return nil, Settings{}, fmt.Errorf("the space's label: %w", err)
	}
	if had == nil && len(n.Spaces()) >= maxSpaces {
		return nil, Settings{}, fmt.Errorf("a home has at most %d spaces; keep more objects in one, or use another home", maxSpaces)
	}
	settings, err := n.renamed(name)
	return had, settings, err
}

// addSpace records a space, starts it unless it runs, and has it learn this device's role.
func (n *Node) addSpace(ctx context.Context, net *Network, r spaceRecord, settings Settings) (s *Space, err error) {
	if err := n.remember(net, r, settings.Name); err != nil {
		return nil, err
	}
	if s, err = n.Space(r.Label); err != nil {
		if s, err = n.openSpace(net, r); err != nil {
			return nil, err
		}
	}
	s.reread(ctx)
	return s, nil
}

func (n *Node) openSpace(net *Network, r spaceRecord) (*Space, error) {
	m, err := n.openMembership(net, r)
	if err != nil {
		return nil, err
	}
	s := &Space{m}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.spaces = append(n.spaces, s)
	return s, nil
}

func (s *Space) close() error {
	s.node.mu.Lock()
	s.node.spaces = slices.DeleteFunc(s.node.spaces, func(other *Space) bool { return other == s })
	s.node.mu.Unlock()
	return s.space.Close()
}

// Spaces lists the node's spaces that are not folders, oldest first.
func (n *Node) Spaces() []*Space {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Clone(n.spaces)
}

// Space returns the space that has a label, or [ErrNoSpace].
func (n *Node) Space(label string) (*Space, error) {
	for _, s := range n.Spaces() {
		if s.label == label {
			return s, nil
		}
	}
	if n.life.Err() != nil {
		return nil, ErrClosed
	}
	return nil, fmt.Errorf("%w in the home %s: %q; create or join it", ErrNoSpace, n.home.dir, label)
}

// Label is what this home calls the space.
func (s *Space) Label() string { return s.label }

// Root is an origin that every member knows. Open the first Kv or Seq there, and the
// others at the ids of its ops.
func (s *Space) Root() dag.ID { return s.space.Origin() }

// MaxEdit bounds the ops of one [Space.Edit], in bytes once they are packed and compressed.
const MaxEdit = space.MaxBlock

// Edit runs edit with the space's objects, and makes its ops one change, which every device
// sees whole or not at all. It needs no network: the change is on disk when Edit returns, and
// is published as soon as there is a quorum.
//
// If edit returns an error or panics, its ops are dropped, and Edit does the same. They are
// also dropped with [ErrTooLarge]. Dropping ops copies all the objects, so make checks first.
// With [ErrReadOnly] or [ErrRevoked], edit is not run.
//
// The space's callbacks run one at a time. None may keep the objects, call the space or its
// subscriptions, close the node, or take long. ctx bounds the wait for a turn.
func (s *Space) Edit(ctx context.Context, edit func(objects *dag.Store) error) error {
	ran := false
	err := s.space.Try(ctx, func(objects *dag.Store) (space.Records, error) {
		ran = true
		return nil, edit(objects)
	})
	if !ran && errors.Is(err, ErrReadOnly) {
		if stopped := s.space.Status().Stopped; errors.Is(stopped, ErrRevoked) {
			return stopped
		}
	}
	return err
}

// View runs read with the space's objects as this device has them now, under the rules of
// [Space.Edit], and returns its error. It needs no network, and no role.
func (s *Space) View(ctx context.Context, read func(objects *dag.Store) error) error {
	return s.space.Read(ctx, read)
}

// Sync publishes and fetches. It returns nil only when this device's edits so far are certified,
// it has all that was certified when it began, and that many other devices hold its edits.
func (s *Space) Sync(ctx context.Context, copies int) error {
	err := s.space.Flush(ctx)
	if err == nil {
		err = s.space.Pull(ctx)
	}
	if err == nil && copies > 0 {
		err = s.space.AwaitCopies(ctx, copies)
	}
	if err != nil {
		return fmt.Errorf("sync %s: %w", s.title, err)
	}
	return nil
}

// SpaceStatus describes one space that is not a folder.
type SpaceStatus struct {
	Label   string    `json:"label"`
	Space   SpaceID   `json:"space"`
	Network NetworkID `json:"network"`
	Role    Role      `json:"role"`
	State   State     `json:"state"`
	// Cause says why the space is not synced, unless it is simply at work.
	Cause string `json:"cause,omitzero"`
	// Peers counts the members that are connected now, and Links says how.
	Peers int    `json:"peers"`
	Links []Link `json:"links"`
	// Unpublished counts the local changes that are not certified yet.
	Unpublished int `json:"unpublished"`
	// BytesSent and BytesReceived count from the node's start.
	BytesSent     int64 `json:"bytes_sent"`
	BytesReceived int64 `json:"bytes_received"`
	// Warnings are in the node's Warnings too.
	Warnings []string `json:"warnings"`
}

// Status describes the space as it is now. It asks nobody.
func (s *Space) Status() SpaceStatus {
	feeds := s.space.Status()
	status := SpaceStatus{
		Label: s.label, Space: s.id, Network: s.network.client.Network(), Role: feeds.Role,
		Peers: feeds.Peers, Unpublished: feeds.Unpublished, BytesSent: feeds.BytesSent, BytesReceived: feeds.BytesReceived,
		Links: memberLinks(feeds), Warnings: []string{},
	}
	status.State, status.Cause = stateOf(feeds, s.space.CaughtUp())
	if feeds.Role == Admin && feeds.Admins == 1 {
		status.Warnings = append(status.Warnings, "this device is the sole admin, and nobody could invite without it")
	}
	if uncopied(feeds) {
		status.Warnings = append(status.Warnings, "no other device holds this one's latest changes yet")
	}
	return status
}

// stateOf sums up a space's feeds.
func stateOf(feeds space.Status, caughtUp bool) (_ State, cause string) {
	switch {
	case errors.Is(feeds.Stopped, ErrRevoked):
		return Revoked, feeds.Stopped.Error()
	case feeds.Stopped != nil:
		return Stopped, feeds.Stopped.Error()
	case feeds.Offline != nil:
		return Offline, feeds.Offline.Error()
	case len(feeds.Missing) > 0:
		return Syncing, fmt.Sprintf("waiting for changes by %q", feeds.Missing)
	case feeds.Unpublished > 0 || !caughtUp:
		return Syncing, ""
	}
	return Synced, ""
}

func uncopied(feeds space.Status) bool {
	return feeds.Unpublished > 0 || feeds.Published > 0 && feeds.Copies == 0
}
