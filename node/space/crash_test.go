package space

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/copse-p2p/copse/internal/bell"
	"github.com/copse-p2p/copse/protocol/wire"
)

// An edit and its publication write five entries. The disk stops at each in
// turn, and the device starts again with what is there and edits at once.
func TestACrashAtAnyWriteNeitherForksTheFeedNorLosesAnEdit(t *testing.T) {
	w := newWorld(t)
	a := w.member("a", wire.Writer, withLine)
	var acknowledged []string
	for entries := range 6 {
		a.data.failAfter(entries)
		if name := fmt.Sprint("crashed", entries); a.tryPut(name) == nil {
			acknowledged = append(acknowledged, name)
			_ = a.Flush(w.ctx)
		}
		a.stop()

		a.line.cut.Store(true)
		a.start()
		acknowledged = append(acknowledged, fmt.Sprint("restarted", entries))
		a.put(acknowledged[len(acknowledged)-1])
		a.line.cut.Store(false)
		w.ok(a.Flush(w.ctx))
	}
	if len(acknowledged) != 4+6 {
		t.Fatalf("the crashes fell elsewhere than planned: %v", acknowledged)
	}
	w.member("b", wire.Reader).sees(acknowledged...)
}

func TestAnAuthorThatCrashesAfterSendingAChangeLearnsOfItFromAPeer(t *testing.T) {
	w := newWorld(t)
	a, b := w.member("a", wire.Writer, withLine), w.member("b", wire.Reader)
	g := a.linked(b).gate
	w.ok(a.remember())
	a.saving.Lock() // The certificate cannot be saved.
	w.ok(g.await(w.ctx))
	a.put("sent")
	w.eventually("b has the change", func() bool { return g.await(w.ctx) == nil && b.has("sent") })
	a.data.failAfter(0)
	a.saving.Unlock()
	a.stop()

	a.line.cut.Store(true)
	a.start()
	a.linked(b)
	if status := a.Status(); status.Published != 1 || status.Unpublished != 0 || status.Stopped != nil {
		t.Fatalf("after the restart: %+v", status)
	}
}

func TestACrashAtAnyWriteOfAFetchResumes(t *testing.T) {
	w := newWorld(t)
	a, b := w.member("a", wire.Writer), w.member("b", wire.Reader)
	var names []string
	for entries := range 3 {
		b.linked(a)
		w.ok(b.remember())
		b.data.failAfter(entries)
		before := b.data.written()
		names = append(names, fmt.Sprint("edit", entries))
		a.publish(names[entries])
		w.eventually("b's disk fails", func() bool { return b.data.written() > before+entries })
		b.stop()
		b.start()
		b.sees(names...)
	}
}

func TestLostChangesAreFetchedAgainAndNeverShownAsAGap(t *testing.T) {
	first := func(f *feed) []byte { return f.bodies[0][:] }
	for name, damage := range map[string]func(d *device, other wire.Key) entry{
		"a body is gone":       func(d *device, other wire.Key) entry { return d.disk.entry(blocks, first(d.feeds[other]), nil) },
		"a body is altered":    func(d *device, other wire.Key) entry { return d.disk.entry(blocks, first(d.feeds[other]), []byte("x")) },
		"its own body is gone": func(d *device, _ wire.Key) entry { return d.disk.entry(blocks, first(d.own), nil) },
		"a header is gone": func(d *device, other wire.Key) entry {
			return d.disk.entry(headers, d.feeds[other].head.Header[:], nil)
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			a, b := w.member("a", wire.Writer), w.member("b", wire.Writer)
			a.publish("a1", "a2")
			b.publish("b1")
			a.sees("a1", "a2", "b1")
			b.sees("a1", "a2", "b1")
			a.stop()
			w.ok(b.Close())
			w.ok(b.disk.write(damage(b, a.key())))

			for range 2 {
				b.stop()
				b.start()
				if objects, _ := b.Subscribe().Take(); objects != nil || b.Writable() || b.CaughtUp() {
					t.Fatalf("a space with a gap shows %v", objects)
				}
				w.is(b.Status().Stopped, ErrRebuilding)
				w.is(b.tryPut("b2"), ErrRebuilding)
			}

			sub := b.Subscribe()
			a.start()
			for bell.Wait(w.ctx, sub.Ready()) {
				if objects, _ := sub.Take(); objects != nil {
					break
				}
			}
			if !b.has("a1", "a2", "b1") {
				t.Fatalf("the first Take came with %v", b.names())
			}
			b.put("b2")
			a.sees("a1", "a2", "b1", "b2")
		})
	}
}

// Badger can drop the end of its log without a word.
func TestADeviceThatLostItsOwnChangesPublishesAfterThem(t *testing.T) {
	w := newWorld(t)
	a, b := w.member("a", wire.Writer, withLine), w.member("b", wire.Reader)
	a.publish("kept")
	a.stop()
	data, backup := filepath.Join(a.dir, "data"), filepath.Join(a.dir, "backup")
	w.ok(os.CopyFS(backup, os.DirFS(data)))
	a.start()
	a.publish("lost")
	b.sees("kept", "lost")
	a.stop()
	b.stop()
	w.ok(os.RemoveAll(data))
	w.ok(os.Rename(backup, data))

	a.line.cut.Store(true)
	a.start()
	a.put("new")
	a.line.cut.Store(false)
	must(a.Members(w.ctx))
	w.is(a.Flush(w.briefly()), ErrRebuilding)

	b.start()
	w.ok(a.Flush(w.ctx))
	a.sees("kept", "lost", "new")
	b.sees("kept", "lost", "new")
}

func TestADraftWithoutItsBodyIsNotPublished(t *testing.T) {
	w := newWorld(t)
	a := w.member("a", wire.Writer, withLine)
	a.stop()
	a.line.cut.Store(true)
	a.start()
	a.put("lost")
	w.ok(a.Close())
	w.ok(a.disk.write(a.disk.entry(blocks, a.drafts[0].Body[:], nil)))
	a.stop()
	a.line.cut.Store(false)
	a.start()
	a.publish("later")
	b := w.member("b", wire.Reader)
	if w.ok(b.Pull(w.ctx)); !slices.Equal(b.names(), a.names()) || !b.has("later") {
		t.Fatalf("a has %v and b %v", a.names(), b.names())
	}
}

func TestASpaceOfALaterFormatIsRefused(t *testing.T) {
	w := newWorld(t)
	a := w.member("a", wire.Writer)
	w.ok(a.Close())
	w.ok(a.disk.write(a.disk.record(summary, []byte(summary), summaryRecord{Format: format + 1})))
	if _, err := a.x.Open(Config{ID: w.id, Client: a.client, Data: a.data}); err == nil || !strings.Contains(err.Error(), "upgrade") {
		t.Fatalf("got %v, want advice to upgrade", err)
	}
}
