package node

import (
	"context"
	"time"

	"github.com/copse-p2p/copse/protocol/wire"
)

// Token is the text of the network's trust anchor, with the addresses that it has now. It holds no secret.
func (net *Network) Token() string { return wire.FormatText(net.client.Token()) }

// A Health is the outcome of one certified read.
type Health struct {
	NetworkStatus
	// Answered holds the replicas whose signatures certified it: any three, or all four.
	Answered []Key         `json:"answered"`
	Voters   []Key         `json:"voters"`
	Took     time.Duration `json:"took_ns"`
}

// Check makes one certified read.
func (net *Network) Check(ctx context.Context) (Health, error) {
	// Dialling and learning the time are not what is being measured.
	if _, err := net.client.Time(ctx); err != nil {
		return Health{}, err
	}
	start := time.Now()
	if _, err := net.client.StreamStatus(ctx); err != nil {
		return Health{}, err
	}
	took, voters := time.Since(start), net.client.Token().Descriptor.Voters
	return Health{net.Status(), net.client.Status().Signers, voters[:], took}, nil
}

// Audit reads all of the network's governance records as they stood at one point. It
// takes a network admin, or a grant of inspect-audit.
func (net *Network) Audit(ctx context.Context) ([]wire.Record, error) {
	audit, err := net.client.Audit(ctx)
	if err != nil {
		return nil, err
	}
	return audit.Records, nil
}
