package text

import "testing"

func TestUndoes(t *testing.T) {
	const earlier, current = "one\ntwo\nthree\n", "one\nand a half\ntwo\nTHREE\n"
	for saved, want := range map[string]bool{
		earlier:                         true,
		"zero\none\ntwo\nthree\n":       true,
		"one\ntwo\nthirty\n":            true,
		"zero\n" + current:              false,
		"one\nand a bit\ntwo\nTHREE\n":  false,
		"one\nand a half\ntwo\nthree\n": false,
		"something else altogether\n":   false,
	} {
		if got := Undoes(saved, current, earlier); got != want {
			t.Errorf("%q: got %v", saved, got)
		}
	}
}

func TestDecides(t *testing.T) {
	const current, rival = "a = 1\nb = 1\nc = 1\n", "a = 2\nb = 1\nc = 2\n"
	for saved, want := range map[string]bool{
		"a = 3\nb = 1\nc = 2\n":           true,
		"b = 1\n":                         true,
		"a = 3\nb = 1\nc = 1\n":           false,
		"a = 1\nb = 3\nc = 1\n":           false,
		"a = 1 m\nb = 1\nc = 1 m\n":       false,
		"a = 1\r\nb = 1\r\nc = 1\r\n":     false,
		"a = 1 or 2\nb = 1\nc = 1 or 2\n": true,
	} {
		if got := Decides(saved, current, rival); got != want {
			t.Errorf("%q: got %v", saved, got)
		}
	}
}
