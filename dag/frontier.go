package dag

import "slices"

// A frontier is the ops that no other refers to. There is nearly always just one.
type frontier struct {
	last  slot // the newest, or 0
	older *olderTips
}

// olderTips ascend. One that stops being a tip is complemented and swept out
// later, so that a writer who makes many tips cannot make each op cost as many steps.
type olderTips struct {
	slots   []slot
	covered int
}

// advance records p, whose run has these slots.
func (f *frontier) advance(p *op, slots span) {
	if f.older != nil {
		for sp := range p.refs(slots.first) {
			f.older.cover(sp)
		}
		if f.older.covered == len(f.older.slots) {
			f.older = nil
		}
	}
	if f.last != 0 && !p.refersTo(f.last, slots.first) {
		if f.older == nil {
			f.older = new(olderTips)
		}
		f.older.slots = append(f.older.slots, f.last)
	}
	f.last = slots.end - 1
}

func (t *olderTips) cover(sp span) {
	i, _ := slices.BinarySearchFunc(t.slots, sp.first, func(tip, s slot) int { return int(max(tip, ^tip) - s) })
	for ; i < len(t.slots) && max(t.slots[i], ^t.slots[i]) < sp.end; i++ {
		if t.slots[i] > 0 {
			t.slots[i] = ^t.slots[i]
			t.covered++
		}
	}
	if 2*t.covered > len(t.slots) {
		t.slots, t.covered = slices.DeleteFunc(t.slots, func(tip slot) bool { return tip < 0 }), 0
	}
}

func (f *frontier) appendTo(tips []span) []span {
	if f.older != nil {
		for _, tip := range f.older.slots {
			if tip > 0 {
				tips = append(tips, only(tip))
			}
		}
	}
	if f.last != 0 {
		tips = append(tips, only(f.last))
	}
	return tips
}
