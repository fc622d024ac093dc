package folder

import (
	"bytes"
	"context"
	"crypto/rand"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/copse-p2p/copse/node/space"
)

// A rationed space fetches only so many blocks in all.
type rationed struct {
	Space
	ration, fetched atomic.Int64
}

func (r *rationed) Fetch(ctx context.Context, wants []space.Digest, got func(space.Digest, []byte) error, authors ...string) ([]space.Digest, error) {
	n := min(len(wants), int(r.ration.Load()))
	r.ration.Add(-int64(n))
	missing, err := r.Space.Fetch(ctx, wants[:n], func(d space.Digest, data []byte) error {
		r.fetched.Add(int64(len(data)))
		return got(d, data)
	}, authors...)
	return append(missing, wants[n:]...), err
}

// halfFetched has ana save a large file, of which ben can fetch only so many blocks.
func halfFetched(t *testing.T, blocks int64) (ana, ben *device, line *rationed, data []byte) {
	t.Parallel()
	ana, ben = pair(t)
	check(t, ben.Close())
	data = make([]byte, 3*batchBytes)
	_, _ = rand.Read(data)
	ana.write("image", string(data))
	ana.sync()

	config := ben.config
	line = &rationed{Space: config.Space}
	config.Space = line
	check(t, line.Pull(ben.ctx))
	line.ration.Store(blocks)
	ben.Folder = must(Open(config))
	return ana, ben, line, data
}

func TestANewVersionGoesOnFromTheDownloadOfTheLast(t *testing.T) {
	ana, ben, line, data := halfFetched(t, 20)
	check(t, ben.await(ben.ctx, func(m *mirror) (bool, error) {
		_, stuck := m.report.incomplete()
		return stuck && line.ration.Load() == 0, nil
	}))

	had := line.fetched.Swap(0)
	data = data[:len(data)-maxChunk]
	ana.write("image", string(data))
	ana.sync()
	check(t, ben.config.Space.Pull(ben.ctx))
	ben.inside(func(*mirror) {})
	line.ration.Store(listChunks)
	ben.sync()
	if got := must(os.ReadFile(filepath.Join(ben.dir, "image"))); !bytes.Equal(got, data) {
		t.Errorf("the file has %d bytes, and not the %d that were saved", len(got), len(data))
	}
	if fetched := line.fetched.Load(); had+fetched > int64(len(data))+4*maxChunk {
		t.Errorf("%d bytes were fetched after %d, for a file of %d", fetched, had, len(data))
	}
}

func TestARetryAsksForOneChunkBeforeItHashesWhatItHas(t *testing.T) {
	_, ben, line, _ := halfFetched(t, 2)
	check(t, ben.await(ben.ctx, func(m *mirror) (bool, error) {
		for _, jobs := range m.jobs {
			if j := jobs[0]; j.done && j.large() && j.written == 0 && line.ration.Load() == 0 {
				return true, nil
			}
		}
		return false, nil
	}))
	line.ration.Store(listChunks)
	ben.sync()
}

func TestAnEmptyFileArrivesHoweverItsChunksAreListed(t *testing.T) {
	t.Parallel()
	ana, _ := pair(t)
	ana.inside(func(m *mirror) {
		m.failed = m.edit(func(g *gestures) {
			g.put(g.create(m.model.root, "null"), (&version{}).value(), nil)
			g.put(g.create(m.model.root, "none"), (&version{Content: content{Chunks: []chunk{}}}).value(), nil)
		})
	})
	if ana.sync(); !slices.Equal(ana.names(), []string{"none", "null"}) {
		t.Errorf("the folder has %q", ana.names())
	}
}

func TestTheTrashAndStagingAreMadeAgain(t *testing.T) {
	t.Parallel()
	ana, ben := pair(t)
	for _, removed := range []string{stagingPath, trashPath} {
		ana.sync()
		ben.sync()
		check(t, os.RemoveAll(filepath.Join(ben.dir, removed)))
		ana.write("photo", "\x00before "+removed+" went")
		ana.sync()
		ben.sync()
	}
	kept := must(filepath.Glob(filepath.Join(ben.dir, trashPath, "*-photo")))
	if len(kept) != 1 || !bytes.Contains(must(os.ReadFile(kept[0])), []byte(stagingPath)) {
		t.Errorf("the trash has %q", kept)
	}
}
