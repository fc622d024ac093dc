package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/copse-p2p/copse/dag"
)

var (
	treeMove   = metric{row: "tree/move", unit: "ms"}
	treeImport = metric{row: "tree/import", unit: "ms"}
	treeLate   = metric{row: "tree/late", unit: "ms"}
)

// A treePlan is the work of the tree group, by node number. Node 0 is the root.
type treePlan struct {
	Births  []int    `json:"births"`  // each node's first parent
	Moves   [][2]int `json:"moves"`   // a node and its new parent; none makes a cycle
	Parents []int    `json:"parents"` // after the moves
	Late    [2]int   `json:"late"`    // made on a replica that has seen none of them
}

func planTree(nodes, moves int) *treePlan {
	random := rand.New(rand.NewPCG(1, 2))
	p := &treePlan{Births: []int{-1}}
	for node := 1; node < nodes; node++ {
		p.Births = append(p.Births, random.IntN(node))
	}
	p.Parents = slices.Clone(p.Births)
	for len(p.Moves) < moves {
		node, parent := 1+random.IntN(nodes-1), random.IntN(nodes)
		above := parent
		for above > 0 && above != node {
			above = p.Parents[above]
		}
		if above != node && parent != p.Parents[node] {
			p.Moves, p.Parents[node] = append(p.Moves, [2]int{node, parent}), parent
		}
	}
	p.Late = [2]int{p.Moves[moves-1][0], 0}
	return p
}

func treeGroup(ctx context.Context, b *bench) error { return planTree(10_000, 100_000).measure(ctx, b) }

func (p *treePlan) measure(ctx context.Context, b *bench) error {
	metrics := []metric{treeMove, treeImport, treeLate}
	job := struct {
		npmJob
		*treePlan
	}{b.npmJob("tree", metrics), p}

	store, nodes := p.grow()
	moveNodes(store, nodes, p.Moves)
	history, names := store.Pack(), make([]dag.Object, len(nodes))
	for i, node := range nodes {
		names[i] = node.Object()
	}
	store, nodes = p.grow()
	moveNodes(store, nodes, [][2]int{p.Late})
	late, _ := store.TakeLocal()

	return b.besideNpm(ctx, job, metrics, []string{"loro"}, func() error {
		return errors.Join(
			b.measure(treeMove, p.move),
			b.measure(treeImport, func(watch *stopwatch) error { return p.load(watch, history, names) }),
			b.measure(treeLate, func(watch *stopwatch) error { return mergeLate(watch, history, late, names[p.Late[0]]) }),
		)
	})
}

// grow makes each node a Seq, born in its parent.
func (p *treePlan) grow() (*dag.Store, []*dag.Seq) {
	store := dag.NewStore()
	nodes := []*dag.Seq{store.Seq(dag.ID{})}
	for i, parent := range p.Births[1:] {
		nodes = append(nodes, store.Seq(nodes[parent].Insert(nodes[parent].Len(), dag.Int(int64(i)))))
	}
	store.TakeLocal()
	return store, nodes
}

func moveNodes(store *dag.Store, nodes []*dag.Seq, moves [][2]int) {
	for _, move := range moves {
		into := nodes[move[1]]
		store.Move(nodes[move[0]].Object(), into, into.Len())
	}
}

// readParents reads the tree as peers.js does: each node's parent.
func readParents(store *dag.Store, names []dag.Object) []dag.Placement {
	placements := make([]dag.Placement, len(names))
	for i, name := range names {
		placements[i] = store.Placement(name)
	}
	return placements
}

func (p *treePlan) check(names []dag.Object, placements []dag.Placement) error {
	for node := 1; node < len(names); node++ {
		if got := placements[node]; got.State != dag.Placed || got.Container != names[p.Parents[node]] {
			return fmt.Errorf("node %d is %v in %v, not in node %d", node, got.State, got.Container, p.Parents[node])
		}
	}
	return nil
}

func (p *treePlan) move(watch *stopwatch) error {
	store, nodes := p.grow()
	names := slices.Collect(store.Objects())
	var placements []dag.Placement
	watch.time(func() {
		moveNodes(store, nodes, p.Moves)
		placements = readParents(store, names)
	})
	return p.check(names, placements)
}

func (p *treePlan) load(watch *stopwatch, history []byte, names []dag.Object) (err error) {
	var placements []dag.Placement
	watch.time(func() {
		store := dag.NewStore()
		_, err = store.Apply(history)
		placements = readParents(store, names)
	})
	return errors.Join(err, p.check(names, placements))
}

func mergeLate(watch *stopwatch, history, late []byte, moved dag.Object) error {
	store := dag.NewStore()
	_, err := store.Apply(history)
	if err != nil {
		return err
	}
	var placement dag.Placement
	watch.time(func() {
		_, err = store.Apply(late)
		placement = store.Placement(moved)
	})
	if err == nil && len(placement.Contenders) != 2 {
		return fmt.Errorf("the late move left its node %v, not contested", placement.State)
	}
	return err
}
