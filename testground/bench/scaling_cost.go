package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"github.com/prometheus/procfs"

	"github.com/copse-p2p/copse/internal/rig"
	"github.com/copse-p2p/copse/protocol/wire"
)

// A cost is counts, which a busy machine moves far less than it moves the time of day. Those of a
// replica are the mean of the four.
type cost [costs]float64

const (
	replicaTime = iota
	replicaSyncs
	replicaWritten
	committeeBytes
	decisions
	deviceTime
	deviceBytes
	costs
)

func costRows(load string) (rows [costs]metric) {
	for i, row := range [costs][2]string{
		replicaTime: {"replica-cpu", "µs"}, replicaSyncs: {"replica-syncs", "syncs"}, replicaWritten: {"replica-disk", "bytes"},
		committeeBytes: {"committee-net", "bytes"}, decisions: {"decisions", "requests"},
		deviceTime: {"device-cpu", "µs"}, deviceBytes: {"device-net", "bytes"},
	} {
		rows[i] = metric{row: "scaling/" + load + "/" + row[0], unit: row[1]}
	}
	return rows
}

// cost returns that of doing the drill's thing once, after a tenth as many to warm up.
func (w drill) cost(ctx context.Context, c *copseReplicas) (each cost, err error) {
	if err := w.run(ctx, w.times/10); err != nil {
		return each, err
	}
	before, err1 := w.spent(ctx, c)
	err = w.run(ctx, w.times)
	after, err2 := w.spent(ctx, c)
	for i := range each {
		each[i] = (after[i] - before[i]) / float64(w.times*len(w.loops))
	}
	return each, errors.Join(err, err1, err2)
}

// spent returns all that has been spent since the processes started.
func (w drill) spent(ctx context.Context, c *copseReplicas) (sum cost, err error) {
	var ports []int
	for i, home := range c.homes {
		if err := sum.addReplica(ctx, home); err != nil {
			return sum, err
		}
		port, err := portOf(c.token.Ingresses[i].Multiaddrs()[0].String())
		if err != nil {
			return sum, err
		}
		ports = append(ports, port)
	}
	bytes, err := socketBytes(ctx, ports...)
	if sum[committeeBytes] = float64(bytes); err != nil {
		return sum, err
	}
	if len(w.daemons) == 0 {
		sum[deviceTime], err = processorMicros(os.Getpid())
		return sum, err
	}
	// The first daemon is the writer, and the others are the ones that hear of it.
	hearers := float64(len(w.daemons) - 1)
	for _, p := range w.daemons[1:] {
		micros, err := processorMicros(p.PID())
		if sum[deviceTime] += micros / hearers; err != nil {
			return sum, err
		}
	}
	bytes, err = socketBytes(ctx, w.ports...)
	sum[deviceBytes] = float64(bytes) / hearers
	return sum, err
}

// processorMicros is a process's time in user and kernel mode: what getrusage would tell it.
func processorMicros(pid int) (float64, error) {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return 0, err
	}
	stat, err := process.Stat()
	return stat.CPUTime() * 1e6, err
}

func (c *cost) addReplica(ctx context.Context, home rig.Device) error {
	var status struct{ Metrics string }
	if err := home.JSON(ctx, &status, "replica", "status"); err != nil {
		return err
	}
	response, err := http.Get("http://" + status.Metrics + "/metrics")
	if err != nil {
		return err
	}
	defer response.Body.Close()
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(response.Body)
	if err != nil {
		return err
	}
	for i, name := range map[int]string{
		replicaTime: "process_cpu_seconds_total", replicaSyncs: "copse_replica_sync_seconds",
		replicaWritten: "copse_replica_written_bytes_total", decisions: "copse_replica_executed_total",
	} {
		if families[name] == nil {
			return fmt.Errorf("a replica does not serve %s", name)
		}
		for _, series := range families[name].GetMetric() {
			count := series.GetCounter().GetValue() + float64(series.GetHistogram().GetSampleCount())
			if i == replicaTime {
				count *= 1e6
			}
			c[i] += count / wire.Voters
		}
	}
	return nil
}
