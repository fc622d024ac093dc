package node

import (
	"cmp"
	"context"
	"slices"
	"time"

	manet "github.com/multiformats/go-multiaddr/net"

	"github.com/copse-p2p/copse/internal/p2p"
	"github.com/copse-p2p/copse/protocol/wire"
)

// A Survey is how a committee's replicas say that they are doing. Only NetworkStatus is certified.
type Survey struct {
	NetworkStatus
	// Host is the device in which all four run, if they do.
	Host *Key `json:"host"`
	// FailureDomains counts the machines that the four seem to run on. There may be fewer.
	FailureDomains int               `json:"failure_domains"`
	Replicas       []SurveyedReplica `json:"replicas"`
}

// A SurveyedReplica is one voter's word about itself. All but Key and Machine may hold its own text.
type SurveyedReplica struct {
	Key Key `json:"key"`
	// Machine is the address at which this device reaches it, if it has a host of its own.
	Machine string `json:"machine,omitzero"`
	// Silent says why it did not answer. The fields below are then zero.
	Silent    string        `json:"silent,omitzero"`
	RoundTrip time.Duration `json:"round_trip_ns"`
	State     string        `json:"state"`
	Epoch     wire.Epoch    `json:"epoch"`
	Height    wire.Height   `json:"height"`
	// Clock says how its error is bounded, or why it is not.
	Clock string `json:"clock"`
	// Ahead is how far its clock is ahead of this device's, to within half of RoundTrip. It is nil without a healthy clock.
	Ahead *time.Duration `json:"ahead_ns"`
	// Evidence counts the proofs that it holds of a replica's misbehaviour.
	Evidence uint64 `json:"evidence"`
}

// Survey asks each replica of the space's committee how it is doing. It needs no quorum, and orders nothing.
func (s *membership) Survey(ctx context.Context) (Survey, error) {
	ctx, cancel := context.WithTimeout(ctx, surveyPatience)
	defer cancel()
	reports, err := s.network.client.Survey(ctx, s.id)
	if err != nil {
		return Survey{}, err
	}
	survey, cards := Survey{NetworkStatus: s.network.Status()}, s.network.client.Token().Ingresses
	machines, hosted := map[string]bool{}, 0
	for _, report := range reports {
		r := SurveyedReplica{Key: report.Key}
		if i := slices.IndexFunc(cards, func(c Card) bool { return c.Key == r.Key }); i >= 0 {
			r.Machine = machineOf(cards[i])
			machines[cmp.Or(r.Machine, r.Key.String())] = true
		} else {
			machines[""] = true
			hosted++
		}
		if report.Err != nil {
			r.Silent = report.Err.Error()
		} else {
			r.RoundTrip, r.State, r.Epoch, r.Height = report.RoundTrip, report.State, report.Epoch, report.Height
			r.Clock, r.Evidence = report.Clock, report.Evidence
			if report.Now != 0 {
				r.Ahead = new(time.UnixMilli(int64(report.Now)).Sub(report.Asked.Add(report.RoundTrip / 2)))
			}
		}
		survey.Replicas = append(survey.Replicas, r)
	}
	if survey.FailureDomains = len(machines); hosted == wire.Voters && len(cards) > 0 {
		survey.Host = &cards[0].Key
	}
	return survey, nil
}

// machineOf is the IP address or the name in a card's first direct address, which is the one in use, if any is.
func machineOf(card Card) string {
	for _, addr := range card.Multiaddrs() {
		if p2p.IsCircuit(addr) || len(addr) == 0 {
			continue
		}
		if manet.IsIPLoopback(addr) {
			return "localhost"
		}
		return addr[0].Value()
	}
	return ""
}
