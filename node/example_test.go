package node_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"time"

	ma "github.com/multiformats/go-multiaddr"

	"github.com/copse-p2p/copse/dag"
	"github.com/copse-p2p/copse/node"
)

// open starts a device with a new home, on loopback.
func open(name string) (n *node.Node, remove func()) {
	settings := node.Settings{Name: name, Listen: []ma.Multiaddr{ma.StringCast("/ip4/127.0.0.1/tcp/0")}}
	n = must(node.Open(context.Background(), node.Config{Home: must(os.MkdirTemp("", name)), Settings: settings}))
	return n, func() { check(errors.Join(n.Close(), os.RemoveAll(n.Home()))) }
}

// Two devices share a text. One edits it, and the other is told what changed.
func Example() {
	ctx := context.Background()
	ana, remove := open("ana")
	defer remove()
	ben, remove := open("ben")
	defer remove()

	hers := must(ana.CreateSpace(ctx, "notes", node.ShareOptions{}))
	ticket := must(hers.Invite(ctx, node.Reader, time.Hour))
	his := must(ben.JoinSpace(ctx, ticket, "notes", node.JoinOptions{}))

	check(hers.Edit(ctx, func(objects *dag.Store) error {
		objects.Seq(hers.Root()).InsertText(0, "Hello, Ben.")
		return nil
	}))

	sub := his.Subscribe()
	defer sub.Close()
	for told := false; !told; {
		check(sub.Next(ctx, func(objects *dag.Store, changes node.Changes) error {
			for _, edit := range changes.Edited {
				for _, s := range edit.Splices {
					fmt.Printf("%q at %d\n", objects.Seq(edit.Object.Origin).TextRange(s.Pos, s.Pos+s.Inserted), s.Pos)
					told = true
				}
			}
			return nil
		}))
	}
	// Output: "Hello, Ben." at 0
}

// A service pays refunds for whoever the committee says may ask, and never pays blindly twice.
func ExampleNetwork_Guard() {
	ctx := context.Background()
	shop, remove := open("shop")
	defer remove()
	clerk, remove := open("clerk")
	defer remove()

	// The network's admin, here the shop itself, says who serves refunds and who may ask for one.
	refund := node.Access{Application: "till", Action: "refund"}
	network := must(shop.FoundNetwork(ctx))
	check(network.Register(ctx, "till", []string{"refund"}, []node.Key{shop.ID()}))
	check(network.Grant(ctx, clerk.ID(), refund, node.GrantOptions{}))

	// The service.
	pay := func(order string) error {
		fmt.Println("paying", order)
		if order == "18" {
			return errors.New("the bank hung up")
		}
		return nil
	}
	mux := http.NewServeMux()
	mux.Handle("POST /refund/{order}", network.Guard(refund, func(w http.ResponseWriter, r *http.Request, permit *node.Permit) {
		order := r.PathValue("order")
		err := permit.Perform(node.ClaimOf("refund "+order), func() error { return pay(order) })
		if errors.Is(err, node.ErrMayHaveApplied) {
			http.Error(w, "ask the bank whether it was paid", http.StatusConflict)
		} else if err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		}
	}))
	listener := must(shop.ListenTLS("127.0.0.1:0"))
	server := &http.Server{Handler: mux}
	go func() { _ = server.Serve(listener) }()
	defer server.Close()

	// Its caller.
	client := must(clerk.Accept(ctx, network.Token())).HTTPClient(shop.ID(), refund)
	ask := func(order string) {
		response, err := client.Post("https://"+listener.Addr().String()+"/refund/"+order, "", nil)
		if err != nil {
			fmt.Println(order, "refused:", errors.Is(err, node.ErrRefused))
			return
		}
		defer response.Body.Close()
		fmt.Println(order, response.Status)
	}
	ask("17")
	ask("18")
	ask("18")
	check(network.RevokeGrant(ctx, clerk.ID(), refund))
	ask("19")
	// Output:
	// paying 17
	// 17 200 OK
	// paying 18
	// 18 409 Conflict
	// 18 409 Conflict
	// 19 refused: true
}

// Two devices share a folder.
func ExampleNode_Share() {
	ctx := context.Background()
	dir := must(os.MkdirTemp("", "example"))
	defer os.RemoveAll(dir)

	ana, remove := open("ana")
	defer remove()
	notes := must(ana.Share(ctx, filepath.Join(dir, "notes"), node.ShareOptions{}))
	check(os.WriteFile(filepath.Join(notes.Path(), "hello.txt"), []byte("Hello, Ben."), 0o644))
	check(notes.Sync(ctx, 0))
	ticket := must(notes.Invite(ctx, node.Reader, time.Hour))

	ben, remove := open("ben")
	defer remove()
	mirror := must(ben.Join(ctx, ticket, filepath.Join(dir, "mirror"), node.JoinOptions{}))
	check(mirror.Sync(ctx, 0))

	fmt.Printf("%s\n", must(os.ReadFile(filepath.Join(mirror.Path(), "hello.txt"))))
	for _, m := range must(mirror.Members(ctx)) {
		fmt.Println(m.Name, m.Role)
	}
	// Output:
	// Hello, Ben.
	// ana admin
	// ben reader
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
