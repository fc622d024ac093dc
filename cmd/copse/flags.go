package main

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	ma "github.com/multiformats/go-multiaddr"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/copse-p2p/copse/node"
	"github.com/copse-p2p/copse/node/api"
	"github.com/copse-p2p/copse/protocol/wire"
)

func (c *cli) commonFlags(flags *pflag.FlagSet) {
	flags.StringVar(&c.home, "home", cmp.Or(os.Getenv("COPSE_HOME"), node.DefaultHome()), "keep keys and state in `DIR` (COPSE_HOME)")
	flags.Func("listen", "listen on `MULTIADDR`,... or \"default\"; remembered (COPSE_LISTEN)", addresses(&c.settings.Listen, "default"))
	flags.StringVar(&c.settings.Name, "name", "", "call this device `NAME`; remembered (default: the host's)")
	flags.BoolVar(&c.json, "json", false, "print one JSON value")
	flags.BoolVar(&c.verbose, "verbose", false, "log details to standard error")
}

// daemonFlags are those of the commands that can become the daemon.
func (c *cli) daemonFlags(flags *pflag.FlagSet) {
	c.announceFlag(flags)
	flags.BoolFunc("mdns", "find members on the local network; remembered until --mdns=false", option(&c.settings.MDNS))
	flags.BoolFunc("portmap", "ask the router to forward the port; remembered until --portmap=false", option(&c.settings.PortMap))
	flags.Func("keep", "keep replaced and deleted content for this `TIME`; remembered (default 30d)", (*duration)(&c.settings.KeepFor).Set)
	flags.Func("keep-size", "but no more than `SIZE` of it in a folder's trash; remembered (default 10GiB)", byteCount(&c.settings.KeepBytes))
	flags.Func("max-upload", "send at most `SIZE` of content a second, or \"none\"; remembered", byteRate(&c.settings.MaxUpload))
	flags.Func("max-download", "fetch at most `SIZE` of content a second, or \"none\"; remembered", byteRate(&c.settings.MaxDownload))
}

func (c *cli) announceFlag(flags *pflag.FlagSet) {
	flags.Func("announce", "also tell others to dial `MULTIADDR`,... or \"none\"; remembered", addresses(&c.settings.Announce, "none"))
}

// networkFlag gives a command, and those below it, the choice of a network.
func networkFlag(cmd *cobra.Command, on *api.On) *cobra.Command {
	cmd.PersistentFlags().StringVar(&on.Network, "network", "", "the network's `ID|TOKEN` (default: the only one, or this device's own)")
	return cmd
}

func (c *cli) readEnvironment(cmd *cobra.Command) error {
	if list := os.Getenv("COPSE_LISTEN"); list != "" && c.settings.Listen == nil {
		if err := cmd.Flags().Set("listen", list); err != nil {
			return fmt.Errorf("COPSE_LISTEN: %w", err)
		}
	}
	if c.home == "" {
		return errors.New("--home is empty")
	}
	return c.settings.Check()
}

// addresses parses a list of multiaddrs, or the word that stands for an empty one.
func addresses(into *[]ma.Multiaddr, empty string) func(string) error {
	return func(list string) error {
		if list == empty {
			*into = []ma.Multiaddr{}
			return nil
		}
		for text := range strings.SplitSeq(list, ",") {
			addr, err := ma.NewMultiaddr(strings.TrimSpace(text))
			if err != nil {
				return errors.New("an address looks like /ip4/192.0.2.7/tcp/4100 or /dns/example.org/udp/4100/quic-v1")
			}
			*into = append(*into, addr)
		}
		return nil
	}
}

// keys parses a list of keys in hex.
func keys(into *[]wire.Key) func(string) error {
	return func(list string) error {
		for text := range strings.SplitSeq(list, ",") {
			var key wire.Key
			if err := key.UnmarshalText([]byte(text)); err != nil {
				return err
			}
			*into = append(*into, key)
		}
		return nil
	}
}

// option parses a switch that is nil unless it is given.
func option(into **bool) func(string) error {
	return func(text string) error {
		on, err := strconv.ParseBool(text)
		*into = &on
		return err
	}
}

// byteCount parses a positive number of bytes, with any usual unit.
func byteCount(into *int64) func(string) error {
	return func(text string) error {
		bytes, err := humanize.ParseBytes(strings.TrimSpace(text))
		if err != nil || bytes == 0 || bytes > math.MaxInt64 {
			return errors.New("give a size above zero, such as 500MB or 10GiB")
		}
		*into = int64(bytes)
		return nil
	}
}

// byteRate parses a number of bytes a second, or "none" for zero.
func byteRate(into **int64) func(string) error {
	return func(text string) error {
		if *into = new(int64); text == "none" {
			return nil
		}
		return byteCount(*into)(strings.TrimSuffix(text, "/s"))
	}
}

// A duration is a positive flag that may also be in days.
type duration time.Duration

const day = 24 * time.Hour

func (d *duration) Set(text string) error {
	unit := int64(1)
	if days, ok := strings.CutSuffix(text, "d"); ok && strings.Trim(days, "0123456789.") == "" {
		text, unit = days+"h", 24
	}
	parsed, err := time.ParseDuration(text)
	if err != nil || parsed <= 0 || int64(parsed) > math.MaxInt64/unit {
		return errors.New("give a time above zero, such as 90s, 10m, 12h or 7d")
	}
	*d = duration(int64(parsed) * unit)
	return nil
}

func (d *duration) String() string {
	switch t := time.Duration(*d); {
	case t == 0:
		return "0"
	case t%day == 0:
		return fmt.Sprintf("%dd", t/day)
	case t%time.Minute == 0:
		return fmt.Sprintf("%dm", t/time.Minute)
	default:
		return t.String()
	}
}

func (*duration) Type() string { return "TIME" }

// dirArgument is the directory that args name, or else the working directory. It
// is absolute, since the daemon works elsewhere.
func dirArgument(args []string) (api.In, error) {
	dir := "."
	if len(args) > 0 {
		dir = args[0]
	}
	if dir == "" { // Most likely a variable that a script has not set.
		return api.In{}, errors.New("DIR is empty; write . for the working directory")
	}
	dir, err := filepath.Abs(dir)
	return api.In{Dir: dir}, err
}
