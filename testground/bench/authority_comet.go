package main

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/copse-p2p/copse/internal/rig"
)

const cometVersion = "0.40.1"

// cometSettings tunes CometBFT for latency, lets it take the whole crowd, and keeps it to the
// three peers on loopback that it is given.
var cometSettings = map[string]string{
	"proxy_app": `"kvstore"`, "log_level": `"error"`,
	"rpc.max_subscription_clients": "1000", "rpc.pprof_laddr": `""`,
	"p2p.pex": "false", "p2p.seeds": `""`, "p2p.flush_throttle_timeout": `"0s"`,
	"p2p.addr_book_strict": "false", "p2p.allow_duplicate_ip": "true", "p2p.libp2p.enabled": "false",
	"mempool.recheck": "false", "tx_index.indexer": `"null"`, "instrumentation.prometheus": "false",
	"consensus.timeout_commit": `"0s"`, "consensus.skip_timeout_commit": "true",
	"consensus.create_empty_blocks": "false", "consensus.peer_gossip_sleep_duration": `"1ms"`,
}

var impatientCometSettings = map[string]string{
	"consensus.timeout_propose": `"100ms"`, "consensus.timeout_prevote": `"100ms"`, "consensus.timeout_precommit": `"100ms"`,
}

// cometCommittee builds CometBFT from the module proxy, unless it is there.
func cometCommittee(ctx context.Context) (committeeStarter, error) {
	tools, err := toolDir("cometbft-" + cometVersion)
	if err != nil {
		return committeeStarter{}, err
	}
	binary := filepath.Join(tools, "cometbft")
	if _, err := os.Stat(binary); err != nil {
		install := exec.CommandContext(ctx, "go", "install", "github.com/cometbft/cometbft/cmd/cometbft@v"+cometVersion)
		install.Env = append(os.Environ(), "GOBIN="+tools)
		if _, err := rig.Output(install); err != nil {
			return committeeStarter{}, fmt.Errorf("install CometBFT: %w", err)
		}
	}
	return committeeStarter{"cometbft " + cometVersion, func(ctx context.Context, dir string, impatient bool) (committee, error) {
		c := &validators{binary: binary, dir: dir, http: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: crowdSize}}}
		return c, c.start(ctx, impatient)
	}}, nil
}

// validators is four CometBFT nodes with the built-in kvstore.
type validators struct {
	binary, dir string
	rpc         []string
	running     []*rig.Process
	http        *http.Client
}

func (c *validators) command(ctx context.Context, node int, args ...string) *exec.Cmd {
	return exec.CommandContext(ctx, c.binary, append(args, "--home", filepath.Join(c.dir, fmt.Sprint("node", node)))...)
}

func freeAddresses(count int) (addresses []string, err error) {
	for range count {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer l.Close()
		addresses = append(addresses, l.Addr().String())
	}
	return addresses, nil
}

func (c *validators) start(ctx context.Context, impatient bool) error {
	if _, err := rig.Output(c.command(ctx, 4, "testnet", "--v", "4", "--o", c.dir)); err != nil {
		return err
	}
	addresses, err := freeAddresses(8)
	if err != nil {
		return err
	}
	c.rpc = addresses[4:]
	var earlier []string // each dials those that are up already
	for node := range 4 {
		settings := maps.Clone(cometSettings)
		if impatient {
			maps.Copy(settings, impatientCometSettings)
		}
		settings["p2p.laddr"], settings["rpc.laddr"] = `"tcp://`+addresses[node]+`"`, `"tcp://`+c.rpc[node]+`"`
		settings["p2p.persistent_peers"] = `"` + strings.Join(earlier, ",") + `"`
		if err := configure(filepath.Join(c.dir, fmt.Sprint("node", node), "config", "config.toml"), settings); err != nil {
			return err
		}
		p, err := rig.Start(c.command(ctx, node, "start"))
		if err != nil {
			return err
		}
		c.running = append(c.running, p)
		status, err := c.await(ctx, node, func(cometStatus) bool { return true })
		if err != nil {
			return err
		}
		earlier = append(earlier, status.Node.ID+"@"+addresses[node])
	}
	for node := 0; node < 4 && err == nil; node++ {
		_, err = c.await(ctx, node, func(s cometStatus) bool { return !s.Sync.CatchingUp && s.Sync.Height != "0" })
	}
	return err
}

// configure sets values in a generated TOML file. Every one must be there, since CometBFT would ignore a misspelt one.
func configure(path string, settings map[string]string) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	lines, section := strings.Split(string(text), "\n"), ""
	for i, line := range lines {
		if strings.HasPrefix(line, "[") {
			section = strings.Trim(line, "[]") + "."
		}
		key, _, _ := strings.Cut(line, " = ")
		if value, set := settings[section+key]; set {
			lines[i] = key + " = " + value
			delete(settings, section+key)
		}
	}
	if len(settings) > 0 {
		return fmt.Errorf("%s lacks %v", path, slices.Sorted(maps.Keys(settings)))
	}
	return os.WriteFile(path, []byte(strings.Join(lines, "\n")), 0o600)
}

type cometStatus struct {
	Node struct{ ID string } `json:"node_info"`
	Sync struct {
		Height     string `json:"latest_block_height"`
		CatchingUp bool   `json:"catching_up"`
	} `json:"sync_info"`
}

func (c *validators) await(ctx context.Context, node int, ready func(cometStatus) bool) (status cometStatus, err error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	err = rig.Until(ctx, 20*time.Millisecond, func() (err error) {
		if status, err = cometCall[cometStatus](ctx, c, node, "status"); err != nil || !ready(status) {
			return fmt.Errorf("node %d is at %+v (%w): %s%s", node, status, err, c.running[node].Stdout(), c.running[node].Stderr())
		}
		return nil
	})
	return status, err
}

func cometCall[T any](ctx context.Context, c *validators, node int, call string) (T, error) {
	var answer struct {
		Result T
		Error  *struct{ Data string }
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+c.rpc[node]+"/"+call, nil)
	if err != nil {
		return answer.Result, err
	}
	response, err := c.http.Do(request)
	if err != nil {
		return answer.Result, err
	}
	defer response.Body.Close()
	if err = json.NewDecoder(response.Body).Decode(&answer); err == nil && answer.Error != nil {
		err = fmt.Errorf("%s: %s", call, answer.Error.Data)
	}
	return answer.Result, err
}

func (c *validators) connect(_ context.Context, clients int) (writers []func(context.Context) error, _ error) {
	type committed struct {
		Check  struct{ Code int } `json:"check_tx"`
		Result struct{ Code int } `json:"tx_result"`
		Height string
	}
	for client := range clients {
		count := 0
		writers = append(writers, func(ctx context.Context) error {
			count++
			tx, err := cometCall[committed](ctx, c, client%4, fmt.Sprintf("broadcast_tx_commit?tx=0x%x", fmt.Sprintf("client%d=%d", client, count)))
			if err == nil && (tx.Check.Code != 0 || tx.Result.Code != 0 || tx.Height == "0") {
				err = fmt.Errorf("a write was not committed: %+v", tx)
			}
			return err
		})
	}
	return writers, nil
}

func (c *validators) processes() []*rig.Process { return c.running }

func (c *validators) close() error {
	c.http.CloseIdleConnections()
	killAll(c.running)
	return nil
}
