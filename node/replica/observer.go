package replica

import (
	"cmp"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/copse-p2p/copse/node/store"
	"github.com/copse-p2p/copse/protocol/wire"
)

// An observer counts and logs what happens to an operator's replica. The others have a nil one,
// which does nothing. A label's value is a voter's key or a word of this program's, so no caller can
// add a series.
type observer struct {
	log *slog.Logger

	executions, rejections, refusals, viewChanges *prometheus.CounterVec
	requestTime, syncTime                         prometheus.Histogram
	written                                       prometheus.Counter
}

const metricPrefix = "copse_replica_"

func newObserver(log *slog.Logger, registry prometheus.Registerer) *observer {
	in := promauto.With(prometheus.WrapRegistererWithPrefix(metricPrefix, registry))
	counters := func(name, help string, labels ...string) *prometheus.CounterVec {
		return in.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	seconds := func(name, help string, least float64) prometheus.Histogram {
		return in.NewHistogram(prometheus.HistogramOpts{Name: name, Help: help, Buckets: prometheus.ExponentialBuckets(least, 2, 14)})
	}
	o := &observer{
		log:         log,
		executions:  counters("executed_total", "Requests executed, whichever replica brought them.", "operation", "outcome"),
		rejections:  counters("rejected_total", "Calls turned away without being ordered.", "cause"),
		refusals:    counters("refused_messages_total", "Messages of another replica that were wrong.", "peer"),
		viewChanges: counters("view_changes_total", "Views given up undecided.", "leader"),
		requestTime: seconds("request_seconds", "Time from a device's request to its certified reply.", 0.001),
		syncTime:    seconds("sync_seconds", "Time of one sync of the signer's files.", 0.000125),
		written:     in.NewCounter(prometheus.CounterOpts{Name: "written_bytes_total", Help: "Bytes written to the signer's files."}),
	}
	for _, cause := range rejectionNames {
		o.rejections.WithLabelValues(cause)
	}
	return o
}

// meet starts a committee's series at zero, since a rate misses what a series is born with.
func (o *observer) meet(voters [wire.Voters]wire.Key, self int) {
	if o == nil {
		return
	}
	for i, voter := range voters {
		if o.viewChanges.WithLabelValues(brief(voter)); i != self {
			o.refusals.WithLabelValues(brief(voter))
		}
	}
}

// brief is as much of a key as `copse replica status` shows.
func brief(key wire.Key) string { return key.String()[:12] }

var (
	outcomeNames   = [...]string{wire.Refuse: "refuse", wire.Permit: "permit", wire.Pending: "pending"}
	rejectionNames = map[wire.Code]string{
		wire.CodeStranger: "stranger", wire.CodeScope: "scope", wire.CodeMalformed: "malformed", wire.CodeBusy: "busy",
		wire.CodeStale: "stale", wire.CodeUnavailable: "unavailable", wire.CodeHandover: "handover", wire.CodeTicketUnknown: "ticket", wire.CodeNotMember: "not-member",
	}
)

func (o *observer) executed(requests []*wire.Request, results []wire.ExecutedResult) {
	if o == nil {
		return
	}
	for i, r := range requests {
		operation, result := r.Operation.Kind().String(), results[i].Result
		if o.executions.WithLabelValues(operation, outcomeNames[result.Outcome]).Inc(); result.Outcome == wire.Refuse {
			o.log.Info("refused a request", "operation", operation, "device", brief(r.Requester()), "cause", result.Code.String())
		}
	}
}

func (o *observer) answered(caller wire.Key, answer wire.Answer, took time.Duration) {
	if o == nil {
		return
	}
	switch answer := answer.(type) {
	case wire.Reply:
		o.requestTime.Observe(took.Seconds())
	case wire.Rejection:
		if answer.Code != wire.CodeNotFound { // the usual answer to "has the epoch ended?"
			o.rejected(caller, answer.Code)
		}
	}
}

func (o *observer) rejected(caller wire.Key, code wire.Code) {
	if o != nil {
		o.rejections.WithLabelValues(cmp.Or(rejectionNames[code], "other")).Inc()
		o.log.Info("turned a call away", "caller", brief(caller), "cause", code.String())
	}
}

func (o *observer) refusedMessage(from wire.Key, kind wire.Kind, cause error) {
	if o != nil {
		o.refusals.WithLabelValues(brief(from)).Inc()
		o.log.Warn("refused a replica's message", "peer", brief(from), "kind", kind.String(), "cause", cause)
	}
}

func (o *observer) gaveUp(view wire.View, leader wire.Key, unreachable bool) {
	if o != nil {
		o.viewChanges.WithLabelValues(brief(leader)).Inc()
		o.log.Info("gave up on a view", "view", view, "leader", brief(leader), "reachable", !unreachable)
	}
}

// An observedDisk counts what is written, and times each sync.
type observedDisk struct {
	store.Disk
	*observer
}

type observedFile struct {
	store.File
	*observer
}

func (d observedDisk) Open(name string) (store.File, error)   { return d.observe(d.Disk.Open(name)) }
func (d observedDisk) Create(name string) (store.File, error) { return d.observe(d.Disk.Create(name)) }

func (d observedDisk) observe(f store.File, err error) (store.File, error) {
	if err != nil {
		return nil, err
	}
	return observedFile{f, d.observer}, nil
}

func (d observedDisk) Sync() error {
	defer prometheus.NewTimer(d.syncTime).ObserveDuration()
	return d.Disk.Sync()
}

func (f observedFile) Sync() error {
	defer prometheus.NewTimer(f.syncTime).ObserveDuration()
	return f.File.Sync()
}

func (f observedFile) WriteAt(b []byte, at int64) (int, error) {
	f.written.Add(float64(len(b)))
	return f.File.WriteAt(b, at)
}
