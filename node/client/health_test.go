package client

import (
	"testing"

	"github.com/copse-p2p/copse/protocol/wire"
)

func TestOnlyAMemberLearnsHowTheReplicasAre(t *testing.T) {
	t.Parallel()
	n := startNetwork(t)
	for _, r := range must(n.admit(wire.Reader).Survey(t.Context(), n.space))(t) {
		if r.Err != nil || r.State == "" || r.Now == 0 || r.Clock == "" {
			t.Errorf("a member got %+v", r)
		}
	}
	for _, r := range must(n.stranger().Survey(t.Context(), n.space))(t) {
		is(t, r.Err, wire.Rejection{Code: wire.CodeNotMember})
	}
}
