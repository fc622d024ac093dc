package p2p

import (
	"errors"
	"slices"
	"strconv"
	"time"

	natpmp "github.com/jackpal/go-nat-pmp"
	"github.com/libp2p/go-netroute"
	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"
)

// libp2p maps ports by UPnP. Its NAT-PMP never finds the router on Linux, since it asks for
// the route to 0.0.0.0, which go-netroute refuses. So the host speaks that itself.

// mapPorts keeps the listening ports forwarded, until Close. The router then lets them lapse.
func (h *Host) mapPorts() {
	for h.life.Err() == nil {
		mapped, _ := h.askRouter() // Most routers do not speak it.
		h.mapped.Store(&mapped)
		select {
		case <-time.After(remapEvery):
		case <-h.life.Done():
		}
	}
}

func (h *Host) askRouter() (mapped []ma.Multiaddr, _ error) {
	routes, err := netroute.New()
	if err != nil {
		return nil, err
	}
	_, gateway, _, err := routes.Route(anywhere)
	if err != nil || gateway == nil {
		return nil, errors.Join(err, errors.New("there is no router"))
	}
	router := natpmp.NewClientWithTimeout(gateway, routerTimeout)
	outside, err := router.GetExternalAddress()
	if err != nil {
		return nil, err
	}
	ip, err := manet.FromIP(outside.ExternalIPAddress[:])
	if err != nil {
		return nil, err
	}
	for _, addr := range h.Network().ListenAddresses() {
		if inside := IP(addr); !inside.Is4() || inside.IsLoopback() {
			continue
		}
		transport := addr[1].Protocol().Name
		port, _ := strconv.Atoi(addr[1].Value())
		granted, err := router.AddPortMapping(transport, port, port, int(mappingLifetime.Seconds()))
		if err != nil {
			return mapped, err
		}
		forwarded := ma.StringCast("/" + transport + "/" + strconv.Itoa(int(granted.MappedExternalPort)))
		mapped = append(mapped, slices.Concat(ip, forwarded, addr[2:]))
	}
	return mapped, nil
}
