package folder

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/copse-p2p/copse/node/space"
)

// A supply finds out which past versions can still be had. The mirror says what
// it lacks, and the caller's goroutine asks the peers.
type supply struct {
	thorough bool                  // ask for every chunk of a file, not for one
	unknown  map[space.Digest]bool // and whether to store it
	known    map[space.Digest]bool // and whether a peer has it
}

// withSupply runs use until it needs nothing that the peers have not been asked
// for. use must change nothing while s.pending.
func (f *Folder) withSupply(ctx context.Context, thorough bool, use func(*mirror, *supply) error) error {
	return (&supply{thorough: thorough}).run(ctx, f.config.Space, func(s *supply) error {
		return f.await(ctx, func(m *mirror) (bool, error) { return true, use(m, s) })
	})
}

func (s *supply) run(ctx context.Context, from Space, use func(*supply) error) error {
	for s.known = map[space.Digest]bool{}; ; {
		s.unknown = map[space.Digest]bool{}
		if err := use(s); err != nil || !s.pending() {
			return err
		}
		if err := s.ask(ctx, from); err != nil {
			return err
		}
	}
}

// need notes the blocks that a step lacked, if that is how it failed.
func (s *supply) need(err error) {
	var absent absentBlocks
	errors.As(err, &absent)
	for _, d := range absent {
		s.remote(d, true)
	}
}

func (s *supply) pending() bool { return len(s.unknown) > 0 }

func (s *supply) ask(ctx context.Context, from Space) error {
	for d := range s.unknown {
		s.known[d] = false
	}
	for wants := range slices.Chunk(slices.Collect(maps.Keys(s.unknown)), batchBytes/typicalBlock) {
		var mu sync.Mutex
		var blocks []space.Block
		_, err := from.Fetch(ctx, wants, func(d space.Digest, data []byte) error {
			mu.Lock()
			defer mu.Unlock()
			if s.known[d] = true; s.unknown[d] {
				blocks = append(blocks, space.Block{Digest: d, Data: bytes.Clone(data)})
			}
			return nil
		})
		if err = errors.Join(err, from.PutBlocks(blocks)); err != nil {
			return err
		}
	}
	return nil
}

// has reports whether what a version itself adds is held here or by a peer, as far as is known yet.
func (s *supply) has(m *mirror, v *version) bool {
	c, stored := v.Content, v.Form != formBinary
	if v.LongEdit != nil {
		c = *v.LongEdit
	} else if v.From != nil {
		return true
	}
	chunks, err := c.chunks(m.Space)
	s.need(err)
	held := err == nil
	for _, c := range chunks {
		if stored && m.Space.HasBlock(c.Digest) || !stored && len(m.index.chunks[c.Digest]) > 0 {
			continue
		}
		if held = s.remote(c.Digest, stored) && held; !s.thorough {
			break
		}
	}
	return held
}

func (s *supply) remote(d space.Digest, store bool) bool {
	held, asked := s.known[d]
	if !asked {
		s.unknown[d] = store
	}
	return held
}
