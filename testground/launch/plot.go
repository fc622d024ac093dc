package main

import (
	"cmp"
	"errors"
	"image/color"
	"maps"
	"os"
	"slices"

	"github.com/testground/testground/pkg/api"
	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/plotutil"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgimg"
)

const (
	panelWidth  = 26 * vg.Centimeter
	panelHeight = 5 * vg.Centimeter
	// Stage names stand in rows above the curves, so that those of close stages do not collide.
	stageRows = 3
	rowHeight = 0.11 // of the highest value
)

// plot draws a panel for each series, on one axis of time, with a colour for each group.
func (r *run) plot(results results, path string) error {
	var panels [][]*plot.Plot
	for _, name := range slices.Sorted(maps.Keys(results.series)) {
		p, err := r.panel(name, results.series[name])
		if err == nil {
			err = markStages(p, results.stages, len(panels) == 0)
		}
		if err != nil {
			return err
		}
		panels = append(panels, []*plot.Plot{p})
	}
	panels[len(panels)-1][0].X.Label.Text = "seconds since the launch"

	image := vgimg.New(panelWidth, panelHeight*vg.Length(len(panels)))
	const pad = 3 * vg.Millimeter
	tiles := draw.Tiles{Rows: len(panels), Cols: 1, PadY: pad, PadTop: pad, PadBottom: pad, PadLeft: pad, PadRight: pad}
	for i, row := range plot.Align(panels, tiles, draw.New(image)) {
		panels[i][0].Draw(row[0])
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = vgimg.PngCanvas{Canvas: image}.WriteTo(file)
	return errors.Join(err, file.Close())
}

func (r *run) panel(name string, curves []*curve) (*plot.Plot, error) {
	p := plot.New()
	p.Title.Text = name
	named := map[string]bool{}
	for _, c := range curves {
		line, err := plotter.NewLine(c)
		if err != nil {
			return nil, err
		}
		line.Color = plotutil.DarkColors[slices.IndexFunc(r.Groups, func(g *api.Group) bool { return g.ID == c.of.group })%len(plotutil.DarkColors)]
		if p.Add(line); !named[c.of.group] {
			named[c.of.group] = true
			p.Legend.Add(c.of.group, line)
		}
	}
	// The legend has the room to the right of the curves.
	p.X.Min, p.X.Max, p.Y.Min, p.Y.Max = 0, 1.14*r.took.Seconds(), 0, cmp.Or(p.Y.Max, 1)
	return p, nil
}

func markStages(p *plot.Plot, stages map[string]float64, withNames bool) error {
	var names plotter.XYLabels
	top := p.Y.Max
	for i, name := range slices.SortedFunc(maps.Keys(stages), func(a, b string) int { return cmp.Compare(stages[a], stages[b]) }) {
		height := top
		if withNames {
			height *= 1 + rowHeight*float64(stageRows-i%stageRows)
			names.XYs, names.Labels = append(names.XYs, plotter.XY{X: stages[name], Y: height - top*rowHeight*0.7}), append(names.Labels, " "+name)
		}
		line, err := plotter.NewLine(plotter.XYs{{X: stages[name]}, {X: stages[name], Y: height}})
		if err != nil {
			return err
		}
		line.Color, line.Width, line.Dashes = color.Gray{Y: 120}, 0.5, []vg.Length{2, 2}
		p.Add(line)
	}
	labels, err := plotter.NewLabels(names)
	if err == nil && len(names.Labels) > 0 {
		p.Add(labels)
	}
	return err
}
