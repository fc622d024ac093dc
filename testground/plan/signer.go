package main

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"

	"github.com/copse-p2p/copse/internal/p2p"
	"github.com/copse-p2p/copse/node"
	"github.com/copse-p2p/copse/node/clock"
	"github.com/copse-p2p/copse/node/replica"
	"github.com/copse-p2p/copse/protocol/wire"
)

// A signer is an instance that is a replica. The instances must share a machine, whose clock is the network's time.
type signer struct {
	*instance
	card    wire.Card
	token   wire.Token
	status  func() replica.Status
	metrics string       // the address that serves them
	close   func() error // nil while it is not running
}

// A seat is a replica's card, and its place in its group.
type seat struct {
	Seq  int
	Card string
}

// cards returns those of a group of four, in the order of the instances.
func (x *instance) cards(group string) (cards [wire.Voters]wire.Card) {
	x.require(x.sizes[group] == wire.Voters, "the group %s has %d instances, and a committee has %d", group, x.sizes[group], wire.Voters)
	seats := gather[seat](x, group, wire.Voters)
	slices.SortFunc(seats, func(a, b seat) int { return cmp.Compare(a.Seq, b.Seq) })
	for i, s := range seats {
		cards[i] = parse[wire.Card](x, s.Card)
	}
	return cards
}

// cardsBut returns a group's cards, without those of the given instances.
func (x *instance) cardsBut(group string, seqs ...int) (rest []wire.Card) {
	for i, card := range x.cards(group) {
		if !slices.Contains(seqs, i+1) {
			rest = append(rest, card)
		}
	}
	return rest
}

func parse[T wire.Record](x *instance, text string) T {
	record, err := wire.ParseText[T](text)
	x.check(err)
	return record
}

// enlist makes a replica's home, and trades its card for the network's token.
func enlist(x *instance) *signer {
	if _, crashed := x.formerLife(); !crashed {
		card, err := node.InitReplica(node.ReplicaConfig{Home: x.dir, Settings: node.Settings{Listen: x.listen}})
		x.check(err)
		tell(x, x.TestGroupID, seat{x.seq, card})
	}
	s := &signer{instance: x, card: x.cards(x.TestGroupID)[x.seq-1], token: parse[wire.Token](x, hear[string](x, "token"))}
	x.closeAtEnd(s)
	return s
}

// serve is how most replicas begin.
func serve(x *instance) *signer {
	s := enlist(x)
	s.start()
	s.wait("serving")
	return s
}

// start runs the replica as `copse replica run` does.
func (s *signer) start() {
	s.do("starting the replica")
	r, err := node.OpenReplica(node.ReplicaConfig{Home: s.dir, Token: wire.FormatText(s.token), HostClock: true, Log: s.log, Metrics: "127.0.0.1:0"})
	s.check(err)
	s.metrics = r.Status().Metrics
	s.running(func() replica.Status { return r.Status().Status }, r.Close)
}

// startTapped runs the same replica on a host whose streams pass through a tap.
func (s *signer) startTapped(t tap) {
	h, err := p2p.NewHost(s.key().PrivateKey(), p2p.Config{Listen: s.card.Multiaddrs()})
	s.check(err)
	r, err := replica.Operate(replica.Config{Dir: s.files(), Token: s.token, Host: tappedHost{h, t}, Clock: clock.NewHost(), Log: s.log})
	s.check(err)
	s.running(r.Status, func() error { return errors.Join(r.Close(), h.Close()) })
}

func (s *signer) running(status func() replica.Status, stop func() error) {
	s.status, s.close = status, stop
	s.gauge("height", func() float64 { return float64(status().Height) })
}

var executedLine = regexp.MustCompile(`copse_replica_executed_total\{operation="(\w+)",outcome="(\w+)"\} (\S+)`)

// countRequests records how many requests of each kind the replica has executed.
func (s *signer) countRequests() {
	request, err := http.NewRequestWithContext(s.ctx, http.MethodGet, "http://"+s.metrics+"/metrics", nil)
	s.check(err)
	response, err := http.DefaultClient.Do(request)
	s.check(err)
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	s.check(err)
	for _, line := range executedLine.FindAllStringSubmatch(string(page), -1) {
		count, err := strconv.ParseFloat(line[3], 64)
		s.check(err)
		s.figure(fmt.Sprintf("executed %s (%s)", line[1], line[2]), count)
	}
}

func (s *signer) files() string { return filepath.Join(node.ReplicaDir(s.dir), "signer") }

func (s *signer) key() wire.Signer {
	key, err := replica.LoadKey(s.files())
	s.check(err)
	return key
}

// Close stops the replica, if it runs.
func (s *signer) Close() error {
	stop := s.close
	if s.close = nil; stop == nil {
		return nil
	}
	return stop()
}

// await waits until the replica's status is as wanted, and fails if it halts first.
func (s *signer) await(what string, wanted func(replica.Status) bool) {
	s.until(what, func() bool {
		status := s.status()
		s.require(status.State != replica.Halted, "the replica has halted: %s", status.Cause)
		return wanted(status)
	})
}

func (s *signer) awaitState(state replica.State) {
	s.await("it is "+string(state), func(status replica.Status) bool { return status.State == state })
}

// accusations checks the replica's evidence as a third party would, and returns the statements that it proves false.
func (s *signer) accusations() (proved []wire.Statement) {
	for _, text := range s.status().Evidence {
		encoded, err := hex.DecodeString(text)
		s.check(err)
		evidence, err := wire.Decode[wire.Equivocation](encoded)
		s.require(err == nil, "it holds evidence of conflicting commits, or of nothing: %v", err)
		statement, err := s.token.Descriptor.Committee().VerifyEquivocation(nil, evidence)
		s.require(err == nil, "its evidence proves nothing: %v", err)
		proved = append(proved, statement)
	}
	return proved
}

// finish requires, once the others are done with it, that the replica still votes and accuses none but the faulty.
func (s *signer) finish(faulty ...wire.Key) {
	s.wait("done")
	if s.close == nil {
		return
	}
	s.awaitState(replica.Voting)
	for _, statement := range s.accusations() {
		accused := statement.Envelope.Signatures[0].Key
		s.require(slices.Contains(faulty, accused), "the honest replica %.8s has signed twice in %+v", accused, statement.Turn)
	}
}
