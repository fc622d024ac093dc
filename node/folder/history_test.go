package folder

import (
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// Replaying it would make each save cost as much as all before it.
func TestALongEditDoesNotReplayTheHistory(t *testing.T) {
	t.Parallel()
	ana, ben := pair(t)
	var text string
	var first *history
	for save := range 4 {
		for range inlineEdit / 8 {
			text += rand.Text() + "\n"
		}
		ana.write("f", text)
		ben.receives("f", text)
		ben.inside(func(m *mirror) {
			if save == 1 {
				first = m.texts[0]
			} else if save > 1 && m.texts[0] != first {
				t.Errorf("the history was opened again for save %d", save)
			}
		})
	}
}

func TestSavesInAConflictDoNotReplayItsSides(t *testing.T) {
	t.Parallel()
	ana, ben := pair(t)
	text := "\nthe end\n"
	ana.write("f", "x = 1\n"+text)
	ben.receives("f", "x = 1\n"+text)
	first := clash(ana, ben, text)
	var kept []*history
	for save := range 4 {
		text += "one more\n"
		ana.write("f", first+text)
		ben.receives("f", first+text)
		ben.receives("f.conflict-ben", "x = 2\n"+text)
		ben.inside(func(m *mirror) {
			if save == 0 {
				kept = slices.Clone(m.texts)
			}
			for _, side := range m.contested.headIDs() {
				if !slices.ContainsFunc(kept, func(h *history) bool { return h.applied[side] }) {
					t.Errorf("a side's history was opened again for save %d", save)
				}
			}
		})
	}
}

// The next save here is compared with it, and would replay the history to get it.
func TestTheTextOfTheLastSaveOutlastsOthersSaves(t *testing.T) {
	t.Parallel()
	ana, ben := pair(t)
	own := strings.Repeat("a line\n", earlierBytes/(2*maxEarlier)/7)
	ben.write("f", own)
	ana.receives("f", own)
	for text := own; len(text) < len(own)+3*maxEarlier; {
		text += "\n"
		ana.write("f", text)
		ben.receives("f", text)
	}
	ben.inside(func(m *mirror) {
		if got := m.index.root.children["f"].Earlier[0].text; string(got) != own {
			t.Errorf("%d bytes are kept of the %d that were saved here", len(got), len(own))
		}
	})
}

func TestAHistoryIsRefusedBeforeItIsLoaded(t *testing.T) {
	edit := content{Size: maxHistory, Chunks: []chunk{{Size: maxChunk}}}
	steps := slices.Repeat([]step{{version: &version{LongEdit: &edit}}}, maxReplayed/maxHistory+1)
	ana, _ := pair(t)
	ana.inside(func(m *mirror) {
		if err := m.replay(new(history), steps); !errors.Is(err, errMalformed) {
			t.Errorf("got %v", err)
		}
	})
}

// clash has both devices change the first line of f, and returns the one that keeps the plain name.
func clash(ana, ben *device, rest string) (first string) {
	ben.inside(func(*mirror) {
		ben.write("f", "x = 2\n"+rest)
		check(ben.t, os.Chtimes(filepath.Join(ben.dir, "f"), time.Time{}, time.Now().Add(-time.Hour)))
		ana.write("f", "x = 3\n"+rest)
		ana.sync()
	})
	for _, d := range []*device{ben, ana} {
		d.receives("f.conflict-ben", "x = 2\n"+rest)
		d.receives("f", "x = 3\n"+rest)
	}
	return "x = 3\n"
}
