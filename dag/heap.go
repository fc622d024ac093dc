package dag

// A heap hands out slots from the highest down, which is an order in which every
// op comes before its refs. Each slot travels with a note.
type heap[T any] []heapItem[T]

type heapItem[T any] struct {
	slot slot
	note T
}

func (h *heap[T]) push(s slot, note T) {
	items := append(*h, heapItem[T]{s, note})
	for i := len(items) - 1; i > 0 && items[(i-1)/2].slot < s; i = (i - 1) / 2 {
		items[i], items[(i-1)/2] = items[(i-1)/2], items[i]
	}
	*h = items
}

func (h *heap[T]) pop() (slot, T) {
	items, last := *h, len(*h)-1
	top := items[0]
	items[0], items = items[last], items[:last]
	for i, child := 0, 1; child < last; i, child = child, 2*child+1 {
		if child+1 < last && items[child+1].slot > items[child].slot {
			child++
		}
		if items[i].slot >= items[child].slot {
			break
		}
		items[i], items[child] = items[child], items[i]
	}
	*h = items
	return top.slot, top.note
}
