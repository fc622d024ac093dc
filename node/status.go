package node

import (
	"fmt"

	ma "github.com/multiformats/go-multiaddr"

	"github.com/copse-p2p/copse/node/folder"
	"github.com/copse-p2p/copse/node/replica"
	"github.com/copse-p2p/copse/protocol/wire"
)

// Status is all that a node can say of itself without asking another.
type Status struct {
	Device   DeviceStatus    `json:"device"`
	Networks []NetworkStatus `json:"networks"`
	Folders  []FolderStatus  `json:"folders"`
	Spaces   []SpaceStatus   `json:"spaces"`
	Blocked  []BlockedDevice `json:"blocked"`
	// Warnings are risks to the data or to access, each with its remedy.
	Warnings []string `json:"warnings"`
}

// DeviceStatus says who this device is, and where it can be reached.
type DeviceStatus struct {
	ID        Key            `json:"id"`
	Name      string         `json:"name"`
	Home      string         `json:"home"`
	Addresses []ma.Multiaddr `json:"addresses"`
	Settings  Settings       `json:"settings"`
}

// NetworkStatus holds the newest certified position that this device has seen.
type NetworkStatus struct {
	ID     NetworkID   `json:"id"`
	Epoch  wire.Epoch  `json:"epoch"`
	Height wire.Height `json:"height"`
	// Embedded says that all four replicas run in this node, as one failure domain.
	Embedded bool `json:"embedded"`
	// Ingresses are the committee's hosts, other than this one.
	Ingresses []Link `json:"ingresses"`
	// RecoveryKey is the path of the recovery key, while that is still in the home.
	RecoveryKey string `json:"recovery_key,omitzero"`
}

// A State sums up a folder or a space.
type State string

// The states.
const (
	Synced  State = "synced"  // It holds every change that it knows to be certified.
	Syncing State = "syncing" // It is reading, publishing, fetching or writing.
	Offline State = "offline" // It has no quorum. Local edits are kept, and merge later.
	Paused  State = "paused"  // Its files are neither read nor written.
	Revoked State = "revoked" // The device has no role any more.
	Stopped State = "stopped" // It cannot go on until a person acts.
)

// FolderStatus describes one folder.
type FolderStatus struct {
	Path    string    `json:"path"`
	Space   SpaceID   `json:"space"`
	Network NetworkID `json:"network"`
	Role    Role      `json:"role"`
	State   State     `json:"state"`
	// Cause says why the folder is not synced, unless it is simply at work.
	Cause     string    `json:"cause,omitzero"`
	Conflicts int       `json:"conflicts"`
	Problems  []Problem `json:"problems"`
	// Peers counts the members that are connected now, and Links says how.
	Peers int    `json:"peers"`
	Links []Link `json:"links"`
	// Unpublished counts the local changes that are not certified yet.
	Unpublished int `json:"unpublished"`
	// BytesSent and BytesReceived count from the node's start.
	BytesSent     int64 `json:"bytes_sent"`
	BytesReceived int64 `json:"bytes_received"`
	// BytesTotal and BytesRemaining describe the transfer that is under way.
	BytesTotal     int64 `json:"bytes_total"`
	BytesRemaining int64 `json:"bytes_remaining"`
	// Warnings are in the node's Warnings too.
	Warnings []string `json:"warnings"`
}

// A Problem stops one path, and no other, from syncing.
type Problem struct {
	Path  string `json:"path"`
	Cause string `json:"cause"`
}

// Status describes the node as it is now.
func (n *Node) Status() Status {
	settings := n.home.read().Settings
	s := Status{
		Device:   DeviceStatus{ID: n.ID(), Name: settings.deviceName(), Home: n.home.dir, Addresses: n.host.Addrs(), Settings: settings},
		Networks: []NetworkStatus{}, Folders: []FolderStatus{}, Spaces: []SpaceStatus{}, Warnings: []string{},
		Blocked: append([]BlockedDevice{}, n.home.read().Blocked...),
	}
	for _, net := range n.allNetworks() {
		if net.client.Status().Replaced && len(net.tenants()) == 0 {
			continue
		}
		status := net.Status()
		if status.RecoveryKey != "" {
			s.Warnings = append(s.Warnings, fmt.Sprintf("the recovery key would be lost with this device: move %s somewhere safe", status.RecoveryKey))
		}
		if net.client.Status().Outstanding && !net.online() {
			s.Warnings = append(s.Warnings, fmt.Sprintf("a request to network %.12s has no outcome yet: the daemon sends it again once there is a quorum", status.ID))
		}
		if net.committee != nil {
			for _, r := range net.committee.Status() {
				if r.State == replica.Halted {
					s.Warnings = append(s.Warnings, "one of the four embedded replicas has halted, and syncing needs three: "+r.Cause)
				}
			}
		}
		s.Networks = append(s.Networks, status)
	}
	for _, f := range n.Folders() {
		status := f.Status()
		for _, warning := range status.Warnings {
			s.Warnings = append(s.Warnings, f.path+": "+warning)
		}
		s.Folders = append(s.Folders, status)
	}
	for _, space := range n.Spaces() {
		status := space.Status()
		for _, warning := range status.Warnings {
			s.Warnings = append(s.Warnings, space.title+": "+warning)
		}
		s.Spaces = append(s.Spaces, status)
	}
	return s
}

// Status describes the network as this device last saw it.
func (net *Network) Status() NetworkStatus {
	at := net.client.Status()
	s := NetworkStatus{ID: at.Network, Epoch: at.Epoch, Height: at.Height, Embedded: net.committee != nil && at.Epoch == 0}
	s.Ingresses = net.ingressLinks()
	if path := net.node.home.path(recoveryFile(at.Network)); exists(path) {
		s.RecoveryKey = path
	}
	return s
}

// Status describes the folder as it is now.
func (f *Folder) Status() FolderStatus {
	// In this order, a change on its way in is seen in the space or else in the files.
	feeds := f.space.Status()
	caughtUp := f.space.CaughtUp()
	var files folder.Status
	running := f.files.Load()
	if running != nil {
		files = running.Status()
	}
	s := FolderStatus{
		Path: f.path, Space: f.id, Network: f.network.client.Network(), Role: feeds.Role,
		Conflicts: files.Conflicts, Problems: []Problem{}, Warnings: []string{},
		Peers: feeds.Peers, Links: memberLinks(feeds), Unpublished: feeds.Unpublished,
		BytesSent: feeds.BytesSent, BytesReceived: feeds.BytesReceived,
		BytesTotal: files.BytesTotal, BytesRemaining: files.BytesRemaining,
	}
	for _, p := range files.Problems {
		s.Problems = append(s.Problems, Problem{p.Path, p.Cause})
	}

	switch s.State, s.Cause = stateOf(feeds, caughtUp && !files.Busy && files.BytesRemaining == 0); {
	case s.State == Revoked:
	case running == nil:
		s.State, s.Cause = Paused, ""
	case s.State != Stopped && files.Stopped != nil:
		s.State, s.Cause = Stopped, files.Stopped.Error()
	}

	if feeds.Role == Admin && feeds.Admins == 1 {
		s.Warnings = append(s.Warnings, "this device is the sole admin, and nobody could invite without it: add one with `copse invite --role admin`")
	}
	if uncopied(feeds) {
		s.Warnings = append(s.Warnings, "no other device holds this one's latest changes yet: `copse sync --copies 1` waits until one does")
	}
	return s
}
