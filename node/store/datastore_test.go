package store_test

import (
	"bufio"
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	ds "github.com/ipfs/go-datastore"

	"github.com/copse-p2p/copse/node/store"
)

const writerDirEnv = "COPSE_TEST_DATASTORE_WRITER"

func numbered(i int) (ds.Key, []byte) {
	return ds.NewKey(strconv.Itoa(i)), bytes.Repeat([]byte{byte(i)}, 1+i*37%5000)
}

// The test runs itself as a writer that prints a line after each write.
func TestDatastoreKeepsAcknowledgedWritesThroughAKill(t *testing.T) {
	if dir := os.Getenv(writerDirEnv); dir != "" {
		db, err := store.Open(dir)
		for i := 0; err == nil; i++ {
			key, value := numbered(i)
			if err = db.Put(t.Context(), key, value); err == nil {
				_, err = fmt.Println(i)
			}
		}
		t.Fatal(err)
	}

	const writes = 200
	dir := t.TempDir()
	writer := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	writer.Env = append(os.Environ(), writerDirEnv+"="+dir)
	out, err := writer.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := writer.Start(); err != nil {
		t.Fatal(err)
	}
	for lines := bufio.NewScanner(out); lines.Scan() && lines.Text() != strconv.Itoa(writes); {
	}
	if _, err := store.Open(dir); err == nil {
		t.Error("opened a datastore that another process holds")
	}
	_ = writer.Process.Kill()
	_ = writer.Wait()

	db, err := store.Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	for i := range writes {
		key, want := numbered(i)
		if got, err := db.Get(t.Context(), key); err != nil || !bytes.Equal(got, want) {
			t.Fatalf("write %d: %d bytes, %v", i, len(got), err)
		}
	}
}

func TestDatastoreOfALaterFormatIsRefused(t *testing.T) {
	dir := t.TempDir()
	if err := os.Mkdir(filepath.Join(dir, "data-v2"), 0o700); err != nil {
		t.Fatal(err)
	}
	if _, err := store.Open(dir); err == nil || !strings.Contains(err.Error(), "upgrade") {
		t.Fatalf("got %v, want advice to upgrade", err)
	}
}
