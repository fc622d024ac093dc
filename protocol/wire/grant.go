package wire

import (
	"crypto/sha256"
	"errors"
	"fmt"
)

func init() {
	register[IssueGrant]("IssueGrant")
	register[RevokeGrant]("RevokeGrant")
	register[Register]("Register")
	register[Withdraw]("Withdraw")
}

// Terms say what a grant gives.
type Terms struct {
	_         struct{} `cbor:",toarray"`
	Subject   Key
	Access    Access
	NotBefore Millis // zero for at once
	NotAfter  Millis // Never for no end
	Delegable bool
}

// Never is the expiry of what does not expire.
const Never = ^Millis(0)

// The actions on the network itself. An admin has the others too.
const (
	ActionAdmin        = "admin"
	ActionCreateSpace  = "create-space"
	ActionInspectAudit = "inspect-audit"
)

// NetworkAccess is one of the actions on the network itself.
func NetworkAccess(network NetworkID, action string) Access {
	return Access{Resource: Digest(network), Action: action}
}

// ResourceOf returns the resource of the application with that name.
func ResourceOf(application string) Digest {
	return sha256.Sum256([]byte("Copse/Application/1\x00" + application))
}

// ApplicationAccess is one of the actions on an application.
func ApplicationAccess(application, action string) Access {
	return Access{Resource: ResourceOf(application), Action: action}
}

// IssueGrant makes a Grant. A network admin's stands by itself; anyone else's is delegated from
// the requester's own grant of that access.
type IssueGrant struct {
	_     struct{} `cbor:",toarray"`
	Terms Terms
}

func (IssueGrant) Kind() Kind   { return 69 }
func (IssueGrant) Class() Class { return Mutation }

func (op IssueGrant) validate() error {
	if op.Terms.NotBefore >= op.Terms.NotAfter {
		return errors.New("the grant would end before it begins")
	}
	return op.Terms.Access.validate()
}

// RevokeGrant ends a grant, and all that were delegated from it.
type RevokeGrant struct {
	_       struct{} `cbor:",toarray"`
	Subject Key
	Access  Access
}

func (RevokeGrant) Kind() Kind         { return 70 }
func (RevokeGrant) Class() Class       { return Mutation }
func (op RevokeGrant) validate() error { return op.Access.validate() }

// Register names an application, or adds actions and deployments to one.
type Register struct {
	_           struct{} `cbor:",toarray"`
	Application string
	Actions     []string
	Deployments []Key
}

func (Register) Kind() Kind   { return 71 }
func (Register) Class() Class { return Mutation }

func (op Register) validate() error {
	if len(op.Actions) > MaxActions || len(op.Deployments) > MaxDeployments {
		return fmt.Errorf("an application has at most %d actions and %d deployments", MaxActions, MaxDeployments)
	}
	for _, action := range op.Actions {
		if err := CheckName(action); err != nil {
			return err
		}
	}
	return CheckName(op.Application)
}

// Withdraw takes one deployment from an application, or with none, ends the application and its grants.
type Withdraw struct {
	_           struct{} `cbor:",toarray"`
	Application string
	Deployment  *Key
}

func (Withdraw) Kind() Kind         { return 72 }
func (Withdraw) Class() Class       { return Mutation }
func (op Withdraw) validate() error { return CheckName(op.Application) }
