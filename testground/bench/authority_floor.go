package main

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"net"
	"os"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/copse-p2p/copse/internal/p2p"
	"github.com/copse-p2p/copse/internal/rig"
	"github.com/copse-p2p/copse/node/store"
	"github.com/copse-p2p/copse/protocol/wire"
)

// floorGroup puts the loads of the authority group on a skeleton, to show what this machine allows.
func floorGroup(ctx context.Context, b *bench) error {
	for row, measure := range map[metric]func(context.Context, committee) ([]float64, error){
		{row: "floor/latency", unit: "ms"}:                                  pacedLatency,
		{row: "floor/throughput", unit: "requests/s", higherIsBetter: true}: crowdRate,
	} {
		for run := 0; run < b.runs && b.wants(row); run++ {
			dir, err := os.MkdirTemp(b.scratch, "floor")
			if err != nil {
				return err
			}
			s := &skeleton{dir: store.Dir(dir), requests: make(chan floorRequest, crowdSize)}
			values, err := measure(ctx, s)
			if err = errors.Join(err, s.close(), os.RemoveAll(dir)); err != nil {
				return fmt.Errorf("%s: %w", row.row, err)
			}
			b.record(row, copse, values[0])
		}
	}
	return nil
}

// A skeleton makes only the signatures, verifications, syncs and loopback messages that the
// specification requires between a request and its result. It is one process, whose clients all
// speak to a leader that never changes. It has no TLS, encoding, execution or view change, and it
// writes each record once. So no implementation can be quicker by much.
type skeleton struct {
	dir      store.Dir
	requests chan floorRequest
	claims   []wire.Claim // one of each voter, and then of each client

	conns   []net.Conn
	files   []store.File
	serving sync.WaitGroup // the goroutines that feed requests
	running sync.WaitGroup
	failed  atomic.Pointer[error]
}

type floorRequest struct {
	from net.Conn
	body []byte
}

// The sizes of a Publish, of its reply, and of a vote, a QC or a small record.
const floorRequestBytes, floorReplyBytes, floorVoteBytes = 666, 1200, 300

// The rounds of a node, each a message from the leader and its answers.
const (
	proposing = iota
	_         // the Prepare QC
	_         // the PreCommit QC
	deciding
)

// A bone is a replica or a client of a skeleton.
type bone struct {
	*skeleton
	signer wire.Signer
	file   store.File
	at     int
}

const floorFileBytes = 256 << 10

func (s *skeleton) newBone() (*bone, error) {
	b := &bone{skeleton: s, signer: wire.GenerateSigner()}
	var err error
	if b.file, err = s.dir.Create(strconv.Itoa(len(s.claims))); err != nil {
		return nil, err
	}
	payload := make([]byte, floorVoteBytes)
	s.files, s.claims = append(s.files, b.file), append(s.claims, wire.Claim{Payload: payload, Pair: b.signer.Pair(payload)})
	for at := 0; at < floorFileBytes && err == nil; at += 4096 { // as a journal is preallocated
		_, err = b.file.WriteAt(make([]byte, 4096), int64(at))
	}
	return b, errors.Join(err, b.file.Sync())
}

func (s *skeleton) note(err error) {
	if err != nil {
		s.failed.CompareAndSwap(nil, &err)
	}
}

func (b *bone) sync(record []byte) {
	if b.at+len(record) > floorFileBytes {
		b.at = 0
	}
	_, err := b.file.WriteAt(record, int64(b.at))
	b.at += len(record)
	b.note(errors.Join(err, b.file.Sync()))
}

func (b *bone) sign() { b.signer.Sign(b.claims[0].Payload) }

// verify checks, as one batch, so many signatures of different keys.
func (b *bone) verify(count int) {
	if !(*wire.Verifier)(nil).Verify(b.claims[:count]...) {
		b.note(wire.ErrSignature)
	}
}

func (s *skeleton) connection() (near, far net.Conn, err error) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, nil, err
	}
	defer l.Close()
	if near, err = net.Dial("tcp", l.Addr().String()); err != nil {
		return nil, nil, err
	}
	s.conns = append(s.conns, near)
	if far, err = l.Accept(); err == nil {
		s.conns = append(s.conns, far)
	}
	return near, far, err
}

// frames yields what arrives on a connection until it closes.
func frames(conn net.Conn) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for in := bufio.NewReader(conn); ; {
			if frame, err := p2p.ReadFrame(in, wire.MaxRecordBytes); err != nil || !yield(frame) {
				return
			}
		}
	}
}

func (s *skeleton) connect(_ context.Context, clients int) (writers []func(context.Context) error, err error) {
	bones := make([]*bone, wire.Voters+clients)
	for i := range bones {
		if bones[i], err = s.newBone(); err != nil {
			return nil, err
		}
	}
	var followers []net.Conn
	answers := make(chan uint32, 1<<16) // those of the slowest follower pile up here at the end
	for i, b := range bones[1:] {
		near, far, err := s.connection()
		if err != nil {
			return nil, err
		}
		if i < wire.Voters-1 {
			followers = append(followers, near)
			s.running.Go(func() { b.follow(far) })
			s.running.Go(func() {
				for frame := range frames(near) {
					answers <- binary.BigEndian.Uint32(frame)
				}
			})
			continue
		}
		s.serving.Go(func() {
			for frame := range frames(far) {
				s.requests <- floorRequest{far, frame}
			}
		})
		writers = append(writers, b.requester(near))
	}
	s.running.Go(func() { bones[0].lead(followers, answers) })
	return writers, nil
}

func (b *bone) requester(conn net.Conn) func(context.Context) error {
	request, in := make([]byte, floorRequestBytes), bufio.NewReader(conn)
	return func(context.Context) error {
		b.sign()
		b.sync(request)
		if err := p2p.WriteFrame(conn, request); err != nil {
			return err
		}
		reply, err := p2p.ReadFrame(in, wire.MaxRecordBytes)
		b.verify(wire.Quorum)
		b.sync(reply)
		return err
	}
}

// lead decides whatever is queued. A message and its answers begin with a count of the rounds.
func (b *bone) lead(followers []net.Conn, answers <-chan uint32) {
	var count uint32
	for first := range b.requests {
		batch, command := []floorRequest{first}, first.body
		for range len(b.requests) {
			r := <-b.requests
			batch, command = append(batch, r), append(command, r.body...)
		}
		b.verify(len(batch))
		b.sign() // the node
		for round, message := proposing, command; round <= deciding; round, message = round+1, make([]byte, floorVoteBytes) {
			b.sign()
			b.sync(message)
			count++
			binary.BigEndian.PutUint32(message, count)
			for _, f := range followers {
				b.note(p2p.WriteFrame(f, message))
			}
			if round == deciding {
				b.sync(message) // the execution
			}
			for heard := 1; heard < wire.Quorum; {
				if <-answers == count {
					b.verify(1)
					heard++
				}
			}
		}
		for _, r := range batch {
			b.note(p2p.WriteFrame(r.from, make([]byte, floorReplyBytes)))
		}
	}
}

func (b *bone) follow(leader net.Conn) {
	round := proposing
	for message := range frames(leader) {
		if round == proposing {
			b.verify(1 + len(message)/floorRequestBytes)
		} else {
			b.verify(wire.Quorum - 1) // the third is its own
		}
		if b.sync(message); round == deciding {
			b.sync(message)
		}
		b.sign()
		_ = p2p.WriteFrame(leader, message[:floorVoteBytes]) // the slowest may outlast the run
		round = (round + 1) % (deciding + 1)
	}
}

func (s *skeleton) processes() []*rig.Process { return nil }

// close follows the last reply.
func (s *skeleton) close() (err error) {
	for _, conn := range s.conns {
		err = errors.Join(err, conn.Close())
	}
	s.serving.Wait()
	close(s.requests)
	s.running.Wait()
	for _, f := range s.files {
		err = errors.Join(err, f.Close())
	}
	if failed := s.failed.Load(); failed != nil {
		return *failed
	}
	return err
}
