package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"

	"github.com/testground/sdk-go/network"
	"github.com/testground/sdk-go/runtime"
	"github.com/testground/sdk-go/sync"
)

// The data network. Each host has a link of its own to the hub, which routes between them and runs the sync service.
var (
	hubIP      = net.IPv4(10, 77, 0, 1).To4()
	subnetMask = net.CIDRMask(16, 32)
)

// A host is the network namespace of one instance.
type host struct {
	name string
	ip   net.IP
}

// attend is a host's sidecar, for as long as the process lives. It says that the
// network is up, and carries out the instance's calls of ConfigureNetwork.
func attend(client sync.Client, params *runtime.RunParams, h host) error {
	ctx := sync.WithRunParams(context.Background(), params)
	configs := make(chan *network.Config)
	if _, err := client.Subscribe(ctx, sync.NewTopic("network:"+h.name, network.Config{}), configs); err != nil {
		return err
	}
	go func() {
		for config := range configs {
			// The client has one reader, which a further config must not hold up.
			go func() {
				err := h.configure(config)
				if err == nil {
					_, err = client.SignalEntry(ctx, config.CallbackState)
				}
				if err != nil { // The instance gets no callback, and times out.
					fmt.Fprintf(os.Stderr, "launch: configure the network of %s: %v\n", params.TestGroupID, err)
				}
			}()
		}
	}()
	_, err := client.SignalEntry(ctx, "network-initialized")
	return err
}

var errShaping = errors.New("this sidecar can only drop or accept the packets to a subnet; use Testground's local:docker")

func (h host) configure(config *network.Config) error {
	if !config.Enable || config.IPv4 != nil || config.IPv6 != nil || config.Default != (network.LinkShape{}) {
		return errShaping
	}
	for _, rule := range config.Rules {
		if rule.LinkShape != (network.LinkShape{Filter: rule.Filter}) || rule.Filter == network.Reject {
			return errShaping
		}
		if err := h.drop(&rule.Subnet.IPNet, rule.Filter == network.Drop); err != nil {
			return err
		}
	}
	return nil
}
