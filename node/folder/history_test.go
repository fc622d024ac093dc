package folder

import (
	"crypto/rand"
	"testing"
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
