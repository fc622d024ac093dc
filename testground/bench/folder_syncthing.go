package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"text/template"
	"time"

	"github.com/copse-p2p/copse/internal/rig"
)

var syncthingVersions = []string{"1.30.0", "2.0.15"}

// syncthingConfig is in place before the first start, so that Syncthing talks
// to its one peer and to nobody else. It also keeps its priority.
var syncthingConfig = template.Must(template.New("").Parse(`<configuration version="{{.Version}}">
	<device id="{{.ID}}"/>
	<device id="{{.Peer.ID}}" compression="{{.Compression}}"><address>tcp://{{.Peer.IP}}:{{.Peer.Port}}</address></device>
	<gui enabled="true" tls="false">
		<address>127.0.0.1:{{.APIPort}}</address>
		<apikey>{{.APIKey}}</apikey>
	</gui>
	<options>
		<listenAddress>tcp://{{.IP}}:{{.Port}}</listenAddress>
		<globalAnnounceEnabled>false</globalAnnounceEnabled>
		<localAnnounceEnabled>false</localAnnounceEnabled>
		<announceLANAddresses>false</announceLANAddresses>
		<relaysEnabled>false</relaysEnabled>
		<natEnabled>false</natEnabled>
		<stunKeepaliveStartS>0</stunKeepaliveStartS>
		<urAccepted>-1</urAccepted>
		<crashReportingEnabled>false</crashReportingEnabled>
		<autoUpgradeIntervalH>0</autoUpgradeIntervalH>
		<startBrowser>false</startBrowser>
		<setLowPriority>false</setLowPriority>
	</options>
</configuration>
`))

// syncthingContender installs that version from conda-forge, unless it is there.
func syncthingContender(ctx context.Context, version string) (contender, error) {
	prefix, err := toolDir("syncthing-" + version)
	if err != nil {
		return contender{}, err
	}
	binary := filepath.Join(prefix, "bin", "syncthing")
	if _, err := os.Stat(binary); err != nil {
		install := exec.CommandContext(ctx, "micromamba", "create", "--yes", "--prefix", prefix,
			"--override-channels", "--channel", "conda-forge", "syncthing="+version)
		if _, err := rig.Output(install); err != nil {
			return contender{}, fmt.Errorf("install Syncthing %s: %w", version, err)
		}
	}
	return contender{"syncthing " + version, func(ctx context.Context, dirs [2]deviceDirs, tuned bool) ([2]syncer, func(context.Context) error, error) {
		a := &syncthing{release: version, binary: binary, dirs: dirs[sharer]}
		b := &syncthing{release: version, binary: binary, dirs: dirs[receiver], Peer: a}
		a.Peer = b
		err := errors.Join(a.generate(ctx), b.generate(ctx), freePorts(&a.Port, &a.APIPort, &b.Port, &b.APIPort))
		if err == nil {
			err = errors.Join(a.configure(), b.configure())
		}
		return [2]syncer{a, b}, func(ctx context.Context) error {
			return errors.Join(b.addFolder(ctx, tuned), a.addFolder(ctx, tuned))
		}, err
	}}, nil
}

// A syncthing is one device. Its exported fields fill syncthingConfig.
type syncthing struct {
	Version, ID, APIKey string
	Port, APIPort       int
	Peer                *syncthing

	release string
	binary  string
	dirs    deviceDirs
	started time.Time
}

func (s *syncthing) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := s.dirs.host.Command(ctx, s.binary, append(args, "--home", s.dirs.home)...)
	// STMONITORED leaves out the monitor process, whose memory would count.
	cmd.Env = append(os.Environ(), "STNOUPGRADE=1", "STNODEFAULTFOLDER=1", "STMONITORED=yes")
	return cmd
}

// IP is where it listens for its peer.
func (s *syncthing) IP() string {
	if s.dirs.host == nil {
		return "127.0.0.1"
	}
	return s.dirs.host.IP.String()
}

// Compression is its default on loopback, and covers the files' bytes too on a long path.
func (s *syncthing) Compression() string {
	if s.dirs.host == nil {
		return "metadata"
	}
	return "always"
}

func (s *syncthing) configPath() string { return filepath.Join(s.dirs.home, "config.xml") }

// generate makes the device's key without running it.
func (s *syncthing) generate(ctx context.Context) error {
	noProbing := "--no-port-probing"
	if strings.HasPrefix(s.release, "1.") {
		noProbing = "--skip-port-probing"
	}
	if _, err := rig.Output(s.command(ctx, "generate", noProbing)); err != nil {
		return err
	}
	text, err := os.ReadFile(s.configPath())
	if err != nil {
		return err
	}
	var generated struct {
		Version string `xml:"version,attr"`
		Device  struct {
			ID string `xml:"id,attr"`
		} `xml:"device"`
	}
	if err := xml.Unmarshal(text, &generated); err != nil {
		return err
	}
	s.Version, s.ID, s.APIKey = generated.Version, generated.Device.ID, rand.Text()
	return nil
}

// freePorts holds each port until it has drawn them all, so that they differ.
func freePorts(ports ...*int) error {
	for _, port := range ports {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return err
		}
		*port = l.Addr().(*net.TCPAddr).Port
		defer l.Close()
	}
	return nil
}

func (s *syncthing) configure() error {
	var text bytes.Buffer
	if err := syncthingConfig.Execute(&text, s); err != nil {
		return err
	}
	return os.WriteFile(s.configPath(), text.Bytes(), 0o600)
}

// start also waits for the connection to a peer that runs, so that dialling is not on the clock of a first transfer.
func (s *syncthing) start(ctx context.Context) (*rig.Process, error) {
	daemon, err := rig.Start(s.command(ctx, "serve", "--no-browser", "--no-restart", "--no-upgrade"))
	if err != nil {
		return nil, err
	}
	s.started = time.Now()
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	err = rig.Until(ctx, 10*time.Millisecond, func() error {
		var system struct {
			Connections map[string]struct{ Connected bool }
		}
		err := s.call(ctx, http.MethodGet, "system/connections", nil, &system)
		if err == nil && !s.Peer.started.IsZero() && !system.Connections[s.Peer.ID].Connected {
			return errors.New("not connected to its peer")
		}
		return err
	})
	if err != nil {
		daemon.Kill()
		return nil, fmt.Errorf("%w\n%s", err, daemon.Stdout())
	}
	return daemon, nil
}

func (s *syncthing) addFolder(ctx context.Context, tuned bool) error {
	folder := map[string]any{
		"id":      "bench",
		"path":    s.dirs.folder,
		"devices": []map[string]string{{"deviceID": s.ID}, {"deviceID": s.Peer.ID}},
	}
	if tuned {
		folder["fsWatcherDelayS"], folder["pullerDelayS"] = 0.01, 0
	}
	body, err := json.Marshal(folder)
	if err != nil {
		return err
	}
	return s.call(ctx, http.MethodPost, "config/folders", body, nil)
}

func (s *syncthing) scan(ctx context.Context) error {
	return s.call(ctx, http.MethodPost, "db/scan?folder=bench", nil, nil)
}

func (s *syncthing) settle(ctx context.Context) error {
	return rig.Until(ctx, 20*time.Millisecond, func() error {
		var stats map[string]struct{ LastScan time.Time }
		if err := s.call(ctx, http.MethodGet, "stats/folder", nil, &stats); err != nil {
			return err
		}
		// The time of the last scan is in whole seconds, and outlives a restart.
		if stats["bench"].LastScan.Before(s.started.Truncate(time.Second)) {
			return errors.New("not scanned yet")
		}
		var status struct {
			State          string
			NeedTotalItems int
		}
		err := s.call(ctx, http.MethodGet, "db/status?folder=bench", nil, &status)
		if err == nil && (status.State != "idle" || status.NeedTotalItems > 0) {
			return fmt.Errorf("%s, and needs %d items", status.State, status.NeedTotalItems)
		}
		return err
	})
}

func (s *syncthing) port(context.Context) (int, error) { return s.Port, nil }

func (s *syncthing) call(ctx context.Context, method, path string, body []byte, result any) error {
	req, err := http.NewRequestWithContext(ctx, method, fmt.Sprintf("http://127.0.0.1:%d/rest/%s", s.APIPort, path), bytes.NewReader(body))
	if err != nil {
		return err
	}
	req.Header.Set("X-API-Key", s.APIKey)
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true, DialContext: s.dirs.host.Dial}}
	resp, err := client.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	answer, err := io.ReadAll(resp.Body)
	switch {
	case err != nil:
		return err
	case resp.StatusCode != http.StatusOK:
		return fmt.Errorf("%s: %s: %s", path, resp.Status, answer)
	case result == nil:
		return nil
	}
	return json.Unmarshal(answer, result)
}
