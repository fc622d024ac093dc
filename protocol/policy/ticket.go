package policy

import (
	"slices"

	"github.com/copse-p2p/copse/protocol/wire"
)

func (s State) knowsTicket(space wire.SpaceID, id wire.Key) bool {
	return has[wire.Invitation](s, space, id) || has[wire.SpentTicket](s, space, id)
}

func (e *evaluation) invite(op wire.Invite) wire.Code {
	if code := e.needRole(op.Space, wire.Admin); code != wire.CodeNone {
		return code
	}
	if e.knowsTicket(op.Space, op.Ticket) {
		return wire.CodeExists
	}
	e.stage(wire.Invitation{
		Space: op.Space, ID: op.Ticket, Role: op.Role, ExpiresAt: op.ExpiresAt,
		Issuer: e.requester, IssuerVersion: e.member(op.Space, e.requester).Version,
	})
	return wire.CodeNone
}

// unspent returns a ticket's invitation, or else why there is none.
func (e *evaluation) unspent(space wire.SpaceID, id wire.Key) (wire.Invitation, wire.Code) {
	invitation, open := get[wire.Invitation](e.State, space, id)
	if open {
		return invitation, wire.CodeNone
	}
	switch spent, known := get[wire.SpentTicket](e.State, space, id); {
	case !known:
		return invitation, wire.CodeTicketUnknown
	case spent.UsedBy == nil:
		return invitation, wire.CodeTicketCancelled
	}
	return invitation, wire.CodeTicketUsed
}

func (e *evaluation) redeemable(i wire.Invitation) wire.Code {
	switch {
	case e.member(i.Space, i.Issuer).Version != i.IssuerVersion:
		return wire.CodeTicketCancelled
	case !e.now.Within(0, i.ExpiresAt):
		return wire.CodeTicketExpired
	}
	return wire.CodeNone
}

func (e *evaluation) spend(i wire.Invitation, by *wire.Key) {
	e.spent = append(e.spent, i)
	e.stage(wire.SpentTicket{Space: i.Space, ID: i.ID, UsedBy: by})
}

func (e *evaluation) cancelInvite(op wire.CancelInvite) wire.Code {
	if code := e.needRole(op.Space, wire.Admin); code != wire.CodeNone {
		return code
	}
	invitation, code := e.unspent(op.Space, op.Ticket)
	switch code {
	case wire.CodeNone:
		e.spend(invitation, nil)
	case wire.CodeTicketCancelled:
		return wire.CodeNone
	}
	return code
}

// join never lowers a role. The device that used a ticket may present it again and learn its
// present role, which makes a Join safe to repeat and useless after a revocation.
func (e *evaluation) join(op wire.Join) (wire.Record, wire.Code) {
	m := e.member(op.Space, e.requester)
	if spent, _ := get[wire.SpentTicket](e.State, op.Space, op.Ticket); spent.UsedBy != nil && *spent.UsedBy == e.requester {
		return m, e.needRole(op.Space, wire.Reader)
	}
	invitation, code := e.unspent(op.Space, op.Ticket)
	if code == wire.CodeNone {
		code = e.redeemable(invitation)
	}
	if code != wire.CodeNone {
		return nil, code
	}
	e.spend(invitation, new(e.requester))
	e.introduce(e.requester)
	if invitation.Role <= m.Role {
		return m, wire.CodeNone
	}
	if m.Name = op.DeviceName; !owe(&m, invitation.Issuer) {
		return nil, wire.CodeCapacity
	}
	code = e.assign(invitation.Role, m)
	return withRole(m, invitation.Role), code
}

func (e *evaluation) readInvitations(op wire.ReadInvitations) (wire.Record, wire.Code) {
	if code := e.needRole(op.Space, wire.Admin); code != wire.CodeNone {
		return nil, code
	}
	invitations, next := page(e.State, op.Space, op.From, recordsPage, func(i wire.Invitation) wire.Key { return i.ID })
	invitations = slices.DeleteFunc(invitations, func(i wire.Invitation) bool { return e.redeemable(i) != wire.CodeNone })
	return wire.InvitationsPage{Invitations: invitations, Next: next}, wire.CodeNone
}
