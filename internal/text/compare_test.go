package text

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestAComparisonIsAPatchFromTheOldTextToTheNew(t *testing.T) {
	texts := rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "é", " ", "\n", "\n", "\r\n", "x\ny\nz\n"}), 0, 60),
		func(parts []string) string { return strings.Join(parts, "") })
	rapid.Check(t, func(t *rapid.T) {
		old, want := texts.Draw(t, "old"), texts.Draw(t, "new")
		lines := slices.Collect(strings.Lines(old))
		got, used := "", 0
		for _, row := range slices.Concat(Compare(old, want).Hunks...) {
			was, now := row.Lines[0], row.Lines[1]
			if was != nil {
				if was.Number <= used || strings.Join(was.Parts, "") != lines[was.Number-1] {
					t.Fatalf("after line %d comes %+v", used, was)
				}
				got, used = got+strings.Join(lines[used:was.Number-1], ""), was.Number
			}
			if now != nil {
				if got += strings.Join(now.Parts, ""); now.Number != strings.Count(strings.TrimSuffix(got, "\n"), "\n")+1 {
					t.Fatalf("%+v ends %q", now, got)
				}
			}
		}
		if got += strings.Join(lines[used:], ""); got != want {
			t.Fatalf("got %q", got)
		}
	})
}

func TestAComparisonMarksWords(t *testing.T) {
	row := Compare("we meet on Monday at noon\n", "we meet on Friday at noon\n").Hunks[0][0]
	if got := row.Lines[1].Parts; !slices.Equal(got, []string{"we meet on ", "Friday", " at noon\n"}) {
		t.Errorf("got %q", got)
	}
}

func TestAComparisonIsBounded(t *testing.T) {
	for _, text := range []string{strings.Repeat("line\n", maxComparedRows+1), strings.Repeat("é", maxComparedBytes)} {
		if c := Compare("", text); !c.Truncated || len(c.Hunks[0]) > maxComparedRows || len(c.Hunks[0][0].Lines[1].Parts[1]) > maxComparedBytes {
			t.Errorf("%d bytes gave %d rows, truncated: %v", len(text), len(c.Hunks[0]), c.Truncated)
		}
	}
}
