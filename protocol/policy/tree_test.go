package policy

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"golang.org/x/mod/sumdb/tlog"
	"pgregory.net/rapid"

	"github.com/copse-p2p/copse/protocol/wire"
)

// plainRoot is the definition: split the sorted keys at the first bit in which they differ.
func plainRoot(keys []string, values map[string]string) wire.Digest {
	switch len(keys) {
	case 0:
		return wire.Digest{}
	case 1:
		return wire.Digest(tlog.RecordHash([]byte(values[keys[0]])))
	}
	for bit := 0; ; bit++ {
		if i := slices.IndexFunc(keys, func(k string) bool { return k[bit/8]&(0x80>>(bit%8)) != 0 }); i > 0 {
			return wire.Digest(tlog.NodeHash(tlog.Hash(plainRoot(keys[:i], values)), tlog.Hash(plainRoot(keys[i:], values))))
		}
	}
}

func TestTreeAgreesWithItsDefinitionAndKeepsOldVersions(t *testing.T) {
	keys := rapid.StringOfN(rapid.SampledFrom([]rune("\x00ab\x7f")), 3, 3, 3)
	rapid.Check(t, func(t *rapid.T) {
		var root *tree
		values := map[string]string{}
		versions := map[*tree]map[string]string{}
		for range rapid.IntRange(1, 8).Draw(t, "batches") {
			for _, key := range rapid.SliceOfN(keys, 0, 20).Draw(t, "edits") {
				if rapid.IntRange(0, 2).Draw(t, "edit") == 0 {
					root = root.remove(key)
					delete(values, key)
				} else {
					values[key] = key + rapid.StringN(0, 2, -1).Draw(t, "value")
					root = root.put(newLeaf(key, nil, []byte(values[key])))
				}
			}
			root.seal()
			versions[root] = maps.Clone(values)
		}
		from := keys.Draw(t, "from")
		prefix := keys.Draw(t, "prefix")[:rapid.IntRange(0, 3).Draw(t, "length")]
		for root, values := range versions {
			sorted := slices.Sorted(maps.Keys(values))
			if digest, count := root.summary(); digest != plainRoot(sorted, values) || count != uint64(len(sorted)) {
				t.Fatalf("the summary of %q is wrong", sorted)
			}
			for i, key := range sorted {
				if got := root.at(uint64(i)).key; got != key {
					t.Fatalf("leaf %d is %q, want %q", i, got, key)
				}
			}
			var got []string
			for leaf := range root.under(prefix).from(from) {
				got = append(got, leaf.key)
			}
			want := slices.DeleteFunc(sorted, func(k string) bool { return k < from || !strings.HasPrefix(k, prefix) })
			if !slices.Equal(got, want) {
				t.Fatalf("the scan gives %q, want %q", got, want)
			}
		}
	})
}
