package main

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/BurntSushi/toml"
	"github.com/testground/testground/pkg/api"
)

// compositions reads what is to be run, with Testground's own code for defaults and validation.
func (o options) compositions() (all []*api.Composition, err error) {
	var manifest api.TestPlanManifest
	if _, err := toml.DecodeFile("manifest.toml", &manifest); err != nil {
		return nil, fmt.Errorf("%w; run in the plan's directory, as `go run -C testground ./launch` does", err)
	}
	var cases []string
	for _, c := range manifest.TestCases {
		cases = append(cases, c.Name)
	}
	names := o.names
	if len(names) == 0 {
		names = cases
	}
	for _, name := range names {
		file := name
		switch known := slices.Contains(cases, name); {
		case known && o.small:
			file = filepath.Join("compositions", "small", name+".toml")
		case known:
			file = filepath.Join("compositions", name+".toml")
		case !strings.HasSuffix(name, ".toml"):
			return nil, fmt.Errorf("there is no case %q; give flags first, then a composition's file or any of %s", name, strings.Join(cases, ", "))
		}
		c, err := o.compose(file, &manifest)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", file, err)
		}
		all = append(all, c)
	}
	return all, nil
}

func (o options) compose(file string, manifest *api.TestPlanManifest) (*api.Composition, error) {
	c := new(api.Composition)
	read, err := toml.DecodeFile(file, c)
	if err != nil {
		return nil, err
	}
	if unknown := read.Undecoded(); len(unknown) > 0 {
		return nil, fmt.Errorf("a composition has no key %s", unknown[0])
	}
	for id, text := range o.counts {
		i := slices.IndexFunc(c.Groups, func(g *api.Group) bool { return g.ID == id })
		count, err := strconv.ParseUint(text, 10, 16)
		if i < 0 || err != nil {
			return nil, fmt.Errorf("--count %s=%s needs one of its groups, and a number", id, text)
		}
		c.Global.TotalInstances += uint(count) - c.Groups[i].Instances.Count
		c.Groups[i].Instances.Count = uint(count)
	}
	if err := c.ValidateForRun(); err != nil {
		return nil, err
	}
	if c, err = c.PrepareForRun(manifest); err != nil {
		return nil, err
	}
	_, declared, _ := manifest.TestCaseByName(c.Global.Case)
	for _, g := range c.Groups {
		if _, ok := millicores(g); !ok {
			return nil, fmt.Errorf("resources.cpu is %q; give thousandths of a processor, such as \"100m\"", g.Resources.CPU)
		}
		maps.Copy(g.Run.TestParams, o.params)
		for name := range g.Run.TestParams {
			if _, ok := declared.Parameters[name]; !ok {
				return nil, fmt.Errorf("the case has no parameter %q, only %s", name, strings.Join(slices.Sorted(maps.Keys(declared.Parameters)), ", "))
			}
		}
	}
	return c, nil
}

// millicores is how much of a processor each of a group's instances asks for. The default is a whole one.
func millicores(g *api.Group) (n float64, ok bool) {
	text, ok := strings.CutSuffix(cmp.Or(g.Resources.CPU, "1000m"), "m")
	n, err := strconv.ParseFloat(text, 64)
	return n, ok && err == nil && n > 0
}

// niceness gives a group's instances their share of a machine that is short of processors.
// Each step of it weighs a fifth less with the scheduler.
func niceness(g *api.Group) int {
	n, _ := millicores(g)
	return max(0, int(math.Round(math.Log(1000/n)/math.Log(1.25))))
}
