package api

import (
	"cmp"
	"context"
	"slices"

	"github.com/copse-p2p/copse/internal/text"
	"github.com/copse-p2p/copse/node"
)

// TreeRequest asks for [Tree].
type TreeRequest struct {
	In
	node.Window
}

// Tree is [node.Folder.Tree].
var Tree = defineIn("tree", func(_ context.Context, f *node.Folder, r TreeRequest) (node.Tree, error) {
	return f.Tree(r.Window)
})

// Transfers is [node.Folder.Transfers].
var Transfers = defineIn("transfers", func(ctx context.Context, f *node.Folder, _ In) (node.Transfers, error) {
	return f.Transfers(ctx)
})

// maxFlagged is how many conflicts [Flagged] lists.
const maxFlagged = 100

// Flags sum up a folder's conflicts, however many it has.
type Flags struct {
	Kinds map[string]int `json:"kinds"`
	// First lists some of them: detached things, then frozen ones, then the rest.
	First []node.Conflict `json:"first"`
}

// Flagged is [node.Folder.Conflicts], within a bounded size.
var Flagged = defineIn("flagged", func(ctx context.Context, f *node.Folder, _ In) (Flags, error) {
	conflicts, err := f.Conflicts(ctx)
	flags := Flags{Kinds: map[string]int{}}
	for _, c := range conflicts {
		flags.Kinds[c.Kind]++
	}
	urgency := map[string]int{"cycle": 2, "move": 1}
	slices.SortStableFunc(conflicts, func(a, b node.Conflict) int { return cmp.Compare(urgency[b.Kind], urgency[a.Kind]) })
	flags.First = conflicts[:min(len(conflicts), maxFlagged)]
	return flags, err
})

// ConflictRequest names a conflict by its id.
type ConflictRequest struct {
	In
	ID string `json:"id"`
}

// A Contest is a conflict with the versions that it is about.
type Contest struct {
	node.Conflict
	Sides []node.Side `json:"sides"`
	// Comparisons set the first side beside each of the others. One is nil unless both are text.
	Comparisons []*text.Comparison `json:"comparisons"`
}

// Sides is [node.Folder.Sides], with how they differ.
var Sides = define("sides", func(ctx context.Context, n *node.Node, r ConflictRequest) (Contest, error) {
	f, conflict, err := n.FindConflict(ctx, r.Dir, r.ID)
	if err != nil {
		return Contest{}, err
	}
	sides, err := f.Sides(ctx, conflict.ID)
	contest := Contest{conflict, sides, []*text.Comparison{}}
	for _, side := range sides[min(1, len(sides)):] {
		contest.Comparisons = append(contest.Comparisons, compare(sides[0].Text, side.Text))
	}
	return contest, err
})

func compare(old, now *string) *text.Comparison {
	if old == nil || now == nil {
		return nil
	}
	return new(text.Compare(*old, *now))
}

// PlaceRequest asks for [Place].
type PlaceRequest struct {
	ConflictRequest
	// Into is a directory, relative to the folder.
	Into string `json:"into"`
}

// Place is [node.Folder.Place].
var Place = defineIn("place", func(ctx context.Context, f *node.Folder, r PlaceRequest) (Nothing, error) {
	return Nothing{}, f.Place(ctx, r.ID, r.Into)
})

// DiffRequest names a file by its absolute path, and a version from its [Log].
type DiffRequest struct {
	Path    string `json:"path"`
	Version string `json:"version"`
}

// Differences are those of one version of a file. Each is nil unless both of its texts can be had.
type Differences struct {
	// Made is what its author changed, and Restoring what would change if it were restored.
	Made      *text.Comparison `json:"made"`
	Restoring *text.Comparison `json:"restoring"`
}

// Diff is [node.Folder.Revision], as differences.
var Diff = define("diff", func(ctx context.Context, n *node.Node, r DiffRequest) (Differences, error) {
	f, path, err := n.Locate(r.Path)
	if err != nil {
		return Differences{}, err
	}
	revision, err := f.Revision(ctx, path, r.Version)
	return Differences{compare(revision.Before, revision.Text), compare(revision.Now, revision.Text)}, err
})

// Survey is [node.Space.Survey].
var Survey = defineIn("survey", func(ctx context.Context, f *node.Folder, _ In) (node.Survey, error) {
	return f.Survey(ctx)
})
