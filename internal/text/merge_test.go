package text

import (
	"strings"
	"testing"

	"pgregory.net/rapid"
)

type fataler interface {
	Helper()
	Fatalf(string, ...any)
}

// saves opens base, saves each text in turn, and returns the Doc and its edits.
func saves(t fataler, base string, texts ...string) (*Doc, [][]byte) {
	t.Helper()
	doc := Open(base)
	var edits [][]byte
	for _, text := range texts {
		edit, err := doc.Save(text, nil)
		if got, _ := doc.Text(); err != nil || got != text {
			t.Fatalf("saved %q, have %q (%v)", text, got, err)
		}
		edits = append(edits, edit)
	}
	return doc, edits
}

func replay(t fataler, base string, edits ...[]byte) *Doc {
	t.Helper()
	doc := Open(base)
	for _, edit := range edits {
		if err := doc.Apply(edit); err != nil {
			t.Fatalf("apply: %v", err)
		}
	}
	return doc
}

// merged merges two histories of saves, and checks that their order is irrelevant.
func merged(t fataler, base string, ours, theirs []string) (string, bool) {
	t.Helper()
	a, _ := saves(t, base, ours...)
	b, _ := saves(t, base, theirs...)
	one, ok := Merge(a, b)
	other, otherOK := Merge(b, a)
	if ok != otherOK || ok && one.String() != other.String() {
		t.Fatalf("one way gives %q, %v; the other %q, %v", one, ok, other, otherOK)
	}
	// What each has borrowed of the other changes neither the verdict nor the text.
	if again, stillOK := Merge(one, other); stillOK != ok || again.String() != one.String() {
		t.Fatalf("%q, %v becomes %q, %v when it is merged with %q", one, ok, again, stillOK, other)
	}
	return one.String(), ok
}

func (d *Doc) String() string { return d.seq.Text() }

func TestMerge(t *testing.T) {
	// A side's saves are separated by "|", and so are the results that may come. None means a conflict.
	for name, c := range map[string]struct{ base, ours, theirs, want string }{
		"two passages":             {"a\nb\nc\n", "A\nb\nc\n", "a\nb\nC\n", "A\nb\nC\n"},
		"two words of a line":      {"red fox\n", "grey fox\n", "red dog\n", "grey dog\n"},
		"lines at one place":       {"a\n", "a\nfoo\n", "a\nfab\n", "a\nfoo\nfab\n|a\nfab\nfoo\n"},
		"lines in an empty file":   {"", "x\n", "y\n", "x\ny\n|y\nx\n"},
		"no last newline":          {"a", "a\nx", "a\ny", "a\nx\ny|a\ny\nx"},
		"the same edit":            {"x = 1\n", "x = 2\n", "x = 2\n", "x = 2\n"},
		"the same, in two saves":   {"a\n", "a\nb\n|a\nb\nc\n", "a\nb\nc\n", "a\nb\nc\n"},
		"the same, and more":       {"x = 1\n", "x = 2\n|x = 2 + y\n", "x = 2\n", "x = 2 + y\n"},
		"changed and changed back": {"x = 1\n", "x = 2\n|x = 1\n", "x = 3\n", "x = 3\n"},
		"a line before an edit":    {"a\nb\n", "a\nnew\nb\n", "a\nB\n", "a\nnew\nB\n"},
		"a line after an edit":     {"a b\nc\n", "A b\nnew\nc\n", "a B\nc\n", "A B\nnew\nc\n"},
		"a removal by an edit":     {"a\nb\nc\n", "a\nc\n", "a\nb\nC\n", "a\nC\n"},
		"overlapping removals":     {"a\nb\nc\nd\n", "a\nd\n", "a\nb\n", "a\n"},
		"CRLF and a mark":          {"\uFEFFa\r\nb\r\n", "\uFEFFa\r\nb\r\nc\r\n", "\uFEFFA\r\nb\r\n", "\uFEFFA\r\nb\r\nc\r\n"},
		"no spaces":                {"今日は晴れです\n", "明日は晴れです\n", "今日は雨です\n", "明日は雨です\n"},
		"one word":                 {"x = 1\n", "x = 2\n", "x = 3\n", ""},
		"one number":               {"x = 1.5\n", "x = 2.5\n", "x = 1.7\n", ""},
		"one gap":                  {"x = ;\n", "x = 2;\n", "x = 3;\n", ""},
		"an edit in a removal":     {"a\nb c\nd\n", "a\nd\n", "a\nb C\nd\n", ""},
		"a line in a removal":      {"a\nb\nc\nd\n", "a\nd\n", "a\nb\nnew\nc\nd\n", ""},
		"broken JSON":              {"{\n}\n", "{\n\"a\": 1\n}\n", "{\n\"b\": 2\n}\n", ""},
		"broken XML":               {"<r>a b c d</r>", "<r><i>a b c</i> d</r>", "<r>a <u>b c d</u></r>", ""},
	} {
		t.Run(name, func(t *testing.T) {
			got, ok := merged(t, c.base, strings.Split(c.ours, "|"), strings.Split(c.theirs, "|"))
			if ok != (c.want != "") || ok && !strings.Contains("|"+c.want+"|", "|"+got+"|") {
				t.Errorf("got %q, %v; want %q", got, ok, c.want)
			}
		})
	}
}

func TestLinesFromThreeSidesStandAsInTheSeq(t *testing.T) {
	const base = "top\nend\n"
	var sides []*Doc
	var edits [][]byte
	for _, line := range []string{"a\n", "b\n", "c\n"} {
		doc, edit := saves(t, base, "top\n"+line+"end\n")
		sides, edits = append(sides, doc), append(edits, edit...)
	}
	union := replay(t, base, edits...)
	for last := range sides {
		two, _ := Merge(sides[(last+1)%3], sides[(last+2)%3])
		if all, clean := Merge(two, sides[last]); !clean || all.String() != union.String() {
			t.Errorf("with side %d last: %q, and the Seq has %q", last, all, union)
		}
	}
}

func TestABorrowedEditStaysTheEditThatItWas(t *testing.T) {
	const base = "x = 1\nend\n"
	ours, _ := saves(t, base, "x = 2\nend\n")
	theirs, _ := saves(t, base, "x = 3\nend\nborrowed\n")
	shown, _ := Merge(ours, theirs)
	edit, err := ours.Save("top\n"+shown.String(), shown)
	if _, later := theirs.Save("x = 3\nend\nreworded\n", nil); err != nil || later != nil {
		t.Fatal(err, later)
	}
	_, first := saves(t, base, "x = 2\nend\n")
	if got, clean := Merge(replay(t, base, first[0], edit), theirs); clean || got.String() != "top\nx = 2\nend\nreworded\n" {
		t.Errorf("the merge is %q, %v", got, clean)
	}
}

var prose = rapid.Custom(func(t *rapid.T) string {
	pieces := []string{"a", "b", "ab", " ", " ", "\n", "\n", "\r\n", "é", "語", "🙂", "1", ".", "\uFFFD"}
	return strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 30).Draw(t, "pieces"), "")
})

func TestSavesRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		base, texts := prose.Draw(t, "base"), rapid.SliceOfN(prose, 1, 4).Draw(t, "saves")
		_, edits := saves(t, base, texts...)
		if got, err := replay(t, base, edits...).Text(); err != nil || got != texts[len(texts)-1] {
			t.Fatalf("another device reads %q, %v", got, err)
		}
	})
}

func TestMergeKeepsEveryNewWord(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		base := prose.Draw(t, "base")
		edit := func(word string) string {
			runes := []rune(base)
			from := rapid.IntRange(0, len(runes)).Draw(t, "from")
			to := rapid.IntRange(from, len(runes)).Draw(t, "to")
			end := rapid.SampledFrom([]string{"", " ", "\n"}).Draw(t, "end")
			return string(runes[:from]) + word + end + string(runes[to:])
		}
		got, ok := merged(t, base, []string{edit("OURS")}, []string{edit("THEIRS")})
		if ok && (strings.Count(got, "OURS") != 1 || strings.Count(got, "THEIRS") != 1) {
			t.Fatalf("merged to %q", got)
		}
	})
}

// A label has 64 bits, so a writer can grind two characters that share one.
func TestHunksOfCharactersThatShareALabel(t *testing.T) {
	twice := chars{{1, 'a'}, {2, 'b'}, {3, 'c'}, {3, 'c'}}
	other := chars{{4, 'd'}}
	for _, c := range [][2]chars{{twice, other}, {other, twice}} {
		found, _ := hunks(c[0], c[1], 0)
		if len(found) != 1 || found[0].end != len(c[0]) || found[0].added.String() != c[1].String() {
			t.Errorf("from %q to %q, the hunks are %v", c[0], c[1], found)
		}
	}
}
