package client

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/copse-p2p/copse/protocol/wire"
)

// A Report is what one voter says of itself, or why it says nothing. Nothing in it is certified.
type Report struct {
	wire.Health
	Err error
	// Asked and RoundTrip are by this device's clock.
	Asked     time.Time
	RoundTrip time.Duration
}

// Survey asks each voter once, as a member of a space, and waits until all have answered or ctx ends.
// An ingress that is a voter speaks only for itself.
func (c *Client) Survey(ctx context.Context, space wire.SpaceID) (reports [wire.Voters]Report, err error) {
	err = c.persistWithin(ctx, func(ctx context.Context) error {
		t := c.term.Load()
		for i, key := range t.committee.Voters {
			reports[i] = Report{Health: wire.Health{Key: key}, Err: errSilent}
		}
		var mu sync.Mutex
		var asking sync.WaitGroup
		for _, ingress := range t.ingresses.all {
			asking.Go(func() {
				asked := time.Now()
				answer, err := wire.Expect[wire.HealthAnswer](ingress.Answer(ctx, c.Key(), wire.HealthCall{Network: c.network, Space: space}))
				took := time.Since(asked)
				mu.Lock()
				defer mu.Unlock()
				for _, voter := range t.spokenFor(ingress) {
					r := &reports[voter]
					if i := slices.IndexFunc(answer.Replicas, func(h wire.Health) bool { return h.Key == r.Key }); i >= 0 {
						*r = Report{answer.Replicas[i], nil, asked, took}
					} else if err != nil && r.Err != nil {
						r.Err = err
					}
				}
			})
		}
		asking.Wait()
		return nil
	})
	return reports, err
}

var errSilent = errors.New("it is not running")

// spokenFor lists the voters about which an ingress is listened to.
func (t *term) spokenFor(ingress Ingress) (voters []int) {
	for i, key := range t.committee.Voters {
		if r, ok := ingress.(*remote); ok && r.key == key {
			return []int{i}
		}
		voters = append(voters, i)
	}
	return voters
}
