package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/testground/sdk-go/ptypes"
	"github.com/testground/sdk-go/runtime"
	"github.com/testground/sdk-go/sync"
	service "github.com/testground/sync-service"
	"github.com/testground/testground/pkg/api"
	"github.com/testground/testground/pkg/logging"
	"go.uber.org/zap"
)

// grace is how long the other instances may go on after one has failed, to give their own verdicts.
const grace = 2 * time.Second

// maxCauses is how many different failures a report lists.
const maxCauses = 8

// A run is one execution of a composition.
type run struct {
	*api.Composition
	id        string
	dir       string // of its outputs and report
	began     time.Time
	took      time.Duration
	instances []*instance
	ended     []*instance // in that order
}

// An instance is one process of a run.
type instance struct {
	group   string
	index   int
	outputs string
	failure error // nil if it has recorded its success
}

func (i *instance) String() string { return fmt.Sprintf("%s/%d", i.group, i.index) }

// A runner is the launcher inside its namespaces.
type runner struct {
	scratch  string
	profiles map[string]string
	hub      *hub
	sidecar  sync.Client // nil if there is to be none
}

func runAll(o options, compositions []*api.Composition, scratch string) error {
	hub, err := newHub()
	if err != nil {
		return err
	}
	r := runner{scratch: scratch, hub: hub}
	if r.sidecar, err = serveSync(); err != nil {
		return err
	}
	if o.noSidecar {
		r.sidecar = nil
	}
	if o.profile {
		r.profiles = map[string]string{"cpu": ""}
	}
	var verdict error
	for i, c := range compositions {
		run := &run{Composition: c, began: time.Now()}
		run.id = fmt.Sprintf("%s-%d-%s", run.began.UTC().Format("20060102-150405"), i+1, c.Global.Case)
		if run.dir, err = filepath.Abs(filepath.Join(o.out, run.id)); err != nil {
			return err
		}
		if err := r.execute(run); err != nil {
			return err
		}
		report, err := run.report()
		if err != nil {
			return err
		}
		fmt.Printf("%-12s  %s  %s\n", c.Global.Case, run.summary(), report)
		for _, failure := range run.failures() {
			fmt.Println("  ", failure)
			verdict = errFailed
		}
	}
	return verdict
}

// serveSync starts the sync service, which lives as long as the process, and returns a client of it.
// It binds every interface and asks for no password, which is harmless only in these namespaces.
func serveSync() (sync.Client, error) {
	logging.SetLevel(zap.ErrorLevel)
	state, err := service.NewDefaultService(context.Background(), logging.S())
	if err != nil {
		return nil, err
	}
	server, err := service.NewServer(state, 0)
	if err != nil {
		return nil, err
	}
	go func() { _ = server.Serve() }() // Its clients report its failure.
	if err := errors.Join(os.Setenv(sync.EnvServiceHost, hubIP.String()), os.Setenv(sync.EnvServicePort, strconv.Itoa(server.Port()))); err != nil {
		return nil, err
	}
	return sync.NewGenericClient(context.Background(), logging.S())
}

// execute returns when every instance has ended.
func (r runner) execute(run *run) (err error) {
	temp, err := os.MkdirTemp(r.scratch, "run")
	if err != nil {
		return err
	}
	ctx, kill := context.WithCancel(context.Background())
	exits := make(chan *instance)
	defer func() {
		if err != nil {
			kill()
		}
		for range run.instances {
			i := <-exits
			if run.ended = append(run.ended, i); i.failure != nil {
				time.AfterFunc(grace, kill)
			}
		}
		kill()
		run.took = time.Since(run.began)
		err = errors.Join(err, os.RemoveAll(temp))
	}()
	for _, g := range run.Groups {
		for index := range int(g.CalculatedInstanceCount()) {
			i := &instance{group: g.ID, index: index, outputs: filepath.Join(run.dir, g.ID, strconv.Itoa(index))}
			cmd, err := r.start(ctx, niceness(g), &runtime.RunParams{
				TestPlan: run.Global.Plan, TestCase: run.Global.Case, TestRun: run.id, TestStartTime: run.began,
				TestInstanceCount: int(run.Global.TotalInstances), TestInstanceParams: g.Run.TestParams,
				TestGroupID: g.ID, TestGroupInstanceCount: int(g.CalculatedInstanceCount()),
				TestOutputsPath: i.outputs, TestTempPath: temp, TestCaptureProfiles: r.profiles,
				TestSidecar: r.sidecar != nil, TestSubnet: &ptypes.IPNet{IPNet: net.IPNet{IP: hubIP.Mask(subnetMask), Mask: subnetMask}},
			})
			if err != nil {
				return fmt.Errorf("start %v: %w", i, err)
			}
			run.instances = append(run.instances, i)
			go func() {
				exit := cmd.Wait()
				i.failure = verdictOf(i.outputs, exit, ctx.Err() != nil)
				exits <- i
			}()
		}
	}
	return nil
}

func (r runner) start(ctx context.Context, nice int, params *runtime.RunParams) (*exec.Cmd, error) {
	if err := os.MkdirAll(params.TestOutputsPath, 0o777); err != nil {
		return nil, err
	}
	stderr, err := os.Create(filepath.Join(params.TestOutputsPath, stderrName))
	if err != nil {
		return nil, err
	}
	defer stderr.Close()
	cmd := exec.CommandContext(ctx, planIn(r.scratch))
	cmd.Stderr = stderr
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, runtime.EnvInfluxDBURL+"=") })
	for name, value := range params.ToEnvVars() {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	if r.sidecar == nil {
		return cmd, cmd.Start()
	}
	host, err := r.hub.start(cmd, nice)
	if err == nil {
		err = attend(r.sidecar, params, host)
	}
	return cmd, err
}

// failures lists what went wrong, the first thing first and each cause once.
func (r *run) failures() (lines []string) {
	who, causes := map[string][]string{}, []string{}
	for _, i := range r.ended {
		if i.failure != nil {
			cause := i.failure.Error()
			if who[cause] = append(who[cause], i.String()); len(who[cause]) == 1 {
				causes = append(causes, cause)
			}
		}
	}
	for n, cause := range causes {
		if n == maxCauses {
			return append(lines, fmt.Sprintf("and %d more causes, in each instance's run.out", len(causes)-n))
		}
		names := who[cause][0]
		if more := len(who[cause]) - 1; more > 0 {
			names += fmt.Sprintf(" and %d more", more)
		}
		lines = append(lines, names+": "+cause)
	}
	return lines
}

func (r *run) summary() string {
	word := "passed"
	if r.failures() != nil {
		word = "FAILED"
	}
	return fmt.Sprintf("%s with %d instances in %.1f s", word, len(r.instances), r.took.Seconds())
}
