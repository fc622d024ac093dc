package policy

import "github.com/copse-p2p/copse/protocol/wire"

// Successor returns the committee that follows an epoch, if the state is that epoch's terminal one.
// The next epoch starts from the very same state.
func (s State) Successor(epoch wire.Epoch) (wire.Succession, bool) {
	next, _ := get[wire.Succession](s)
	return next, next.Epoch > epoch
}

// fresh reports whether none of the keys is or was a voter's, or is a device's.
func (s State) fresh(keys [wire.Voters]wire.Key) bool {
	for _, key := range keys {
		if has[wire.Voter](s, key) || has[wire.Stream](s, key) {
			return false
		}
	}
	return true
}

func (e *evaluation) nominate(op wire.Nominate) wire.Code {
	switch {
	case !e.byAdmin():
		return wire.CodeDenied
	case !e.fresh(op.Voters):
		return wire.CodeKeyNotFresh
	}
	e.stage(wire.Nomination{Voters: op.Voters})
	return wire.CodeNone
}

func (e *evaluation) reconfigure(op wire.Reconfigure) wire.Code {
	nomination, _ := get[wire.Nomination](e.State)
	switch {
	case !e.byAdmin():
		return wire.CodeDenied
	case op.Next.Epoch != e.at.Scope.Epoch+1 || nomination.Voters != op.Next.Voters():
		return wire.CodeNotNominated
	case !e.fresh(nomination.Voters):
		return wire.CodeKeyNotFresh
	}
	e.spent = append(e.spent, nomination)
	e.stage(op.Next)
	for _, key := range nomination.Voters {
		e.stage(wire.Voter{Key: key, Epoch: op.Next.Epoch})
	}
	return wire.CodeNone
}

// importSpace revives no right: whoever else wrote in the lost network needs a new ticket.
func (e *evaluation) importSpace(op wire.Import) wire.Code {
	pinned, _ := get[wire.Importing](e.State)
	switch {
	case pinned.Next != wire.ID(op):
		return wire.CodeNotFound
	case !e.byAdmin():
		return wire.CodeDenied
	}
	if e.spent = append(e.spent, pinned); op.Rest != nil {
		e.stage(wire.Importing{Next: *op.Rest})
	}
	if !has[wire.Space](e.State, op.Space) {
		e.found(op.Space, op.DeviceName)
	}
	for _, feed := range op.Feeds {
		e.stage(wire.Feed{Space: op.Space, Head: feed.Head})
		if author := feed.Head.Author; author != e.requester && !has[wire.Member](e.State, op.Space, author) {
			e.stage(wire.Member{Space: op.Space, Device: author, Name: feed.Name})
		}
	}
	return wire.CodeNone
}
