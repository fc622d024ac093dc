package node_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	ma "github.com/multiformats/go-multiaddr"

	"github.com/copse-p2p/copse/node"
)

// Two devices share a folder. Here they are in one process, and on loopback.
func Example() {
	ctx := context.Background()
	dir := must(os.MkdirTemp("", "example"))
	defer os.RemoveAll(dir)
	open := func(name string) *node.Node {
		settings := node.Settings{Name: name, Listen: []ma.Multiaddr{ma.StringCast("/ip4/127.0.0.1/tcp/0")}}
		return must(node.Open(ctx, node.Config{Home: filepath.Join(dir, name), Settings: settings}))
	}

	ana := open("ana")
	defer ana.Close()
	notes := must(ana.Share(ctx, filepath.Join(dir, "notes"), node.ShareOptions{}))
	check(os.WriteFile(filepath.Join(notes.Path(), "hello.txt"), []byte("Hello, Ben."), 0o644))
	check(notes.Sync(ctx, 0))
	ticket := must(notes.Invite(ctx, node.Reader, time.Hour))

	ben := open("ben")
	defer ben.Close()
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
