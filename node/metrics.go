package node

import (
	"fmt"
	"net"
	"net/http"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"golang.org/x/net/netutil"

	"github.com/copse-p2p/copse/node/replica"
)

// A metricsServer answers /metrics and /health for one replica, from a registry of its own.
type metricsServer struct {
	listener net.Listener
	registry *prometheus.Registry
	http     http.Server
	serving  sync.WaitGroup
}

// listenForMetrics comes before the signer starts, so that a wrong address costs no restart of it.
func listenForMetrics(address string) (*metricsServer, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("serve metrics: %w; give --metrics a free address, such as 127.0.0.1:9464", err)
	}
	s := &metricsServer{listener: netutil.LimitListener(listener, maxScrapers), registry: prometheus.NewRegistry()}
	s.registry.MustRegister(collectors.NewBuildInfoCollector(), collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return s, nil
}

func (s *metricsServer) serve(signer *replica.Operator) {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(s.registry, promhttp.HandlerOpts{MaxRequestsInFlight: maxScrapes}))
	mux.HandleFunc("GET /health", func(w http.ResponseWriter, r *http.Request) {
		if err := signer.Health(r.Context()); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		} else {
			fmt.Fprintln(w, "ok")
		}
	})
	s.http.Handler, s.http.MaxHeaderBytes = mux, maxScrapeHeader
	s.http.ReadTimeout, s.http.WriteTimeout = scrapeTimeout, scrapeTimeout
	s.serving.Go(func() { _ = s.http.Serve(s.listener) }) // It retries until Close.
}

func (s *metricsServer) Close() error {
	defer s.serving.Wait()
	defer s.listener.Close() // in case it was never served
	return s.http.Close()
}
