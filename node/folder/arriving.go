package folder

import (
	"cmp"
	"context"
	"slices"
)

// Transfers are the files that are on their way to this device.
type Transfers struct {
	Files int `json:"files"`
	// Largest are the few with the most bytes.
	Largest []Transfer `json:"largest"`
}

// A Transfer is one file on its way. Path may hold a peer's text.
type Transfer struct {
	Path      string `json:"path"`
	Size      int64  `json:"size"`
	Remaining int64  `json:"remaining"`
}

// Transfers describes what is being fetched.
func (f *Folder) Transfers(ctx context.Context) (t Transfers, err error) {
	err = f.await(ctx, func(m *mirror) (bool, error) {
		var running []*job
		for _, jobs := range m.jobs {
			for _, j := range jobs {
				if !j.done && j.blocks == nil {
					running = append(running, j)
				}
			}
		}
		slices.SortFunc(running, func(a, b *job) int {
			return cmp.Or(cmp.Compare(b.content.Size, a.content.Size), a.node.origin.Compare(b.node.origin))
		})
		t = Transfers{Files: len(running), Largest: []Transfer{}}
		for _, j := range running[:min(len(running), maxTransfers)] {
			t.Largest = append(t.Largest, Transfer{m.shownPath(j.node), j.content.Size, j.uncounted.Load()})
		}
		return true, nil
	})
	return t, err
}
