package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"syscall"
	"unicode"

	"github.com/libp2p/go-libp2p/core/sec"
	"github.com/libp2p/go-libp2p/p2p/net/swarm"
	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"
)

// unreachable words a failed dial for a person, in one line. The addresses are a stranger's text.
func unreachable(addrs []ma.Multiaddr, err error) error {
	addrs = shortAddresses(addrs)
	if dial, ok := errors.AsType[*swarm.DialError](err); ok && len(dial.DialErrors) > 0 {
		// The failures come in any order, and the words must not change from one try to the next.
		i := slices.IndexFunc(dial.DialErrors, func(e swarm.TransportError) bool { return len(addrs) > 0 && e.Address.Equal(addrs[0]) })
		err = dial.DialErrors[max(i, 0)].Cause
	}
	var places []string
	for _, addr := range addrs {
		_, place, err := manet.DialArgs(addr)
		if err != nil {
			place = addr.String()
		}
		places = append(places, place)
	}
	where := cmp.Or(strings.Join(places, " or "), "the committee's host")
	printable := func(c rune) rune {
		if unicode.IsPrint(c) {
			return c
		}
		return ' '
	}
	return fmt.Errorf("%w %s", errUnreachable, strings.Map(printable, fmt.Sprintf("%s (%s)", where, dialFailure(err))))
}

func dialFailure(err error) string {
	timeout, _ := errors.AsType[net.Error](err)
	switch {
	case errors.As(err, new(sec.ErrPeerIDMismatch)):
		return "another device answers there"
	case errors.Is(err, syscall.ECONNREFUSED):
		return "Copse is not running there"
	case errors.Is(err, syscall.ENETUNREACH), errors.Is(err, syscall.EHOSTUNREACH):
		return "no route leads there"
	case errors.Is(err, swarm.ErrNoAddresses), errors.Is(err, swarm.ErrNoGoodAddresses):
		return "no address can be dialled from here"
	case errors.Is(err, context.Canceled), timeout != nil && timeout.Timeout():
		return "no answer"
	}
	return err.Error()
}
