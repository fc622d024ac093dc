package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"runtime"
	"slices"
	"sync/atomic"
	"time"

	ma "github.com/multiformats/go-multiaddr"
	"github.com/testground/sdk-go/run"
	sdk "github.com/testground/sdk-go/runtime"
	"github.com/testground/sdk-go/sync"

	"github.com/copse-p2p/copse/internal/rig"
	"github.com/copse-p2p/copse/node"
)

const (
	logName   = "copse.log"
	pollEvery = 20 * time.Millisecond
)

// An instance is to a script what testing.T is to a test. The first failure, in
// any goroutine, ends the process, so nothing is cancelled or closed after one.
type instance struct {
	*sdk.RunEnv
	*run.InitContext
	ctx    context.Context
	seq    int            // in its group, from 1
	sizes  map[string]int // of the groups
	dir    string         // for homes and folders
	listen []ma.Multiaddr
	log    *slog.Logger

	meter   meter
	parts   []io.Closer
	retries atomic.Int64
	doing   atomic.Pointer[string]
	verdict chan error
}

// perform plays this instance's part.
func perform(env *sdk.RunEnv, init *run.InitContext) error {
	part := cases[env.TestCase][env.TestGroupID]
	if part == nil {
		return fmt.Errorf("the case %q has no group %q; start from its composition", env.TestCase, env.TestGroupID)
	}
	x := &instance{RunEnv: env, InitContext: init, ctx: context.Background(), verdict: make(chan error, 1)}
	timeout := x.duration("timeout")
	x.do("starting")
	go func() {
		x.enter()
		part(x)
		x.leave()
		x.verdict <- nil
	}()
	select {
	case err := <-x.verdict:
		return err
	case <-time.After(timeout):
		return fmt.Errorf("after %v, still %s", timeout, *x.doing.Load())
	}
}

func (x *instance) enter() {
	ip, err := x.NetClient.GetDataNetworkIP()
	x.check(err)
	x.listen = []ma.Multiaddr{ma.StringCast(fmt.Sprintf("/ip4/%s/tcp/0", ip))}
	if ip.IsLoopback() {
		x.listen[0] = ma.StringCast(rig.LoopbackOf(x.TestOutputsPath))
	}
	log, err := x.CreateRawAsset(logName)
	x.check(err)
	x.log = slog.New(slog.NewTextHandler(log, nil))

	if before, crashed := x.formerLife(); crashed {
		x.seq, x.dir = before.Seq, before.Dir
	} else {
		x.seq = int(x.GroupSeq)
		x.dir, err = os.MkdirTemp(x.TestTempPath, "copse-plan-")
		x.check(err)
		tell(x, "roll", x.TestGroupID)
	}
	x.sizes = map[string]int{}
	for _, group := range gather[string](x, "roll", x.TestInstanceCount) {
		x.sizes[group]++
	}
	x.startMeter()
}

// leave keeps the instance's parts running until every other has made its checks.
func (x *instance) leave() {
	x.wait("end")
	x.stopMeter()
	x.figure("calls repeated", float64(x.retries.Load()))
	x.do("closing")
	for _, part := range slices.Backward(x.parts) {
		x.check(part.Close())
	}
	x.check(os.RemoveAll(x.dir))
}

func (x *instance) closeAtEnd(part io.Closer) { x.parts = append(x.parts, part) }

// do says what the instance was at, if it times out.
func (x *instance) do(what string) { x.doing.Store(&what) }

// require fails the instance unless ok.
func (x *instance) require(ok bool, format string, args ...any) {
	if !ok {
		x.verdict <- fmt.Errorf(format, args...)
		runtime.Goexit()
	}
}

func (x *instance) check(err error) { x.require(err == nil, "%s: %w", *x.doing.Load(), err) }

func (x *instance) duration(param string) time.Duration {
	d, err := time.ParseDuration(x.StringParam(param))
	if err != nil {
		panic(fmt.Errorf("parameter %s: %w", param, err)) // as the SDK's own readers do
	}
	return d
}

// until waits for a condition.
func (x *instance) until(what string, holds func() bool) {
	x.do("waiting until " + what)
	for !holds() {
		time.Sleep(pollEvery)
	}
}

// insist repeats a call while it gets no answer in time, as a user would. Any other error fails the instance.
func (x *instance) insist(what string, call func() error) {
	for {
		err := call()
		if !errors.Is(err, node.ErrNoQuorum) && !errors.Is(err, node.ErrUnavailable) && !errors.Is(err, node.ErrIncomplete) {
			x.require(err == nil, "%s: %w", what, err)
			return
		}
		x.retries.Add(1)
		x.do(fmt.Sprintf("repeating %q after: %v", what, err))
		x.log.Warn("repeating a call", "call", what, "cause", err)
		time.Sleep(pollEvery)
	}
}

// wait returns when all instances have come to a stage.
func (x *instance) wait(stage string) {
	x.do(fmt.Sprintf("waiting for the others at the stage %q", stage))
	_, err := x.SyncClient.SignalAndWait(x.ctx, sync.State("stage "+stage), x.TestInstanceCount)
	x.check(err)
}

// meet is wait, for a stage that the plots are to show.
func (x *instance) meet(stage string) {
	x.wait(stage)
	x.mark(stage)
}

// tell publishes a value, of less than 32 KiB as JSON.
func tell[T any](x *instance, topic string, value T) {
	_, err := x.SyncClient.Publish(x.ctx, sync.NewTopic(topic, value), value)
	x.check(err)
}

// gather returns a topic's first n values, which are in the same order for every instance.
func gather[T any](x *instance, topic string, n int) []T {
	x.do(fmt.Sprintf("waiting for %d of %q", n, topic))
	// A subscription that is cancelled or left full can stop the SDK's one reader. No topic has more values than there are instances.
	arrivals, values := make(chan T, x.TestInstanceCount), make([]T, n)
	_, err := x.SyncClient.Subscribe(x.ctx, sync.NewTopic(topic, values[0]), arrivals)
	x.check(err)
	for i := range values {
		values[i] = <-arrivals
	}
	return values
}

// hear returns a topic's first value.
func hear[T any](x *instance, topic string) T { return gather[T](x, topic, 1)[0] }
