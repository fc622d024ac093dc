package text

import (
	"maps"
	"slices"

	"github.com/copse-p2p/copse/dag"
)

// Merge returns a Doc with ours and theirs, or nil if they were opened on different texts.
//
// It is not clean where a result would be a guess: the sides changed one word
// differently, or one wrote inside what the other removed. Such passages are left
// as ours. So is the whole text, if the result would break a JSON or XML file.
//
// The result holds the very ops that it took from theirs, and none that it left. So
// it still clashes with theirs in those passages and no others, whatever either
// goes on to do, and no later merge finds a borrowed edit twice.
func Merge(ours, theirs *Doc) (merged *Doc, clean bool) {
	if ours.base != theirs.base {
		return nil, false
	}
	// What both have lies beneath common.
	var lent []dag.ID
	ourTips := ours.seq.Tips()
	common := slices.Concat(ourTips, ours.root)
	for id := range theirs.seq.OpsSince(common) {
		if ours.seq.Has(id) {
			common = append(common, id)
		} else {
			lent = append(lent, id)
		}
	}
	if merged = theirs.fork(common); merged == nil {
		return nil, false
	}
	base := merged.chars()
	merged.take(ours.seq.PackSince(merged.seq.Tips()), theirs.seq.PackOps(lent))
	ourText := ours.chars()
	text, clean := merge(base, ourText, theirs.chars(), merged.chars())
	if !clean {
		if merged = ours.fork(ourTips); merged == nil {
			return nil, false
		}
		merged.take(theirs.seq.PackOps(borrowable(theirs.seq, lent, ourText, text)))
	}
	merged.become(text)
	return merged, clean
}

// borrowable leaves out, of the ops that one side lends, the hunks that a merged text has not taken.
func borrowable(from *dag.Seq, lent []dag.ID, ours, merged chars) []dag.ID {
	ops, users := map[dag.ID]dag.Op{}, map[dag.ID][]dag.ID{}
	for _, id := range lent {
		ops[id], _ = from.Op(id)
		for _, ref := range ops[id].Refs {
			users[ref] = append(users[ref], id)
		}
	}
	named := slices.Values(slices.AppendSeq(slices.Clone(lent), maps.Keys(users)))
	shown, hadShown := merged.among(named), ours.among(named)
	var queue []dag.ID
	for id, op := range ops {
		var leave bool
		switch op.Kind {
		case dag.OpRemove:
			// One that removes only what ours has removed already would pass for agreement.
			leave = slices.ContainsFunc(op.Set, func(target dag.ID) bool { return shown[label(target)] }) ||
				!slices.ContainsFunc(op.Set, func(target dag.ID) bool { _, lent := ops[target]; return lent || hadShown[label(target)] })
		default:
			leave = !shown[label(id)] && !slices.ContainsFunc(users[id], func(user dag.ID) bool { return ops[user].Kind == dag.OpRemove })
		}
		if leave {
			queue = append(queue, id)
		}
	}
	// A hunk goes whole: with what builds on it, its marker, and the words that it had before.
	left := map[dag.ID]bool{}
	for ; len(queue) > 0; queue = queue[1:] {
		id := queue[0]
		if left[id] {
			continue
		}
		left[id], queue = true, append(queue, users[id]...)
		for _, ref := range ops[id].Refs {
			if _, lent := ops[ref]; lent && !shown[label(ref)] {
				queue = append(queue, ref)
			}
		}
	}
	return slices.DeleteFunc(lent, func(id dag.ID) bool { return left[id] })
}
