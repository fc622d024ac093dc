package replica

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	"github.com/libp2p/go-libp2p/core/host"

	"github.com/copse-p2p/copse/internal/p2p"
	"github.com/copse-p2p/copse/internal/p2p/p2ptest"
	"github.com/copse-p2p/copse/internal/rig"
	"github.com/copse-p2p/copse/node/client"
	"github.com/copse-p2p/copse/node/clock"
	"github.com/copse-p2p/copse/protocol/wire"
)

// TestMain lets the test binary be a replica's process.
func TestMain(m *testing.M) {
	if len(os.Args) != 4 || os.Args[1] != "be-a-replica" {
		os.Exit(m.Run())
	}
	dir, token := os.Args[2], must(wire.ParseText[wire.Token](os.Args[3]))
	signer := must(LoadKey(dir))
	own := token.Ingresses[slices.IndexFunc(token.Ingresses, func(c wire.Card) bool { return c.Key == signer.Key() })]
	var h host.Host
	// While the replica was down, its port may have gone to someone's outgoing connection.
	must(0, rig.Until(context.Background(), 10*time.Millisecond, func() (err error) {
		h, err = p2p.NewHost(signer.PrivateKey(), p2p.Config{Listen: own.Multiaddrs()})
		return err
	}))
	r := must(Open(Config{Dir: dir, Token: token, Host: h, Clock: clock.NewHost()}))
	NewIngress(h).Add(r)
	fmt.Println("ready")
	<-r.Done()
	panic(r.Err())
}

// A feedCall publishes a feed's next header, or reads its head.
type feedCall struct {
	author  wire.Key
	publish bool
	seq     uint64
}

// feeds is the sequential meaning of Publish and Heads: each feed is a counter.
var feeds = porcupine.Model{
	Partition: func(history []porcupine.Operation) (parts [][]porcupine.Operation) {
		index := map[wire.Key]int{}
		for _, op := range history {
			author := op.Input.(feedCall).author
			if _, known := index[author]; !known {
				index[author], parts = len(parts), append(parts, nil)
			}
			parts[index[author]] = append(parts[index[author]], op)
		}
		return parts
	},
	Init: func() any { return uint64(0) },
	Step: func(state, input, _ any) (bool, any) {
		call := input.(feedCall)
		if call.publish {
			return call.seq == state.(uint64)+1, call.seq
		}
		return call.seq == state, state
	},
}

// A cluster is four replica processes, and clients that record what they see.
type cluster struct {
	*testing.T
	token     wire.Token
	dirs      [wire.Voters]string
	processes [wire.Voters]*rig.Process
	clients   []*client.Client
	space     wire.SpaceID

	began     time.Time
	published atomic.Int64
	mu        sync.Mutex
	history   []porcupine.Operation
}

func startCluster(t *testing.T, clients int) *cluster {
	c, founder := &cluster{T: t, began: time.Now()}, wire.GenerateSigner()
	var voters [wire.Voters]wire.Key
	var cards []wire.Card
	var holders []host.Host // of the ports, until all four are chosen: one that is let go can come again
	for i := range voters {
		c.dirs[i] = t.TempDir()
		voters[i] = must(Init(c.dirs[i]))
		h := p2ptest.Host(t, nil)
		cards, holders = append(cards, wire.NewCard(voters[i], h.Addrs())), append(holders, h)
	}
	c.token = must(wire.NewToken(voters, founder.Key(), wire.GenerateSigner().Key(), wire.Millis(c.began.UnixMilli()), cards))
	for i, h := range holders {
		h.Close()
		c.start(i)
	}
	t.Cleanup(func() { c.kill(0, 1, 2, 3) })
	for signer := founder; len(c.clients) < clients; signer = wire.GenerateSigner() {
		device := must(client.Open(client.Config{Signer: signer, Token: c.token, Dir: t.TempDir(), Host: p2ptest.Host(t, signer.PrivateKey())}))
		t.Cleanup(func() { device.Close() })
		if c.clients = append(c.clients, device); len(c.clients) == 1 {
			c.space = must(device.CreateSpace(t.Context(), "founder"))
			continue
		}
		ticket := must(c.clients[0].Invite(t.Context(), c.space, wire.Writer, time.Hour))
		must(device.Join(t.Context(), ticket, "member"))
	}
	return c
}

func (c *cluster) start(i int) {
	c.processes[i] = must(rig.Start(exec.Command(os.Args[0], "be-a-replica", c.dirs[i], wire.FormatText(c.token))))
	if _, err := c.processes[i].AwaitLine(c.Context(), "ready"); err != nil {
		c.Fatal(err)
	}
}

func (c *cluster) kill(replicas ...int) {
	for _, i := range replicas {
		if c.processes[i].Kill(); c.processes[i].Stderr() != "" {
			c.Errorf("replica %d: %s", i, c.processes[i].Stderr())
		}
	}
}

// record repeats a call until it has an answer, and enters it as one long operation.
func (c *cluster) record(call func() ([]feedCall, error)) {
	began := time.Since(c.began)
	var calls []feedCall
	var err error
	_ = rig.Until(c.Context(), 10*time.Millisecond, func() error {
		if calls, err = call(); errors.Is(err, client.ErrNoQuorum) {
			return err
		}
		return nil
	})
	if err != nil {
		c.Error(err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, call := range calls {
		c.history = append(c.history, porcupine.Operation{Input: call, Call: int64(began), Return: int64(time.Since(c.began))})
	}
}

func (c *cluster) read(device *client.Client) {
	c.record(func() (seen []feedCall, err error) {
		pages, err := device.Heads(c.Context(), c.space)
		if err != nil {
			return nil, err
		}
		for _, author := range c.clients {
			call := feedCall{author: author.Key()}
			for _, head := range pages[0].Feeds {
				if head.Author == call.author {
					call.seq = head.Seq
				}
			}
			seen = append(seen, call)
		}
		return seen, nil
	})
}

func (c *cluster) work(ctx context.Context, device *client.Client) {
	for header := (wire.FeedHeader{Space: c.space, Author: device.Key(), Seq: 1}); ctx.Err() == nil && !c.Failed(); {
		c.record(func() ([]feedCall, error) {
			_, err := device.Publish(c.Context(), header)
			return []feedCall{{header.Author, true, header.Seq}}, err
		})
		c.published.Add(1)
		header.Seq, header.Previous = header.Seq+1, header.Digest()
		c.read(device)
	}
}

// progress waits for some more publications, which leaves the replicas at any point of a view.
func (c *cluster) progress(more int) {
	ctx, cancel := context.WithTimeout(c.Context(), 2*time.Minute)
	defer cancel()
	goal := c.published.Load() + int64(more)
	if err := rig.Until(ctx, time.Millisecond, func() error {
		if c.published.Load() < goal && !c.Failed() {
			return errors.New("the clients are stuck")
		}
		return nil
	}); err != nil {
		c.Fatal(err)
	}
}

func killUnderLoad(t *testing.T, victims [][]int) {
	c := startCluster(t, 4)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var clients sync.WaitGroup
	for _, device := range c.clients {
		clients.Go(func() { c.work(ctx, device) })
	}
	for _, replicas := range victims {
		c.progress(1 + rand.IntN(12))
		if c.kill(replicas...); len(replicas) == 1 {
			c.progress(rand.IntN(12))
		}
		for _, i := range replicas {
			c.start(i)
		}
	}
	stop()
	clients.Wait()
	c.read(c.clients[0]) // after every acknowledgement, so a lost one cannot be linearised
	if !porcupine.CheckOperations(feeds, c.history) {
		t.Error("the clients' history is not linearizable")
	}
	c.kill(0, 1, 2, 3)
	for _, dir := range c.dirs {
		if s, err := ReadStatus(dir); err != nil || s.State != Stopped || len(s.Evidence) > 0 {
			t.Errorf("a replica ends as %+v, %v", s, err)
		}
	}
	t.Logf("%d rounds of kills, %d publications, %d operations checked", len(victims), c.published.Load(), len(c.history))
}

func TestKilledReplicasLoseNothing(t *testing.T) {
	t.Parallel()
	killUnderLoad(t, [][]int{{0}, {2}, {0, 1, 2, 3}})
}

func TestLargeKill200Times(t *testing.T) {
	large(t)
	victims := make([][]int, 200)
	for i := range victims {
		victims[i] = rand.Perm(wire.Voters)[:[...]int{1, 1, 1, 1, 1, 1, 2, 4}[rand.IntN(8)]]
	}
	killUnderLoad(t, victims)
}
