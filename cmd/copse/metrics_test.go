package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

const operatingFiles = "../../docs/operating"

// get asks a replica's metrics listener.
func (d *device) get(path string) (status int, body string) {
	d.t.Helper()
	response, err := http.Get("http://" + decode[struct{ Metrics string }](d, "replica", "status").Metrics + path)
	check(d.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	check(d.t, err)
	return response.StatusCode, string(text)
}

func (d *device) awaitHealth(want int, cause string) {
	d.t.Helper()
	eventually(d.t, func() error {
		if status, body := d.get("/health"); status != want || !strings.HasPrefix(body, cause) {
			return fmt.Errorf("the health of %s is %d, %s", d.name, status, body)
		}
		return nil
	})
}

// total sums the series of a metric that have the labels, and reports whether there is any.
func total(scrape, name, labels string) (sum float64, found bool) {
	series := regexp.MustCompile(`(?m)^` + name + `(\{.*\})? (\S+)$`)
	for _, match := range series.FindAllStringSubmatch(scrape, -1) {
		if value, err := strconv.ParseFloat(match[2], 64); err == nil && strings.Contains(match[1], labels) {
			sum, found = sum+value, true
		}
	}
	return sum, found
}

func TestAnOperatorSeesWhatHappensToAReplica(t *testing.T) {
	t.Parallel()
	ana, stranger := newDevice(t, "ana"), newDevice(t, "stranger")
	replicas, cards := newReplicas(t)
	token := ana.must(append([]string{"network", "create"}, cards...)...)
	replicas[0].fails(exitFailed, "give --metrics a free address", "replica", "run", "--clock", "host", "--network", token, "--metrics", "9464")
	for _, r := range replicas {
		r.vote("--network", token, "--metrics", "127.0.0.1:0", "--log", "json")
	}
	r := replicas[0]
	r.awaitHealth(http.StatusOK, "ok")

	// Before any work, since an alert on a series that is born with its first event misses that.
	_, scrape := r.get("/metrics")
	rules, err := os.ReadFile(filepath.Join(operatingFiles, "alerts.yml"))
	check(t, err)
	named := regexp.MustCompile(`\b((?:copse|process|go)_\w+)(?:\{(?:job="copse")?(.*?)\})?`).FindAllStringSubmatch(string(rules), -1)
	for _, metric := range named {
		if _, served := total(scrape, metric[1], metric[2]); !served {
			t.Errorf("an alert names %s, which is not served", metric[0])
		}
	}
	if len(named) < strings.Count(string(rules), "alert:") || strings.Contains(scrape, "libp2p_") {
		t.Errorf("the alerts name %q, and the registry holds\n%s", named, scrape)
	}

	ana.fails(exitRefused, "no such", "withdraw", "door")
	stranger.try("network", "accept", token)
	stranger.fails(exitRefused, "does not know this device", "network", "check")
	replicas[3].kill()
	for range 4 {
		ana.must("network", "check")
	}
	counts := func(name, labels string) {
		t.Helper()
		eventually(t, func() error {
			for _, r := range replicas[:3] {
				_, scrape = r.get("/metrics")
				if sum, _ := total(scrape, name, labels); sum > 0 {
					return nil
				}
			}
			return fmt.Errorf("no %s{%s} in\n%s", name, labels, scrape)
		})
	}
	counts("copse_replica_executed_total", `operation="Withdraw",outcome="refuse"`)
	counts("copse_replica_rejected_total", `cause="stranger"`)
	counts("copse_replica_view_changes_total", replicas[3].replicaStatus().Key[:12])
	counts("copse_replica_request_seconds_count", "")
	counts("copse_replica_sync_seconds_count", "")
	r.awaitHealth(http.StatusOK, "ok")
	replicas[2].kill()
	r.awaitHealth(http.StatusServiceUnavailable, "isolated")

	eventually(t, func() error {
		for _, want := range []string{`"state":"voting"`, "a replica is unreachable", "refused a request", "turned a call away", "gave up on a view"} {
			if logs := r.daemon.Stderr() + replicas[1].daemon.Stderr(); !strings.Contains(logs, want) {
				return fmt.Errorf("%q is not in\n%s", want, logs)
			}
		}
		return nil
	})
	first := r.daemon
	r.stop()
	check(t, os.Truncate(filepath.Join(r.Home, "replica", "signer", "journal"), 100))
	last := r.try("replica", "run", "--clock", "host", "--log", "json")
	if !strings.Contains(last.Stderr(), `"code":5`) {
		t.Errorf("a quarantined replica logs %s", last.Stderr())
	}
	for line := range strings.Lines(first.Stderr() + last.Stderr()) {
		if !json.Valid([]byte(line)) {
			t.Errorf("this is not JSON: %s", line)
		}
	}
}
