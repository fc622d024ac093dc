package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"unicode"
)

// printable passes on text and line ends, and nothing that could control a
// terminal. All output goes through one, so no command can forget. What it
// escapes means the same in a JSON string.
type printable struct{ io.Writer }

func (p printable) Write(b []byte) (int, error) {
	if _, err := io.WriteString(p.Writer, escape(string(b), "\n\t")); err != nil {
		return 0, err
	}
	return len(b), nil
}

// line keeps a name or a cause, which a peer may have chosen, to one line and one column.
func line(text string) string { return escape(text, "") }

// explain is line for an error, which may join several.
func explain(err error) string {
	return line(strings.NewReplacer("\n", "; ", context.DeadlineExceeded.Error(), "the time ran out").Replace(err.Error()))
}

func escape(text, keep string) string {
	var b strings.Builder
	for _, r := range text {
		if plain := ' ' <= r && r <= '~'; !plain && unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp, unicode.Bidi_Control) && !strings.ContainsRune(keep, r) {
			fmt.Fprintf(&b, `\u%04x`, r)
		} else {
			b.WriteRune(r) // A byte that is not UTF-8 has become U+FFFD.
		}
	}
	return b.String()
}

// print writes a result: as JSON if that was asked for, else as text does. Text's
// tabs are aligned into columns.
func (c *cli) print(result any, text func(w io.Writer)) error {
	if c.json || text == nil {
		encoder := json.NewEncoder(c.stdout)
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		return encoder.Encode(result)
	}
	// The table writes each cell and each gap by itself, and a bufio.Writer would cut characters in two.
	var out bytes.Buffer
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	text(table)
	if err := table.Flush(); err != nil {
		return err
	}
	_, err := out.WriteTo(c.stdout)
	return err
}

// note writes a line that is not a result.
func (c *cli) note(format string, args ...any) { fmt.Fprintf(c.stderr, format+"\n", args...) }

// called names a device, whose name may be unknown.
func called(name string, id fmt.Stringer) string {
	if name == "" {
		return short(id)
	}
	return fmt.Sprintf("%s (%s)", line(name), short(id))
}

// short is as much of an id as people need to tell it from others.
func short(id fmt.Stringer) string { return id.String()[:12] }
