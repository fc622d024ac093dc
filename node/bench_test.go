package node_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/copse-p2p/copse/dag"
	"github.com/copse-p2p/copse/node"
	"github.com/copse-p2p/copse/node/nodetest"
)

// BenchmarkCalls times each call on a space of so many changes, each of which has typed
// 100 characters, put 10 keys and added a child to a tree.
func BenchmarkCalls(b *testing.B) {
	for _, size := range []int{10, 1000, 10_000} {
		ctx := b.Context()
		ana := nodetest.NewDevice(b, "ana")
		s := ana.Create("notes")
		text, tree := s.Root(), dag.ID{1}
		for i := range size {
			check(s.Edit(ctx, func(objects *dag.Store) error {
				objects.Seq(text).InsertText(objects.Seq(text).Len()/2, strings.Repeat("oak, ", 20))
				for j := range 10 {
					objects.Kv(s.Root()).Put(dag.Int(int64(10*i+j)), dag.Bool(true))
				}
				objects.Kv(objects.Seq(tree).Insert(i, dag.Int(int64(i)))).Put(dag.String("title"), dag.String("oak"))
				return nil
			}))
		}
		check(s.Sync(ctx, 0))
		time := func(name string, call func()) {
			b.Run(fmt.Sprintf("%s/%d", name, size), func(b *testing.B) {
				for b.Loop() {
					call()
				}
			})
		}
		ignore, failure := func(*dag.Store, node.Changes) error { return nil }, errors.New("on purpose")
		edit := func() { check(s.Edit(ctx, appendTo(s, "a"))) }

		time("Join", func() { check(nodetest.NewDevice(b, "ben").Join(s, node.Reader).Leave(ctx)) })
		time("Restart", func() { ana.Restart(); s = ana.Create("notes") })
		time("View", func() { check(s.View(ctx, func(objects *dag.Store) error { objects.Seq(text).Len(); return nil })) })
		time("Status", func() { s.Status() })
		time("Sync", func() { check(s.Sync(ctx, 0)) })
		time("Subscribe", func() { sub := s.Subscribe(); check(sub.Next(ctx, ignore)); sub.Close() })
		time("RefusedEdit", func() { is(b, s.Edit(ctx, func(*dag.Store) error { return failure }), failure) })
		time("DroppedEdit", func() {
			is(b, s.Edit(ctx, func(objects *dag.Store) error { objects.Seq(text).InsertText(0, "a"); return failure }), failure)
		})
		time("Edit", edit)
		sub := s.Subscribe()
		check(sub.Next(ctx, ignore))
		time("EditAndNext", func() { edit(); check(sub.Next(ctx, ignore)) })
		check(ana.Close())
	}
}

func BenchmarkGuardedRequest(b *testing.B) {
	service, holder := grantLook(b)
	listener := must(service.ListenTLS("127.0.0.1:0"))
	server := &http.Server{Handler: networkOf(service).Guard(look, func(http.ResponseWriter, *http.Request, *node.Permit) {})}
	go func() { _ = server.Serve(listener) }()
	defer server.Close()
	client := networkOf(holder).HTTPClient(service.ID(), look)
	for b.Loop() {
		response, err := client.Get("https://" + listener.Addr().String())
		if is(b, err, nil); response.StatusCode != http.StatusOK {
			b.Fatal(response.Status)
		}
		response.Body.Close()
	}
}
