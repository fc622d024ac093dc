package rig

import (
	"net"
	"net/netip"
	"os"
	"testing"
	"time"
)

func TestRootInternetDelaysTranslatesAndPartitions(t *testing.T) {
	if os.Getenv("COPSE_ROOT") == "" {
		t.Skip("set COPSE_ROOT=1, as root")
	}
	must := func(h *Host, err error) *Host {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return h
	}
	var internet Internet
	defer internet.Close()
	server, nat := must(internet.Host()), must(internet.NAT(Cone))
	inside := must(nat.Inside())

	var listener net.Listener
	must(nil, server.Do(func() (err error) { listener, err = net.Listen("tcp", ":80"); return err }))
	defer listener.Close()
	dial := func(from *Host, to netip.Addr, patience time.Duration) error {
		return from.Do(func() error {
			conn, err := net.DialTimeout("tcp", netip.AddrPortFrom(to, 80).String(), patience)
			if err == nil {
				err = conn.Close()
			}
			return err
		})
	}

	const delay = 40 * time.Millisecond
	internet.SetPaths(func(_, _ *Host) Path { return Path{Delay: delay} })
	start := time.Now()
	must(nil, dial(inside, server.IP, time.Minute))
	if took := time.Since(start); took < 2*delay {
		t.Errorf("a round trip took %v", took)
	}
	conn, err := listener.Accept()
	must(nil, err)
	defer conn.Close()
	if from := netip.MustParseAddrPort(conn.RemoteAddr().String()).Addr(); from != nat.IP {
		t.Errorf("the connection came from %v, and the NAT is %v", from, nat.IP)
	}

	must(nil, server.Renumber())
	must(nil, dial(nat, server.IP6, time.Minute))

	internet.SetPaths(func(_, _ *Host) Path { return Path{Loss: 1} })
	if dial(inside, server.IP, time.Second) == nil || internet.Lost() == 0 {
		t.Errorf("connected across a partition that lost %d packets", internet.Lost())
	}
}
