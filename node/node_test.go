package node

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	ma "github.com/multiformats/go-multiaddr"

	"github.com/copse-p2p/copse/internal/p2p"
	"github.com/copse-p2p/copse/internal/rig"
	"github.com/copse-p2p/copse/protocol/wire"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func loopback(home string) Settings {
	return Settings{Listen: []ma.Multiaddr{ma.StringCast(rig.LoopbackOf(home))}}
}

func open(t *testing.T, home string) *Node {
	t.Helper()
	return openWith(t, home, loopback(home))
}

func openWith(t *testing.T, home string, s Settings) *Node {
	t.Helper()
	n, err := Open(t.Context(), Config{Home: home, Settings: s})
	check(t, err)
	t.Cleanup(func() { check(t, n.Close()) })
	return n
}

func TestAHomeRemembersItsKeyPortAndSettings(t *testing.T) {
	t.Parallel()
	home := filepath.Join(t.TempDir(), "new", "home")
	announced := ma.StringCast("/ip4/127.0.0.1/tcp/4100")
	n := openWith(t, home, Settings{Name: "ana", Listen: loopback(home).Listen, Announce: []ma.Multiaddr{announced}})
	first := n.Status().Device
	check(t, n.Close())

	n = open(t, home)
	again := n.Status().Device
	if again.ID != first.ID || again.Name != "ana" || len(again.Addresses) != 2 ||
		!ma.Contains(again.Addresses, announced) || !slices.EqualFunc(again.Addresses, first.Addresses, ma.Multiaddr.Equal) {
		t.Errorf("first %+v\nthen %+v", first, again)
	}
	check(t, n.Close())

	n = openWith(t, home, Settings{Listen: loopback(home).Listen, Announce: []ma.Multiaddr{}})
	if addrs := n.Status().Device.Addresses; len(addrs) != 1 || addrs[0].Equal(announced) {
		t.Errorf("an empty list did not clear the announced address: %v", addrs)
	}
	for _, path := range []string{home, filepath.Join(home, keyFile)} {
		if info, err := os.Stat(path); err != nil || info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s is not private: %v, %v", path, info.Mode(), err)
		}
	}
}

func TestSettingsKeepWhatIsNotGiven(t *testing.T) {
	old := Settings{Name: "ana", Listen: p2p.Loopback(), MDNS: new(true), PortMap: new(true)}
	got := Settings{PortMap: new(false)}.over(old)
	if got.Name != "ana" || len(got.Listen) != 1 || !on(got.MDNS) || on(got.PortMap) {
		t.Errorf("got %+v", got)
	}
	if (Settings{MDNS: new(true)}).Alters(old) || !(Settings{MDNS: new(false)}).Alters(old) {
		t.Error("Alters is wrong about mDNS")
	}
}

func TestOneOfManyOpensTakesAHome(t *testing.T) {
	t.Parallel()
	home := filepath.Join(t.TempDir(), "home")
	for _, state := range []string{"new", "used"} {
		nodes := make([]*Node, 4)
		var opening sync.WaitGroup
		for i := range nodes {
			opening.Go(func() {
				var err error
				if nodes[i], err = Open(t.Context(), Config{Home: home, Settings: loopback(home)}); err != nil && !errors.Is(err, ErrLocked) {
					t.Error(err)
				}
			})
		}
		opening.Wait()
		holders := 0
		for _, n := range nodes {
			if n != nil {
				holders++
				check(t, n.Close())
			}
		}
		if holders != 1 {
			t.Errorf("%d nodes held a %s home at once", holders, state)
		}
	}
}

func TestADamagedOrNewerHomeIsRefusedAndLeftAlone(t *testing.T) {
	t.Parallel()
	write := func(name, text string) func(string) error {
		return func(home string) error { return os.WriteFile(filepath.Join(home, name), []byte(text), 0o600) }
	}
	remove := func(name string) func(string) error {
		return func(home string) error { return os.Remove(filepath.Join(home, name)) }
	}
	for cause, damage := range map[string]func(home string) error{
		"upgrade copse":          write(recordFile, `{"format": 2, "device": {"new": "shape"}}`),
		"home.json is damaged":   write(recordFile, `{"format": 1, "dev`),
		"home.json: no such":     remove(recordFile),
		"is not an Ed25519 key":  write(keyFile, "junk"),
		"device.key: no such":    remove(keyFile),
		"or is another device's": func(home string) error { return writeKey(filepath.Join(home, keyFile), wire.GenerateSigner()) },
	} {
		home := t.TempDir()
		check(t, open(t, home).Close())
		check(t, damage(home))
		before, err := rig.ReadTree(home)
		check(t, err)
		if _, err := Open(t.Context(), Config{Home: home, Settings: loopback(home)}); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
		check(t, before.Check(home))
	}
}

func TestACrashWhileMakingAHomeKeepsItsKey(t *testing.T) {
	t.Parallel()
	home, key := t.TempDir(), wire.GenerateSigner()
	check(t, writeKey(filepath.Join(home, keyFile), key))
	if id := open(t, home).ID(); id != key.Key() {
		t.Errorf("the device is %v, want %v", id, key.Key())
	}
}

func TestConcurrentSharesMakeOneNetworkAndOneFolderEach(t *testing.T) {
	t.Parallel()
	n, dirs := open(t, t.TempDir()), []string{t.TempDir(), t.TempDir()}
	var sharing sync.WaitGroup
	for i := range 4 {
		sharing.Go(func() {
			if _, err := n.Share(t.Context(), dirs[i%2], ShareOptions{}); err != nil {
				t.Error(err)
			}
		})
	}
	sharing.Wait()
	if s := n.Status(); len(s.Networks) != 1 || len(s.Folders) != 2 {
		t.Errorf("%+v", s)
	}
	if _, err := n.Folder(t.TempDir()); !errors.Is(err, ErrNotShared) {
		t.Errorf("got %v, want ErrNotShared", err)
	}

	f := n.Folders()[0]
	check(t, n.Close())
	if err := f.Sync(t.Context(), 0); !errors.Is(err, ErrClosed) {
		t.Errorf("got %v, want ErrClosed", err)
	}
	if _, err := n.Share(t.Context(), t.TempDir(), ShareOptions{}); !errors.Is(err, ErrClosed) {
		t.Errorf("got %v, want ErrClosed", err)
	}
}

func TestACopyOfASharedFolderCanBeSharedAsAnother(t *testing.T) {
	t.Parallel()
	n := open(t, t.TempDir())
	original, err := n.Share(t.Context(), t.TempDir(), ShareOptions{})
	check(t, err)
	check(t, original.Sync(t.Context(), 0))
	dir := t.TempDir()
	check(t, os.CopyFS(dir, os.DirFS(original.Path())))

	check(t, CheckDir(t.TempDir(), dir))
	another, err := n.Share(t.Context(), dir, ShareOptions{})
	check(t, err)
	if another.ID() == original.ID() || len(n.Folders()) != 2 {
		t.Error("the copy was taken for the original")
	}

	// A copy that is dropped into a folder does not keep that folder from being shared again.
	check(t, os.CopyFS(filepath.Join(dir, "nested"), os.DirFS(original.Path())))
	check(t, CheckDir(n.Home(), dir))
}
