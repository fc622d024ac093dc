package folder

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/copse-p2p/copse/dag"
	"github.com/copse-p2p/copse/internal/rig"
	"github.com/copse-p2p/copse/node/space"
)

func TestAHostileMemberHarmsOnlyItsOwnFiles(t *testing.T) {
	t.Parallel()
	ana, mallory := pair(t)
	outside := filepath.Dir(ana.dir)
	s := mallory.config.Space.(*space.Space)
	check(t, mallory.Close())

	stored := func(f form, data string) *version {
		c, blocks := cut([]byte(data))
		check(t, s.PutBlocks(blocks))
		return &version{Form: f, Content: c}
	}
	text, link := stored(formText, "boo"), stored(formLink, outside)
	page := slices.Repeat(text.Content.Chunks, listChunks)
	list := stored(formText, string(encodeList(page[:20]))).Content.Chunks
	badNames := []string{"..", "../escaped", filepath.Join(outside, "absolute"), "", ".", "nul\x00", "a/b", StateDir, ".COPSE", strings.Repeat("n", 256)}
	badVersions := map[string]dag.Value{
		"petabyte":   (&version{Content: content{Size: 1 << 50, Chunks: list, Listed: true}}).value(),
		"terabyte":   (&version{Content: content{Size: 1 << 40, Chunks: list, Listed: true}}).value(),
		"wrong size": (&version{Content: content{Size: 5, Chunks: []chunk{{Digest: text.Content.Chunks[0].Digest, Size: 5}}}}).value(),
		"orphan":     (&version{Form: formText, From: []dag.ID{{1}}}).value(),
		"withheld":   (&version{Content: content{Size: 1, Chunks: []chunk{{Digest: space.Digest{1}, Size: 1}}}}).value(),
		"garbage":    dag.Int(7),
	}
	check(t, s.Edit(func(store *dag.Store) {
		g := &gestures{store: store, model: newModel(s.Origin())}
		root := g.model.root
		for _, name := range badNames {
			g.put(g.create(root, name), text.value(), nil)
			g.put(g.create(g.createDirectory(root, name).node, "inner"), text.value(), nil)
		}
		for name, value := range badVersions {
			g.put(g.create(root, name), value, nil)
		}
		g.put(g.create(root, "link"), link.value(), nil)
		g.put(g.create(g.createDirectory(root, "link").node, "through"), text.value(), nil)
		g.createDirectory(root, sharedIgnore)
		versions := g.create(root, "versions")
		for i := range 2 * maxSides {
			g.put(g.create(root, "namesakes"), text.value(), nil)
			g.put(versions, (&version{Content: text.Content, Date: int64(i)}).value(), nil)
		}
		dir := root
		for range 10_000 {
			dir = g.createDirectory(dir, "d").node
		}
		g.put(g.create(root, "honest"), text.value(), nil)
	}))

	ana.receives("honest", "boo")
	ana.receives("link/through", "boo")
	check(t, rig.Until(ana.ctx, 10*time.Millisecond, func() error {
		if _, err := os.Lstat(filepath.Join(ana.dir, "link.conflict-")); err != nil {
			return err // The directory that has its name does not wait for it.
		}
		problems := ana.Status().Problems
		for _, name := range append(slices.Collect(maps.Keys(badVersions)), "versions", "namesakes") {
			if !slices.ContainsFunc(problems, func(p Problem) bool { return p.Path == name }) {
				return fmt.Errorf("%s is not among %d problems", name, len(problems))
			}
		}
		return nil
	}))
	if beside := must(os.ReadDir(outside)); len(beside) != 1 {
		t.Errorf("beside the folder are %v", beside)
	}
	got := slices.DeleteFunc(ana.names(), func(name string) bool { return strings.HasPrefix(name, "d/") })
	if want := []string{sharedIgnore, "d", "honest", "link", "link.conflict-", "link/through"}; !slices.Equal(got, want) {
		t.Errorf("the folder holds %q, want %q", got, want)
	}
	if stopped := ana.Status().Stopped; stopped != nil {
		t.Error(stopped)
	}
}

func FuzzVersion(f *testing.F) {
	c, _ := cut([]byte("text"))
	for _, v := range []*version{{Content: c}, {Form: formText, Content: c, From: []dag.ID{{}}, LongEdit: &c}} {
		data, _ := v.value().AsBytes()
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if v := parseVersion(dag.Bytes(data)); v != nil && (v.Content.Size < 0 || v.Content.Size > maxFileSize || parseVersion(v.value()) == nil) {
			t.Fatalf("accepted %+v", v)
		}
	})
}
