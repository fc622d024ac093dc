package api

import (
	"context"
	"encoding/json"

	"github.com/copse-p2p/copse/node"
	"github.com/copse-p2p/copse/protocol/wire"
)

// On names a network as [node.Node.Network] does.
type On struct {
	Network string `json:"network"`
}

func (on On) find(n *node.Node) (*node.Network, error) { return n.Network(on.Network) }

// Network describes a network, with its token.
type Network struct {
	node.NetworkStatus
	Token string `json:"token"`
}

func describe(net *node.Network, err error) (Network, error) {
	if err != nil {
		return Network{}, err
	}
	return Network{net.Status(), net.Token()}, nil
}

// CreateNetwork is [node.Node.CreateNetwork], given the cards' texts.
var CreateNetwork = define("create-network", func(ctx context.Context, n *node.Node, texts []string) (Network, error) {
	cards, err := node.ParseCards(texts)
	if err != nil {
		return Network{}, err
	}
	return describe(n.CreateNetwork(ctx, cards))
})

// ReplaceRequest asks for [ReplaceCommittee].
type ReplaceRequest struct {
	On
	Cards []string `json:"cards"`
	// DryRun is [node.Network.CheckCommittee].
	DryRun bool `json:"dry_run"`
}

// ReplaceCommittee is [node.Network.ReplaceCommittee].
var ReplaceCommittee = defineIn("replace-committee", func(ctx context.Context, net *node.Network, r ReplaceRequest) (Network, error) {
	cards, err := node.ParseCards(r.Cards)
	switch {
	case err != nil:
		return Network{}, err
	case r.DryRun:
		return describe(net, net.CheckCommittee(ctx, cards))
	}
	return describe(net, net.ReplaceCommittee(ctx, cards))
})

// RecoverRequest asks for [Recover].
type RecoverRequest struct {
	// KeyFile is an absolute path.
	KeyFile string   `json:"key_file"`
	Cards   []string `json:"cards"`
}

// Recover is [node.Node.Recover].
var Recover = define("recover", func(ctx context.Context, n *node.Node, r RecoverRequest) (Network, error) {
	if len(r.Cards) == 0 {
		return describe(n.Recover(ctx, r.KeyFile, nil))
	}
	cards, err := node.ParseCards(r.Cards)
	if err != nil {
		return Network{}, err
	}
	return describe(n.Recover(ctx, r.KeyFile, &cards))
})

// Accept is [node.Node.Accept].
var Accept = define("accept", func(ctx context.Context, n *node.Node, text string) (Network, error) {
	return describe(n.Accept(ctx, text))
})

// Token is [node.Network.Token].
var Token = defineIn("token", func(_ context.Context, net *node.Network, _ On) (Network, error) {
	return describe(net, nil)
})

// Check is [node.Network.Check].
var Check = defineIn("check", func(ctx context.Context, net *node.Network, _ On) (node.Health, error) {
	return net.Check(ctx)
})

// Audit is [node.Network.Audit], with each record as [wire.Inspect] describes it.
var Audit = defineIn("audit", func(ctx context.Context, net *node.Network, _ On) ([]json.RawMessage, error) {
	records, err := net.Audit(ctx)
	if err != nil {
		return nil, err
	}
	described := make([]json.RawMessage, len(records)) // Decoded, a 64-bit number would be rounded.
	for i, r := range records {
		fields, err := wire.Inspect(wire.MustEncode(r), nil)
		if err == nil {
			described[i], err = json.Marshal(fields)
		}
		if err != nil {
			return nil, err
		}
	}
	return described, nil
})

// RegisterRequest asks for [Register].
type RegisterRequest struct {
	On
	Application string     `json:"application"`
	Actions     []string   `json:"actions"`
	Services    []node.Key `json:"services"`
}

// Register is [node.Network.Register].
var Register = defineIn("register", func(ctx context.Context, net *node.Network, r RegisterRequest) (Nothing, error) {
	return Nothing{}, net.Register(ctx, r.Application, r.Actions, r.Services)
})

// WithdrawRequest asks for [Withdraw].
type WithdrawRequest struct {
	On
	Application string    `json:"application"`
	Service     *node.Key `json:"service"`
}

// Withdraw is [node.Network.Withdraw].
var Withdraw = defineIn("withdraw", func(ctx context.Context, net *node.Network, r WithdrawRequest) (Nothing, error) {
	return Nothing{}, net.Withdraw(ctx, r.Application, r.Service)
})

// AccessRequest is about one device's access. Device is as for [node.Network.FindDevice].
type AccessRequest struct {
	On
	node.Access
	Device string `json:"device"`
}

// GrantRequest asks for [Grant].
type GrantRequest struct {
	AccessRequest
	node.GrantOptions
	// Revoke is [node.Network.RevokeGrant].
	Revoke bool `json:"revoke"`
}

// Granted says whose grant it is. A device that was given by its whole id has no name here.
type Granted struct {
	ID   node.Key `json:"id"`
	Name string   `json:"name"`
}

// Grant is [node.Network.Grant].
var Grant = defineIn("grant", func(ctx context.Context, net *node.Network, r GrantRequest) (Granted, error) {
	device, err := net.FindDevice(ctx, r.Device)
	switch {
	case err != nil:
	case r.Revoke:
		err = net.RevokeGrant(ctx, device.ID, r.Access)
	default:
		err = net.Grant(ctx, device.ID, r.Access, r.GrantOptions)
	}
	return Granted{device.ID, device.Name}, err
})

// Challenge is [node.Network.Challenge].
var Challenge = defineIn("challenge", func(ctx context.Context, net *node.Network, r AccessRequest) ([]byte, error) {
	device, err := net.FindDevice(ctx, r.Device)
	if err != nil {
		return nil, err
	}
	return net.Challenge(ctx, device.ID, r.Access)
})

// AuthoriseRequest asks for [Authorise].
type AuthoriseRequest struct {
	On
	node.Access
	Service   node.Key `json:"service"`
	Challenge []byte   `json:"challenge"`
}

// Authorise is [node.Network.Authorise] or, with no challenge, [node.Network.CheckAccess].
var Authorise = defineIn("authorise", func(ctx context.Context, net *node.Network, r AuthoriseRequest) ([]byte, error) {
	if r.Challenge == nil {
		return nil, net.CheckAccess(ctx, r.Access)
	}
	return net.Authorise(ctx, r.Service, r.Access, r.Challenge)
})

// PermitRequest asks for [CheckPermit].
type PermitRequest struct {
	On
	Challenge []byte `json:"challenge"`
	Answer    []byte `json:"answer"`
}

// CheckPermit is [node.Network.Permit]. The caller is to act at once.
var CheckPermit = defineIn("permit", func(ctx context.Context, net *node.Network, r PermitRequest) (Nothing, error) {
	_, err := net.Permit(ctx, r.Challenge, r.Answer)
	return Nothing{}, err
})
