package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// stderrName keeps an instance's standard error. The SDK's own copy lacks a panic's trace.
const stderrName = "stderr"

// eachLine decodes the lines of the SDK's files of one name, in outputs and below, where an instance
// that has restarted keeps more. A line that a kill cut short is skipped.
func eachLine[T any](outputs, name string, take func(file string, line T)) error {
	return filepath.WalkDir(outputs, func(file string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Name() != name {
			return err
		}
		text, err := os.ReadFile(file)
		for line := range strings.Lines(string(text)) {
			var decoded T
			if json.Unmarshal([]byte(line), &decoded) == nil {
				take(file, decoded)
			}
		}
		return err
	})
}

// An event is a line of run.out.
type event struct {
	Event struct {
		Success *struct{}               `json:"success_event"`
		Failure *struct{ Error string } `json:"failure_event"`
		Crash   *struct{ Error string } `json:"crash_event"`
	}
}

// verdictOf says why an instance that has ended did not pass. Its exit code cannot say that it did:
// the SDK exits with 0 after a failure too.
func verdictOf(outputs string, exit error, killed bool) error {
	var failure error
	succeeded := false
	err := eachLine(outputs, "run.out", func(_ string, line event) {
		switch e := line.Event; {
		case e.Failure != nil:
			failure = errors.New(e.Failure.Error)
		case e.Crash != nil:
			failure = fmt.Errorf("crashed; see its %s", stderrName)
		case e.Success != nil:
			succeeded = true
		}
	})
	switch {
	case err != nil || failure != nil:
		return errors.Join(failure, err)
	case exit != nil && killed:
		return errors.New("was stopped, since another had failed")
	case exit != nil:
		return fmt.Errorf("%w; see its %s and run.out", exit, stderrName)
	case !succeeded:
		return errors.New("ended without recording its success")
	}
	return nil
}

// A point is a line of results.out. The plan tags each name as a series, a figure or a stage.
type point struct {
	TS       int64
	Name     string
	Measures struct{ Value float64 }
}

// A curve is what one life of one instance recorded of a series, in seconds since the run began.
type curve struct {
	of      *instance
	seconds []float64
	values  []float64
}

func (c *curve) Len() int                { return len(c.values) }
func (c *curve) XY(i int) (x, y float64) { return c.seconds[i], c.values[i] }

type figure struct{ group, name string }

// results are all that a run's instances have recorded.
type results struct {
	series  map[string][]*curve
	figures map[figure][]float64
	stages  map[string]float64 // when the first instance marked each
}

func (r *run) results() (results, error) {
	all := results{map[string][]*curve{}, map[figure][]float64{}, map[string]float64{}}
	for _, i := range r.instances {
		curves := map[[2]string]*curve{}
		err := eachLine(i.outputs, "results.out", func(file string, p point) {
			at := time.Unix(0, p.TS).Sub(r.began).Seconds()
			switch name, as, _ := strings.Cut(p.Name, ",as="); as {
			case "figure":
				all.figures[figure{i.group, name}] = append(all.figures[figure{i.group, name}], p.Measures.Value)
			case "stage":
				if first, ok := all.stages[name]; !ok || at < first {
					all.stages[name] = at
				}
			case "series":
				c := curves[[2]string{file, name}]
				if c == nil {
					c = &curve{of: i}
					curves[[2]string{file, name}], all.series[name] = c, append(all.series[name], c)
				}
				c.seconds, c.values = append(c.seconds, at), append(c.values, p.Measures.Value)
			}
		})
		if err != nil {
			return all, err
		}
	}
	return all, nil
}
