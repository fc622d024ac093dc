package policy

import (
	"slices"

	"github.com/copse-p2p/copse/protocol/wire"
)

// needRole tells a device with no role nothing, not even whether the space exists.
func (e *evaluation) needRole(space wire.SpaceID, role wire.Role) wire.Code {
	switch held := e.member(space, e.requester).Role; {
	case held == wire.NoRole:
		return wire.CodeNotMember
	case held < role:
		return wire.CodeDenied
	}
	return wire.CodeNone
}

func (e *evaluation) createSpace(op wire.CreateSpace) (wire.Record, wire.Code) {
	if code := e.needNetwork(wire.ActionCreateSpace); code != wire.CodeNone {
		return nil, code
	}
	return e.found(wire.SpaceID(e.request.Challenge.Intent), op.DeviceName), wire.CodeNone
}

// found makes a space, and returns the requester as its admin.
func (e *evaluation) found(id wire.SpaceID, name string) wire.Member {
	admin := wire.Member{Space: id, Device: e.requester, Name: name, Role: wire.Admin, Version: 1}
	e.stage(wire.Space{ID: id, Admins: 1}, admin)
	return admin
}

func withRole(m wire.Member, role wire.Role) wire.Member {
	m.Role = role
	m.Version++
	return m
}

// owe records that a member has a role from issuer, and reports whether there was room to.
func owe(m *wire.Member, issuer wire.Key) bool {
	if !slices.Contains(m.Issuers, issuer) {
		m.Issuers = append(slices.Clip(m.Issuers), issuer)
	}
	return len(m.Issuers) <= maxIssuers
}

// assign gives role to members of one space, unless that would leave it no admin.
func (e *evaluation) assign(role wire.Role, members ...wire.Member) wire.Code {
	space, _ := get[wire.Space](e.State, members[0].Space)
	admins, restricted := space.Admins, false
	for _, m := range members {
		if m.Role == role {
			continue
		}
		if m.Role == wire.Admin {
			space.Admins--
		} else if role == wire.Admin {
			space.Admins++
		}
		restricted = restricted || role < m.Role
		e.stage(withRole(m, role))
	}
	if space.Admins == 0 {
		return wire.CodeLastAdmin
	}
	if space.Admins != admins {
		e.stage(space)
	}
	if restricted {
		e.restrict()
	}
	return wire.CodeNone
}

func (e *evaluation) setRole(op wire.SetRole) wire.Code {
	if code := e.needRole(op.Space, wire.Admin); code != wire.CodeNone {
		return code
	}
	m := e.member(op.Space, op.Device)
	if m.Role == wire.NoRole {
		return wire.CodeNotFound
	}
	if op.Role > m.Role && !owe(&m, e.requester) {
		return wire.CodeCapacity
	}
	return e.assign(op.Role, m)
}

func (e *evaluation) revoke(op wire.Revoke) wire.Code {
	if code := e.needRole(op.Space, wire.Admin); code != wire.CodeNone {
		return code
	}
	var members []wire.Member
	for _, device := range slices.Compact(slices.SortedFunc(slices.Values(op.Devices), wire.Key.Compare)) {
		m, found := get[wire.Member](e.State, op.Space, device)
		if !found {
			return wire.CodeNotFound
		}
		members = append(members, m)
	}
	return e.assign(wire.NoRole, members...)
}

func (e *evaluation) leave(op wire.Leave) wire.Code {
	m, found := get[wire.Member](e.State, op.Space, e.requester)
	if !found {
		return wire.CodeNotMember
	}
	return e.assign(wire.NoRole, m)
}

// publish accepts headers that the feed already has, if the rest continue it, so that a device that
// lost an answer can send the same ones again.
func (e *evaluation) publish(op wire.Publish) (wire.Record, wire.Code) {
	first, last := op.Headers[0], op.Headers[len(op.Headers)-1].Head()
	if code := e.needRole(first.Space, wire.Writer); code != wire.CodeNone {
		return nil, code
	}
	if first.Author != e.requester {
		return nil, wire.CodeDenied
	}
	feed, _ := get[wire.Feed](e.State, first.Space, e.requester)
	feed.Head.Author = e.requester
	if feed.Head != last {
		if !slices.ContainsFunc(op.Headers, func(h wire.FeedHeader) bool { return h.Follows(feed.Head) }) {
			return nil, wire.CodeHeadMoved
		}
		e.stage(wire.Feed{Space: first.Space, Head: last})
	}
	return wire.HeadsPage{Space: first.Space, Heads: []wire.Head{last}}, wire.CodeNone
}

// page returns up to limit records of a space, and the id of the one after them.
func page[T wire.Record](s State, space wire.SpaceID, from wire.Key, limit int, id func(T) wire.Key) (records []T, next *wire.Key) {
	for record := range scan[T](s, space, from) {
		if len(records) == limit {
			return records, new(id(record))
		}
		records = append(records, record)
	}
	return records, nil
}

func (e *evaluation) readHeads(op wire.ReadHeads) (wire.Record, wire.Code) {
	if code := e.needRole(op.Space, wire.Reader); code != wire.CodeNone {
		return nil, code
	}
	feeds, next := page(e.State, op.Space, op.From, headsPage, func(f wire.Feed) wire.Key { return f.Head.Author })
	heads := make([]wire.Head, len(feeds))
	for i, feed := range feeds {
		heads[i] = feed.Head
	}
	return wire.HeadsPage{Space: op.Space, Heads: heads, Next: next}, wire.CodeNone
}

func (e *evaluation) readMembers(op wire.ReadMembers) (wire.Record, wire.Code) {
	if code := e.needRole(op.Space, wire.Reader); code != wire.CodeNone {
		return nil, code
	}
	members, next := page(e.State, op.Space, op.From, recordsPage, func(m wire.Member) wire.Key { return m.Device })
	return wire.MembersPage{Members: members, Next: next}, wire.CodeNone
}
