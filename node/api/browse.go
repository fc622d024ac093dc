package api

import (
	"cmp"
	"context"
	"slices"

	"github.com/copse-p2p/copse/internal/text"
	"github.com/copse-p2p/copse/node"
)

// The calls in this file are the page's alone.

type treeRequest struct {
	In
	node.Window
}

// treeCall is [node.Folder.Tree].
var treeCall = defineIn("tree", func(_ context.Context, f *node.Folder, r treeRequest) (node.Tree, error) {
	return f.Tree(r.Window)
})

// transfersCall is [node.Folder.Transfers].
var transfersCall = defineIn("transfers", func(ctx context.Context, f *node.Folder, _ In) (node.Transfers, error) {
	return f.Transfers(ctx)
})

// conflictFlags sum up a folder's conflicts, however many it has.
type conflictFlags struct {
	Kinds map[string]int `json:"kinds"`
	// First lists some of them: detached things, then frozen ones, then the rest.
	First []node.Conflict `json:"first"`
}

// flaggedCall is [node.Folder.Conflicts], within a bounded size.
var flaggedCall = defineIn("flagged", func(ctx context.Context, f *node.Folder, _ In) (conflictFlags, error) {
	conflicts, err := f.Conflicts(ctx)
	flags := conflictFlags{Kinds: map[string]int{}}
	for _, c := range conflicts {
		flags.Kinds[c.Kind]++
	}
	urgency := map[string]int{"cycle": 2, "move": 1}
	slices.SortStableFunc(conflicts, func(a, b node.Conflict) int { return cmp.Compare(urgency[b.Kind], urgency[a.Kind]) })
	flags.First = conflicts[:min(len(conflicts), maxFlagged)]
	return flags, err
})

// conflictRequest names a conflict by its id.
type conflictRequest struct {
	In
	ID string `json:"id"`
}

// contestedVersions are a conflict with the versions that it is about.
type contestedVersions struct {
	node.Conflict
	Sides []node.Side `json:"sides"`
	// Comparisons set the first side beside each of the others. One is nil unless both are text.
	Comparisons []*text.Comparison `json:"comparisons"`
}

// sidesCall is [node.Folder.Sides], with how they differ.
var sidesCall = define("sides", func(ctx context.Context, n *node.Node, r conflictRequest) (contestedVersions, error) {
	f, conflict, err := n.FindConflict(ctx, r.Dir, r.ID)
	if err != nil {
		return contestedVersions{}, err
	}
	sides, err := f.Sides(ctx, conflict.ID)
	contest := contestedVersions{conflict, sides, []*text.Comparison{}}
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

type placeRequest struct {
	conflictRequest
	// Into is a directory, relative to the folder.
	Into string `json:"into"`
}

// placeCall is [node.Folder.Place].
var placeCall = defineIn("place", func(ctx context.Context, f *node.Folder, r placeRequest) (Nothing, error) {
	return Nothing{}, f.Place(ctx, r.ID, r.Into)
})

// diffRequest names a file by its absolute path, and a version from its [Log].
type diffRequest struct {
	Path    string `json:"path"`
	Version string `json:"version"`
}

// differences are those of one version of a file. Each is nil unless both of its texts can be had.
type differences struct {
	// Made is what its author changed, and Restoring what would change if it were restored.
	Made      *text.Comparison `json:"made"`
	Restoring *text.Comparison `json:"restoring"`
}

// diffCall is [node.Folder.Revision], as differences.
var diffCall = define("diff", func(ctx context.Context, n *node.Node, r diffRequest) (differences, error) {
	f, path, err := n.Locate(r.Path)
	if err != nil {
		return differences{}, err
	}
	revision, err := f.Revision(ctx, path, r.Version)
	return differences{compare(revision.Before, revision.Text), compare(revision.Now, revision.Text)}, err
})

// surveyCall is [node.Space.Survey].
var surveyCall = defineIn("survey", func(ctx context.Context, f *node.Folder, _ In) (node.Survey, error) {
	return f.Survey(ctx)
})
