// Plan is Copse's Testground plan. Each process is one instance of one case, and
// runs the product's own replicas, clients or devices.
//
// A case is a script that all of its instances follow, each in the part of its
// group. They learn of each other through the sync service alone. A pass
// condition counts or compares, and never times: only the parameter "timeout"
// knows how slow is too slow.
package main

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/testground/sdk-go/run"
	sdk "github.com/testground/sdk-go/runtime"
	"github.com/testground/sdk-go/sync"
)

// The groups of a composition.
const (
	replicas   = "replicas"
	successors = "successors"
	clients    = "clients"
	founder    = "founder"
	devices    = "devices"
	revoked    = "revoked"
	latecomer  = "latecomer"
)

// A script holds each group's part in a case.
type script map[string]func(*instance)

var cases = map[string]script{
	"load":         loadCase,
	"leader-crash": leaderCrashCase,
	"split":        splitCase,
	"byzantine":    byzantineCase,
	"catch-up":     catchUpCase,
	"handover":     handoverCase,
	"revocation":   revocationCase,
	"converge":     convergeCase,
	"fan-out":      fanOutCase,
}

func main() {
	run.HTTPListenAddr = "none" // Otherwise the SDK serves pprof on every interface.
	run.InitSyncClientFactory = func(ctx context.Context, env *sdk.RunEnv) sync.Client {
		patient := &patientContext{Context: ctx}
		defer patient.connected.Store(true)
		return lenientClient{sync.MustBoundClient(patient, env)}
	}
	run.Invoke(perform)
}

// A patientContext never ends, but claims a deadline that has passed, so that one derived
// from it sets no timer. The SDK gives a write to the sync service one second and then
// drops the connection, and on a crowded machine an instance may not run for that long.
type patientContext struct {
	context.Context
	connected atomic.Bool // A dial does go by the deadline.
}

func (c *patientContext) Deadline() (time.Time, bool) { return time.Unix(0, 0), c.connected.Load() }

// A lenientClient does not mind a slow goodbye, at which the SDK would panic after the verdict.
type lenientClient struct{ sync.Client }

func (c lenientClient) Close() error {
	_ = c.Client.Close()
	return nil
}
