package folder

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/copse-p2p/copse/node/space"
)

// Sync scans now, publishes, fetches and writes. It returns nil only when the
// directory holds all that was certified when it began, and this device's own
// changes are certified.
func (f *Folder) Sync(ctx context.Context) error {
	began := time.Now()
	if err := f.Ready(ctx); err != nil {
		return err
	}
	s, patience := f.config.Space, time.Now().Add(syncPatience)
	if !s.Writable() {
		// A device that has just joined or been promoted may not know its role yet.
		if _, err := s.Members(ctx); err != nil {
			return err
		}
	}
	var asked *mirror
	err := f.await(ctx, func(m *mirror) (bool, error) {
		if asked != m {
			// A folder that was starting has just made the scan that is asked for.
			asked, m.rescan = m, m.rescan || !m.scannedAt.After(began)
		}
		// A folder that is joining scans after the pull.
		return m.joining || m.scanned(patience), nil
	})
	if err != nil {
		return err
	}
	// A writer that was demoted with changes in hand still gets the others', and then the refusal.
	if err := s.Flush(ctx); err != nil && !errors.Is(err, space.ErrReadOnly) {
		return err
	}
	if err := s.Pull(ctx); err != nil {
		return err
	}
	if err := f.awaitWritten(ctx, patience); err != nil {
		return err
	}
	return s.Flush(ctx)
}

// scanned reports whether all that has been seen on disk is recorded. It does not
// wait past patience for files that are still being written.
func (m *mirror) scanned(patience time.Time) bool {
	if len(m.due) > 0 && time.Now().Before(patience) {
		m.wakeBy(patience)
		return false
	}
	for _, p := range m.postponed {
		if p.underway {
			return false
		}
	}
	return !m.joining && !m.rescan && len(m.missing) == 0
}

// awaitWriter waits until the writer has done what it can for now.
func (f *Folder) awaitWriter(ctx context.Context) error {
	return f.await(ctx, func(m *mirror) (bool, error) { return m.idle(), nil })
}

func (m *mirror) idle() bool { return !m.transfers.busy() && len(m.model.dirty)+len(m.backlog) == 0 }

func (f *Folder) awaitWritten(ctx context.Context, patience time.Time) error {
	// Something in the way is often a save that the next scan takes in, so only
	// what outlasts a few fresh tries is a failure.
	tries := 3
	err := f.await(ctx, func(m *mirror) (bool, error) {
		if !m.scanned(patience) || !m.idle() {
			return false, nil
		}
		if len(m.waiting) == 0 {
			return true, m.report.unread()
		}
		var failure error
		for n, cause := range m.waiting {
			if !errors.Is(cause, ErrIncomplete) {
				failure = fmt.Errorf("%q: %w", m.shownPath(n), cause)
			}
		}
		if tries > 0 {
			tries, m.retryAt = tries-1, time.Now()
			return false, nil
		}
		return failure != nil, failure
	})
	if m, _ := f.current(); m != nil && ctx.Err() != nil {
		if path, ok := m.report.incomplete(); ok {
			return fmt.Errorf("%q: %w", path, ErrIncomplete)
		}
	}
	return err
}
