package replica

import (
	"context"
	"slices"
	"strings"

	"github.com/copse-p2p/copse/protocol/wire"
)

// health tells a member how the replicas here are doing.
func (n *served) health(ctx context.Context, caller wire.Key, space wire.SpaceID) wire.Answer {
	if !slices.ContainsFunc(n.replicas, func(r *Replica) bool { return r.seen.Load().state.IsMember(space, caller) }) {
		return wire.Rejection{Code: wire.CodeNotMember}
	}
	var answer wire.HealthAnswer
	for _, r := range n.replicas {
		s, running := ask(ctx, r, (*driver).status)
		if ctx.Err() != nil {
			return nil
		}
		if !running {
			s = r.Status() // One that has halted may hold the evidence of why.
		}
		h := wire.Health{
			Key: s.Key, State: string(s.State), Epoch: s.Epoch, Height: s.Height, Evidence: uint64(len(s.Evidence)),
			Clock: strings.ToValidUTF8(s.Clock[:min(len(s.Clock), wire.MaxTextBytes)], ""),
		}
		if now, err := r.driver.clock.Now(); err == nil {
			h.Now = now
		}
		answer.Replicas = append(answer.Replicas, h)
	}
	return answer
}
