package main

import (
	"errors"
	"fmt"
	"html"
	"math"
	"os"
	"regexp"
	"strconv"
	"strings"
)

// The chart is drawn from the table in the page, so that the figures stand in one place.
const (
	pagePath  = "../docs/performance.md"
	chartPath = "../docs/performance.svg"
)

// tableRow matches: | `group/row` input | Copse | peer | ratio | target |
var tableRow = regexp.MustCompile("(?m)^\\| `([a-z]+/[^`]+)`([^|]*)\\|[^|]+\\|[^|]+\\| \\**([0-9.,]+)\\** \\| ([0-9.,]+) \\|$")

func writeChart() error {
	page, err := os.ReadFile(pagePath)
	if err != nil {
		return err
	}
	svg, err := chart(string(page))
	if err != nil {
		return err
	}
	return os.WriteFile(chartPath, []byte(svg), 0o644)
}

// chart draws each row's ratio as a bar from 1 on a logarithmic scale, and its target as a tick.
func chart(page string) (string, error) {
	rows := tableRow.FindAllStringSubmatch(page, -1)
	if rows == nil {
		return "", errors.New("the page has no table of ratios and targets")
	}
	const width, top, step, one, decade = 860, 56, 20, 330, 115
	x := func(text string) float64 {
		ratio, _ := strconv.ParseFloat(strings.ReplaceAll(text, ",", ""), 64) // tableRow admits only numbers.
		return one + decade*math.Log10(ratio)
	}
	bottom := top + step*len(rows)
	var svg strings.Builder
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" font-family="sans-serif" font-size="12">`+"\n", width, bottom+12)
	fmt.Fprintf(&svg, `<rect width="100%%" height="100%%" fill="white"/>`+"\n")
	fmt.Fprintf(&svg, `<text x="12" y="20" font-size="14">Times better than the best peer. The black tick is the target; an orange bar falls short of it.</text>`+"\n")
	for _, mark := range []string{"1", "10", "100", "1,000", "10,000"} {
		fmt.Fprintf(&svg, `<path d="M%.0f %dV%d" stroke="#ccc"/><text x="%.0[1]f" y="%[4]d" text-anchor="middle">%s</text>`+"\n", x(mark), top-6, bottom, top-11, mark)
	}
	for i, row := range rows {
		y, ratio, target, colour := top+step*i, x(row[3]), x(row[4]), "#2f7d5b"
		if ratio < target {
			colour = "#e08a1e"
		}
		fmt.Fprintf(&svg, `<text x="12" y="%d">%s</text>`+"\n", y+11, html.EscapeString(strings.TrimSpace(row[1]+row[2])))
		fmt.Fprintf(&svg, `<path d="M%d %dH%.1f" stroke="%s" stroke-width="12"/>`+"\n", one, y+7, ratio, colour)
		fmt.Fprintf(&svg, `<path d="M%.1f %dv16" stroke="black" stroke-width="2"/>`+"\n", target, y-1)
		fmt.Fprintf(&svg, `<text x="%.1f" y="%d">%s</text>`+"\n", max(ratio, target, one)+6, y+11, row[3])
	}
	fmt.Fprintf(&svg, `</svg>`+"\n")
	return svg.String(), nil
}
