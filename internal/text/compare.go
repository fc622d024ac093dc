package text

import (
	"slices"
	"strings"
)

// A Comparison sets the passages in which two texts differ side by side.
type Comparison struct {
	Hunks [][]Row `json:"hunks"`
	// Truncated says that they differ in more than is shown.
	Truncated bool `json:"truncated"`

	rows, bytes int
}

// A Row has the old line and the new. One of them is nil where the other has no counterpart.
type Row struct {
	Lines   [2]*Line `json:"lines"`
	Changed bool     `json:"changed"`
}

// A Line is counted from 1. Its Parts alternate between kept text and changed text, kept text first.
type Line struct {
	Number int      `json:"number"`
	Parts  []string `json:"parts"`
}

// Compare finds the changed lines, and within them the changed words, as a merge would.
func Compare(old, text string) Comparison {
	a, b := slices.Collect(strings.Lines(old)), slices.Collect(strings.Lines(text))
	c := Comparison{Hunks: [][]Row{}}
	var al aligner
	gaps := al.align(a, b)
	keep := func(i, j, count int) {
		for k := range count {
			c.add(Row{Lines: [2]*Line{{i + k + 1, []string{a[i+k]}}, {j + k + 1, []string{b[j+k]}}}})
		}
	}
	shown := 0 // lines of a
	for n, g := range gaps {
		if c.Truncated {
			break
		}
		before := min(g.a0-shown, contextLines)
		if n == 0 || g.a0-before > shown {
			c.Hunks = append(c.Hunks, nil)
		}
		keep(g.a0-before, g.b0-before, before)
		c.change(&al, a[g.a0:min(g.a1, g.a0+maxComparedRows+1)], b[g.b0:min(g.b1, g.b0+maxComparedRows+1)], g)
		next := len(a)
		if n+1 < len(gaps) {
			next = gaps[n+1].a0
		}
		after := min(next-g.a1, contextLines)
		keep(g.a1, g.b1, after)
		shown = g.a1 + after
	}
	c.Hunks = slices.DeleteFunc(c.Hunks, func(rows []Row) bool { return rows == nil })
	return c
}

func (c *Comparison) change(al *aligner, was, now []string, at gap) {
	x, y, gaps := was, now, []gap{{0, len(was), 0, len(now)}}
	if length(was)+length(now) <= maxWordRunes {
		x, y = split(was), split(now)
		gaps = al.align(x, y)
	}
	changedX, changedY := make([]bool, len(x)), make([]bool, len(y))
	for _, g := range gaps {
		for i := g.a0; i < g.a1; i++ {
			changedX[i] = true
		}
		for i := g.b0; i < g.b1; i++ {
			changedY[i] = true
		}
	}
	sides := [2][]*Line{marked(x, changedX, at.a0), marked(y, changedY, at.b0)}
	for i := range max(len(sides[0]), len(sides[1])) {
		row := Row{Changed: true}
		for s, lines := range sides {
			if i < len(lines) {
				row.Lines[s] = lines[i]
			}
		}
		c.add(row)
	}
}

// marked joins tokens into the lines that follow a line.
func marked(tokens []string, changed []bool, after int) (lines []*Line) {
	var line *Line
	for i, token := range tokens {
		if line == nil {
			line = &Line{after + len(lines) + 1, []string{""}}
			lines = append(lines, line)
		}
		if changed[i] != (len(line.Parts)%2 == 0) {
			line.Parts = append(line.Parts, "")
		}
		if line.Parts[len(line.Parts)-1] += token; strings.HasSuffix(token, "\n") {
			line = nil
		}
	}
	return lines
}

// add cuts the row short that passes a limit, and takes no more.
func (c *Comparison) add(row Row) {
	if c.Truncated = c.Truncated || c.rows == maxComparedRows; c.Truncated {
		return
	}
	share := (maxComparedBytes - c.bytes) / len(row.Lines)
	for _, line := range row.Lines {
		for i, room := 0, share; line != nil && i < len(line.Parts); i++ {
			if len(line.Parts[i]) > room {
				line.Parts[i], c.Truncated = strings.ToValidUTF8(line.Parts[i][:room], ""), true
			}
			room, c.bytes = room-len(line.Parts[i]), c.bytes+len(line.Parts[i])
		}
	}
	c.rows++
	c.Hunks[len(c.Hunks)-1] = append(c.Hunks[len(c.Hunks)-1], row)
}
