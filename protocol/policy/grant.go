package policy

import (
	"slices"

	"github.com/copse-p2p/copse/protocol/wire"
)

var networkActions = []string{wire.ActionAdmin, wire.ActionCreateSpace, wire.ActionInspectAudit}

func (s State) networkAccess(action string) wire.Access {
	return wire.NetworkAccess(s.policy().Network, action)
}

// tenure returns that of the resource, if grants of the access can exist.
func (s State) tenure(access wire.Access) (uint64, bool) {
	if access == s.networkAccess(access.Action) {
		return 0, slices.Contains(networkActions, access.Action)
	}
	app, _ := get[wire.Application](s, access.Resource)
	return app.Tenure, slices.Contains(app.Actions, access.Action)
}

// standing returns a subject's grant and the length of its chain, which is zero if there is none
// or if it or an ancestor has been taken back. Dates are not its concern: a grant's lie within its
// parent's, so only the last of a chain needs checking.
func (s State) standing(subject wire.Key, access wire.Access) (wire.Grant, int) {
	id := accessID(access)
	grant, found := get[wire.Grant](s, id, subject)
	if tenure, offered := s.tenure(access); !found || !offered || grant.Tenure != tenure {
		return grant, 0
	}
	link := grant
	for length := 1; !link.Revoked; length++ {
		if link.Parent == nil {
			return grant, length
		}
		parent, _ := get[wire.Grant](s, id, link.Issuer)
		if parent.Version != *link.Parent {
			break
		}
		link = parent
	}
	return grant, 0
}

// needGrant narrows the result to the dates of the requester's grant.
func (e *evaluation) needGrant(access wire.Access) wire.Code {
	grant, length := e.standing(e.requester, access)
	switch {
	case grant.Version == 0:
		return wire.CodeDenied
	case length == 0 || !e.now.Within(grant.Terms.NotBefore, grant.Terms.NotAfter):
		return wire.CodeGrantInactive
	}
	e.notBefore, e.expiresAt = max(e.notBefore, grant.Terms.NotBefore), min(e.expiresAt, grant.Terms.NotAfter)
	return wire.CodeNone
}

func (e *evaluation) byAdmin() bool {
	return e.needGrant(e.networkAccess(wire.ActionAdmin)) == wire.CodeNone
}

func (e *evaluation) needNetwork(action string) wire.Code {
	if slices.Contains(networkActions, action) && e.byAdmin() {
		return wire.CodeNone
	}
	return e.needGrant(e.networkAccess(action))
}

func (e *evaluation) issueGrant(op wire.IssueGrant) wire.Code {
	terms := op.Terms
	grant := wire.Grant{Terms: terms, Issuer: e.requester}
	if !e.byAdmin() {
		if code := e.delegate(&grant); code != wire.CodeNone {
			return code
		}
	}
	var offered bool
	grant.Tenure, offered = e.tenure(terms.Access)
	old, length := e.standing(terms.Subject, terms.Access)
	switch {
	case !offered:
		return wire.CodeNotFound
	case has[wire.Voter](e.State, terms.Subject):
		return wire.CodeReplicaKey
	case terms.Access == e.networkAccess(wire.ActionAdmin) && (terms.NotBefore != 0 || terms.NotAfter != wire.Never):
		return wire.CodeGrantTerms // or the last admin could expire
	case length > 0 && e.now.Earliest < old.Terms.NotAfter:
		return wire.CodeExists // replacing it could take a right away unannounced
	}
	grant.Version = old.Version + 1
	e.introduce(terms.Subject)
	e.stage(grant)
	return wire.CodeNone
}

// delegate makes grant a child of the requester's own.
func (e *evaluation) delegate(grant *wire.Grant) wire.Code {
	if code := e.needGrant(grant.Terms.Access); code != wire.CodeNone {
		return code
	}
	parent, length := e.standing(e.requester, grant.Terms.Access)
	if grant.Terms.NotBefore == 0 {
		grant.Terms.NotBefore = parent.Terms.NotBefore
	}
	switch {
	case !parent.Terms.Delegable:
		return wire.CodeDenied
	case grant.Terms.NotBefore < parent.Terms.NotBefore || grant.Terms.NotAfter > parent.Terms.NotAfter:
		return wire.CodeGrantTerms
	case length >= maxDelegation:
		return wire.CodeCapacity
	}
	grant.Parent = &parent.Version
	return wire.CodeNone
}

func (e *evaluation) revokeGrant(op wire.RevokeGrant) wire.Code {
	grant, length := e.standing(op.Subject, op.Access)
	// An admin's grant stands by itself, so its issuer has no say in it once no longer an admin.
	delegator := grant.Parent != nil && grant.Issuer == e.requester
	switch {
	case op.Subject != e.requester && !delegator && !e.byAdmin():
		return wire.CodeDenied
	case grant.Version == 0:
		return wire.CodeNotFound
	case length == 0:
		return wire.CodeNone
	case op.Access == e.networkAccess(wire.ActionAdmin) && !e.hasOtherAdmin(op.Subject):
		return wire.CodeLastAdmin
	}
	grant.Revoked = true
	grant.Version++
	e.stage(grant)
	e.restrict()
	return wire.CodeNone
}

func (s State) hasOtherAdmin(than wire.Key) bool {
	for grant := range scan[wire.Grant](s, accessID(s.networkAccess(wire.ActionAdmin)), wire.Key{}) {
		if !grant.Revoked && grant.Terms.Subject != than {
			return true
		}
	}
	return false
}

func (e *evaluation) register(op wire.Register) wire.Code {
	if !e.byAdmin() {
		return wire.CodeDenied
	}
	app, _ := get[wire.Application](e.State, wire.ResourceOf(op.Application))
	app.Name = op.Application
	app.Actions, app.Deployments = slices.Concat(app.Actions, op.Actions), slices.Concat(app.Deployments, op.Deployments)
	slices.Sort(app.Actions)
	slices.SortFunc(app.Deployments, wire.Key.Compare)
	app.Actions, app.Deployments = slices.Compact(app.Actions), slices.Compact(app.Deployments)
	switch {
	case len(app.Actions) == 0:
		return wire.CodeNotFound
	case len(app.Actions) > wire.MaxActions || len(app.Deployments) > wire.MaxDeployments:
		return wire.CodeCapacity
	case slices.ContainsFunc(op.Deployments, func(k wire.Key) bool { return has[wire.Voter](e.State, k) }):
		return wire.CodeReplicaKey
	}
	e.stage(app)
	return wire.CodeNone
}

func (e *evaluation) withdraw(op wire.Withdraw) wire.Code {
	if !e.byAdmin() {
		return wire.CodeDenied
	}
	app, _ := get[wire.Application](e.State, wire.ResourceOf(op.Application))
	if len(app.Actions) == 0 {
		return wire.CodeNotFound
	}
	if op.Deployment == nil {
		app = wire.Application{Name: app.Name, Tenure: app.Tenure + 1}
	} else if i := slices.Index(app.Deployments, *op.Deployment); i >= 0 {
		app.Deployments = slices.Concat(app.Deployments[:i], app.Deployments[i+1:]) // older states share the slice
	} else {
		return wire.CodeNotFound
	}
	e.stage(app)
	e.restrict()
	return wire.CodeNone
}

// authorise checks the holder before the recipient, so that a revoked device learns of its own
// revocation whoever it asks. Any holder may be its own recipient.
func (e *evaluation) authorise(op wire.Authorise) wire.Code {
	access, recipient := op.Access, e.request.Challenge.Recipient
	var code wire.Code
	var serves bool
	if app, found := get[wire.Application](e.State, access.Resource); found {
		code, serves = e.needGrant(access), slices.Contains(app.Deployments, recipient)
	} else if access == e.networkAccess(access.Action) {
		code = e.needNetwork(access.Action)
	} else if role, err := wire.ParseRole(access.Action); err == nil {
		space := wire.SpaceID(access.Resource)
		code, serves = e.needRole(space, role), e.IsMember(space, recipient)
	} else {
		code = wire.CodeNotFound
	}
	if code == wire.CodeNone && !serves && recipient != e.requester {
		return wire.CodeRecipient
	}
	return code
}
