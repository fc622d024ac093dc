// Package trace reads recorded editing sessions, in the format of
// github.com/josephg/editing-traces, and replays them on dag stores. Tests and
// benchmarks use it; the product does not.
package trace

import (
	"compress/gzip"
	"encoding/json"
	"fmt"
	"os"
	"slices"

	"github.com/copse-p2p/copse/dag"
)

// Origin is where a replay opens its Seq.
var Origin = dag.ID{}

// A Trace is what some agents typed, and the text that they all end with.
type Trace struct {
	Agents int    `json:"agents"`
	Turns  []Turn `json:"turns"`
	Text   string `json:"text"`
}

// A Turn is what one agent does between two exchanges. Its patches travel together.
type Turn struct {
	Agent   int     `json:"agent"`
	Merges  []int   `json:"merges"` // other agents' turns, which it takes in first
	Patches []Patch `json:"patches"`
}

// A Patch is one edit, counted in code points.
type Patch struct {
	At       int    `json:"at"`
	Deleted  int    `json:"deleted"`
	Inserted string `json:"inserted"`
}

type transaction struct {
	Agent   int
	Parents []int
	Patches []recordedPatch
}

type recordedPatch Patch

func (p *recordedPatch) UnmarshalJSON(data []byte) error {
	return json.Unmarshal(data, &[]any{&p.At, &p.Deleted, &p.Inserted})
}

// Read loads a gzipped trace.
func Read(path string) (*Trace, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var recorded struct {
		NumAgents  int
		EndContent string
		Txns       []transaction
	}
	unzipped, err := gzip.NewReader(file)
	if err == nil {
		err = json.NewDecoder(unzipped).Decode(&recorded)
	}
	if err != nil {
		return nil, fmt.Errorf("%s is not a gzipped JSON trace: %w", path, err)
	}
	t := &Trace{Agents: max(1, recorded.NumAgents), Text: recorded.EndContent}
	for i, txn := range recorded.Txns {
		if txn.Agent < 0 || txn.Agent >= t.Agents || slices.ContainsFunc(txn.Parents, func(p int) bool { return p < 0 || p >= i }) {
			return nil, fmt.Errorf("%s: transaction %d names an agent or a parent that does not exist", path, i)
		}
	}
	t.plan(recorded.Txns)
	return t, nil
}

// plan groups transactions into the longest turns that let each see exactly its
// ancestors, and ends with every agent merging all that it lacks.
func (t *Trace) plan(txns []transaction) {
	shared := make([]bool, len(txns))
	for _, txn := range txns {
		for _, parent := range txn.Parents {
			shared[parent] = shared[parent] || txns[parent].Agent != txn.Agent
		}
	}
	turnOf := make([]int, len(txns))
	seen := make([]map[int]bool, t.Agents)
	open := make([]int, t.Agents) // each agent's unfinished turn, or -1
	for agent := range seen {
		seen[agent], open[agent] = map[int]bool{}, -1
	}
	unseen := func(agent int, from []int) (turns []int) {
		for stack := slices.Clone(from); len(stack) > 0; {
			i := stack[len(stack)-1]
			if stack = stack[:len(stack)-1]; txns[i].Agent != agent && !seen[agent][i] {
				seen[agent][i] = true
				turns, stack = append(turns, turnOf[i]), append(stack, txns[i].Parents...)
			}
		}
		slices.Sort(turns)
		return slices.Compact(turns)
	}
	last := make([]int, t.Agents)
	for i, txn := range txns {
		if merges := unseen(txn.Agent, txn.Parents); open[txn.Agent] < 0 || merges != nil {
			open[txn.Agent], t.Turns = len(t.Turns), append(t.Turns, Turn{Agent: txn.Agent, Merges: merges})
		}
		turnOf[i], last[txn.Agent] = open[txn.Agent], i
		for _, p := range txn.Patches {
			t.Turns[turnOf[i]].Patches = append(t.Turns[turnOf[i]].Patches, Patch(p))
		}
		if shared[i] {
			open[txn.Agent] = -1
		}
	}
	for agent := 0; agent < t.Agents && len(txns) > 0; agent++ {
		t.Turns = append(t.Turns, Turn{Agent: agent, Merges: unseen(agent, last)})
	}
}

// Replay plays the trace, one call a patch, and returns each agent's store.
func (t *Trace) Replay() ([]*dag.Store, error) {
	stores := make([]*dag.Store, t.Agents)
	for agent := range stores {
		stores[agent] = dag.NewStore()
	}
	packs := make([][]byte, len(t.Turns))
	for i, turn := range t.Turns {
		store := stores[turn.Agent]
		for _, merged := range turn.Merges {
			if _, err := store.Apply(packs[merged]); err != nil {
				return nil, fmt.Errorf("turn %d: %w", i, err)
			}
		}
		seq := store.Seq(Origin)
		for _, p := range turn.Patches {
			if p.Deleted > 0 {
				seq.Remove(p.At, p.Deleted)
			}
			if p.Inserted != "" {
				seq.InsertText(p.At, p.Inserted)
			}
		}
		if t.Agents > 1 {
			packs[i], _ = store.TakeLocal()
		}
	}
	return stores, nil
}
