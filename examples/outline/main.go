// Outline has two devices edit one outline apart, with moves and marks, and then merge.
// Here both are in one process, and on loopback.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"time"

	ma "github.com/multiformats/go-multiaddr"

	"github.com/copse-p2p/copse/dag"
	"github.com/copse-p2p/copse/node"
)

func main() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	homes := must(os.MkdirTemp("", "outline"))
	defer os.RemoveAll(homes)
	open := func(name string) *node.Node {
		settings := node.Settings{Name: name, Listen: []ma.Multiaddr{ma.StringCast("/ip4/127.0.0.1/tcp/0")}}
		return must(node.Open(ctx, node.Config{Home: filepath.Join(homes, name), Settings: settings}))
	}

	// Ana starts an outline, and invites Ben.
	ana := open("ana")
	hers := must(ana.CreateSpace(ctx, "plan", node.ShareOptions{}))
	root := hers.Root()
	check(hers.Edit(ctx, func(objects *dag.Store) error {
		o := outline{objects}
		inbox := o.add(root, "Inbox")
		o.add(inbox, "Plant oaks")
		o.add(inbox, "Mend the gate")
		o.add(root, "Spring")
		o.add(root, "Autumn")
		return nil
	}))
	check(hers.Sync(ctx, 0))
	ticket := must(hers.Invite(ctx, node.Writer, time.Hour))

	ben := open("ben")
	his := must(ben.JoinSpace(ctx, ticket, "plan", node.JoinOptions{}))
	check(his.Sync(ctx, 0))

	// edit changes the item whose text starts so.
	edit := func(s *node.Space, prefix string, change func(o outline, item dag.ID)) {
		check(s.Edit(ctx, func(objects *dag.Store) error {
			item, ok := outline{objects}.find(root, prefix)
			if !ok {
				return errors.New("no item starts with " + prefix)
			}
			change(outline{objects}, item)
			return nil
		}))
	}
	move := func(s *node.Space, prefix, under string) {
		edit(s, prefix, func(o outline, item dag.ID) {
			parent, _ := o.find(root, under)
			o.move(item, parent)
		})
	}

	// Ana's device runs the committee, so while it is off Ben's edits stay on his own.
	check(ana.Close())
	edit(his, "Plant", func(o outline, item dag.ID) { o.text(item).InsertText(6, "twelve ") })
	move(his, "Mend", "Spring")
	check(ben.Close())

	ana = open("ana")
	defer ana.Close()
	hers = must(ana.Space("plan"))
	edit(hers, "Plant", func(o outline, item dag.ID) { o.text(item).Mark(6, 10, bold, dag.Bool(true)) })
	move(hers, "Plant", "Autumn")
	move(hers, "Mend", "Autumn")
	check(hers.Sync(ctx, 0))

	// A subscription tells Ana what to redraw. Its first changes are the whole outline.
	changes := hers.Subscribe()
	defer changes.Close()
	check(changes.Next(ctx, func(*dag.Store, node.Changes) error { return nil }))

	ben = open("ben")
	defer ben.Close()
	his = must(ben.Space("plan"))
	check(his.Sync(ctx, 0))
	check(hers.Sync(ctx, 0))
	check(changes.Next(ctx, func(objects *dag.Store, changes node.Changes) error {
		for _, edit := range changes.Edited {
			for _, splice := range edit.Splices {
				if typed := objects.Seq(edit.Object.Origin).TextRange(splice.Pos, splice.Pos+splice.Inserted); typed != "" {
					fmt.Printf("Ben typed %q at %d.\n", typed, splice.Pos)
				}
			}
		}
		return nil
	}))

	show := func(title string, s *node.Space) {
		fmt.Printf("\n%s\n", title)
		check(s.View(ctx, func(objects *dag.Store) error { outline{objects}.print(root, ""); return nil }))
	}
	show("Merged, on Ben's device:", his)

	// An item that both moved stays where it was, until someone moves it again.
	move(his, "Mend", "Spring")
	check(his.Sync(ctx, 0))
	check(hers.Sync(ctx, 0))
	show("Settled, on Ana's:", hers)
}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
