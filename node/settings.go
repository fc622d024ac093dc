package node

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/peerstore"
	"github.com/libp2p/go-libp2p/p2p/discovery/mdns"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/copse-p2p/copse/internal/p2p"
	"github.com/copse-p2p/copse/node/space"
	"github.com/copse-p2p/copse/protocol/wire"
)

// Settings say what a device is called and how it is reached. A home remembers
// them. A nil field keeps what is remembered; an empty list restores the default.
type Settings struct {
	// Name is what members of the folders that it shares or joins next will
	// call the device. The default is the host's name.
	Name string `json:"name,omitzero"`
	// Listen replaces the default listeners: TCP and QUIC on every interface.
	// For port 0 the home picks a port once, and keeps it.
	Listen []ma.Multiaddr `json:"listen,omitzero"`
	// Announce holds addresses that lead here from elsewhere, such as a DNS
	// name or a forwarded port.
	Announce []ma.Multiaddr `json:"announce,omitzero"`
	// MDNS finds members on the local network by multicast. It is off by default.
	MDNS *bool `json:"mdns,omitzero"`
	// PortMap asks the router to forward the port. It is off by default.
	PortMap *bool `json:"portmap,omitzero"`
	// KeepFor and KeepBytes bound the replaced and deleted content that each folder
	// keeps. Zero keeps what is remembered; the defaults are 30 days and 10 GiB.
	KeepFor   time.Duration `json:"keep_ns,omitzero"`
	KeepBytes int64         `json:"keep_bytes,omitzero"`
	// MaxUpload and MaxDownload limit the content of all folders together, in
	// bytes a second. A pointer to zero lifts the limit, which is the default.
	MaxUpload   *int64 `json:"max_upload,omitzero"`
	MaxDownload *int64 `json:"max_download,omitzero"`
}

// Check refuses settings that no node could run with.
func (s Settings) Check() error {
	if len(s.Listen)+len(s.Announce) > wire.MaxAddresses {
		return fmt.Errorf("a device has at most %d addresses", wire.MaxAddresses)
	}
	if s.KeepFor < 0 || s.KeepBytes < 0 || s.KeepFor > 0 && s.KeepFor < time.Second {
		return errors.New("old content is kept for at least a second")
	}
	for _, limit := range []int64{given(s.MaxUpload), given(s.MaxDownload)} {
		if limit != 0 && limit < space.MinRate {
			return fmt.Errorf("a bandwidth limit is at least %d KiB a second", space.MinRate>>10)
		}
	}
	if s.Name == "" {
		return nil
	}
	return wire.CheckName(s.Name)
}

// over lays s over the remembered settings.
func (s Settings) over(old Settings) Settings {
	if s.Listen == nil {
		s.Listen = old.Listen
	}
	if s.Announce == nil {
		s.Announce = old.Announce
	}
	s.Name, s.MDNS, s.PortMap = cmp.Or(s.Name, old.Name), cmp.Or(s.MDNS, old.MDNS), cmp.Or(s.PortMap, old.PortMap)
	s.KeepFor, s.KeepBytes = cmp.Or(s.KeepFor, old.KeepFor), cmp.Or(s.KeepBytes, old.KeepBytes)
	s.MaxUpload, s.MaxDownload = cmp.Or(s.MaxUpload, old.MaxUpload), cmp.Or(s.MaxDownload, old.MaxDownload)
	return s
}

// Alters reports whether a node that runs with old would have to start again to
// do as s says, apart from Listen.
func (s Settings) Alters(old Settings) bool {
	s = s.over(old)
	return !slices.EqualFunc(s.Announce, old.Announce, ma.Multiaddr.Equal) ||
		on(s.MDNS) != on(old.MDNS) || on(s.PortMap) != on(old.PortMap) ||
		s.KeepFor != old.KeepFor || s.KeepBytes != old.KeepBytes ||
		given(s.MaxUpload) != given(old.MaxUpload) || given(s.MaxDownload) != given(old.MaxDownload)
}

func on(option *bool) bool { return option != nil && *option }

func given(limit *int64) int64 { return *cmp.Or(limit, new(int64)) }

func (s Settings) deviceName() string {
	if s.Name != "" {
		return s.Name
	}
	if host, err := os.Hostname(); err == nil && wire.CheckName(host) == nil {
		return host
	}
	return "device"
}

// listen starts a host, and returns the port that stands for 0: the kept one, or
// a new one if none is kept.
func (s Settings) listen(key wire.Signer, kept uint16) (h host.Host, port uint16, err error) {
	if err := s.Check(); err != nil {
		return nil, 0, err
	}
	addrs := s.Listen
	if len(addrs) == 0 {
		addrs = p2p.DefaultListen(0)
	}
	for range portAttempts {
		port = cmp.Or(kept, firstPort+rand.N[uint16](lastPort-firstPort))
		h, err = p2p.NewHost(key.PrivateKey(), p2p.Config{Listen: withPort(addrs, port), Announce: s.Announce, PortMap: on(s.PortMap)})
		if kept != 0 || !errors.Is(err, syscall.EADDRINUSE) {
			break
		}
	}
	return h, port, err
}

func (n *Node) startMDNS() error {
	service := mdns.NewMdnsService(n.host, "_copse._udp", neighbours{n.host.Peerstore()})
	n.parts = append(n.parts, service)
	if err := service.Start(); err != nil {
		return fmt.Errorf("start mDNS: %w; turn it off with --mdns=false", err)
	}
	return nil
}

// withPort puts port wherever an address has port 0.
func withPort(addrs []ma.Multiaddr, port uint16) []ma.Multiaddr {
	var bound []ma.Multiaddr
	for _, addr := range addrs {
		addr = slices.Clone(addr)
		for i, part := range addr {
			if (part.Code() == ma.P_TCP || part.Code() == ma.P_UDP) && part.Value() == "0" {
				addr[i] = ma.StringCast("/" + part.Protocol().Name + "/" + strconv.Itoa(int(port)))[0]
			}
		}
		bound = append(bound, addr)
	}
	return bound
}

// neighbours notes the addresses that mDNS finds. It dials nobody: an address
// is used only if its key is a member's or an ingress's.
type neighbours struct{ book peerstore.AddrBook }

func (n neighbours) HandlePeerFound(found peer.AddrInfo) {
	n.book.AddAddrs(found.ID, found.Addrs, peerstore.AddressTTL)
}
