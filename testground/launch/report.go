package main

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	goruntime "runtime"
	"slices"
	"strconv"
	"strings"
)

const plotsName = "plots.png"

// report writes the run's report and its plots, and returns the report's path.
func (r *run) report() (string, error) {
	results, err := r.results()
	if err != nil {
		return "", err
	}
	var b strings.Builder
	fmt.Fprintf(&b, "# %s\n\nThe case %s, on %d processors.\n\n", r.Global.Case, r.summary(), goruntime.NumCPU())
	if failures := r.failures(); failures != nil {
		fmt.Fprintf(&b, "```\n%s\n```\n\n", strings.Join(failures, "\n"))
	}

	b.WriteString("| group | instances | parameters |\n|---|---|---|\n")
	for _, g := range r.Groups {
		var params []string
		for _, name := range slices.Sorted(maps.Keys(g.Run.TestParams)) {
			params = append(params, name+"="+g.Run.TestParams[name])
		}
		fmt.Fprintf(&b, "| %s | %d | %s |\n", g.ID, g.CalculatedInstanceCount(), strings.Join(params, " "))
	}

	if len(results.figures) > 0 {
		b.WriteString("\n| group | figure | least | median | most |\n|---|---|---|---|---|\n")
	}
	byGroup := func(a, b figure) int { return cmp.Or(cmp.Compare(a.group, b.group), cmp.Compare(a.name, b.name)) }
	for _, f := range slices.SortedFunc(maps.Keys(results.figures), byGroup) {
		values := slices.Sorted(slices.Values(results.figures[f]))
		fmt.Fprintf(&b, "| %s | %s | %s | %s | %s |\n", f.group, f.name, round(values[0]), round(values[len(values)/2]), round(values[len(values)-1]))
	}

	if len(results.series) > 0 {
		if err := r.plot(results, filepath.Join(r.dir, plotsName)); err != nil {
			return "", err
		}
		fmt.Fprintf(&b, "\n![Each series over time, with a line for each instance](%s)\n", plotsName)
	}
	path := filepath.Join(r.dir, "report.md")
	return path, os.WriteFile(path, []byte(b.String()), 0o666)
}

// round keeps three digits, or all that a whole number has.
func round(v float64) string {
	if math.Abs(v) >= 100 {
		return strconv.FormatFloat(v, 'f', 0, 64)
	}
	return strconv.FormatFloat(v, 'g', 3, 64)
}
