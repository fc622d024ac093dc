package replica

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/copse-p2p/copse/internal/p2p/p2ptest"
	"github.com/copse-p2p/copse/node/clock"
	"github.com/copse-p2p/copse/protocol/wire"
)

func TestAFloodIsLoggedAtABoundedRateAndHidesNothingElse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		log := throttled(slog.New(slog.NewTextHandler(&out, nil)))
		for i := range 1000 {
			log.With("caller", i).Info("flood")
		}
		log.Info("another")
		time.Sleep(logEvery)
		log.Info("flood")
		if text := out.String(); strings.Count(text, "flood") != logBurst+1 || !strings.Contains(text, "another") ||
			!strings.HasSuffix(text, fmt.Sprintf("dropped=%d\n", 1000-logBurst)) {
			t.Error(text)
		}
	})
}

func TestEvidenceAndChangesAreLoggedOnce(t *testing.T) {
	var out strings.Builder
	log := slog.New(slog.NewTextHandler(&out, nil))
	was := vitals{Status: Status{State: Voting, Peers: []Peer{{Reachable: true}}, Evidence: []string{"older"}}}
	is := vitals{Status: Status{State: NoClock, Peers: []Peer{{}}, Evidence: []string{"newer", "older"}}}
	is.logSince(was, log)
	is.logSince(is, log)
	for want, times := range map[string]int{"state=no-clock": 1, "is unreachable": 1, "evidence=newer": 1, "older": 0} {
		if strings.Count(out.String(), want) != times {
			t.Errorf("want %q %d times:\n%s", want, times, &out)
		}
	}
}

func TestAStuckSignerIsUnhealthyAndHoldsNobodyUp(t *testing.T) {
	dir := t.TempDir()
	voters := [wire.Voters]wire.Key{must(Init(dir)), simSigner(1).Key(), simSigner(2).Key(), simSigner(3).Key()}
	o := must(Operate(Config{
		Dir: dir, Token: must(wire.NewToken(voters, simSigner(4).Key(), simSigner(5).Key(), simEpoch, nil)),
		Host: p2ptest.Host(t, must(LoadKey(dir)).PrivateKey()), Clock: clock.NewHost(),
	}))
	defer o.Close()
	hung := make(chan struct{})
	defer close(hung)
	o.replica.Load().post(t.Context(), func() { <-hung })

	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	if err := o.Health(ctx); err == nil || !strings.HasPrefix(err.Error(), "stalled") {
		t.Errorf("its health is %v", err)
	}
}
