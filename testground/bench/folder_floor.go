package main

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"syscall"
	"time"

	"github.com/copse-p2p/copse/internal/disk"
)

// bareCopy times the least that any program must do with a file: send it under TLS on
// loopback, write it and flush it. It cuts nothing and hashes nothing.
func bareCopy(ctx context.Context, from, to string) (_ time.Duration, err error) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { http.ServeFile(w, r, from) }))
	defer server.Close()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, server.URL, nil)
	if err != nil {
		return 0, err
	}
	file, err := os.Create(to)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, file.Close(), os.Remove(to)) }()

	syscall.Sync()
	start := time.Now()
	response, err := server.Client().Do(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	buf := make([]byte, 512<<10)
	for offset := int64(0); offset < largeFileSize; offset += int64(len(buf)) {
		if _, err := io.ReadFull(response.Body, buf); err != nil {
			return 0, err
		}
		if _, err := file.Write(buf); err != nil {
			return 0, err
		}
		disk.StartFlush(file, offset, int64(len(buf)))
	}
	syscall.Sync()
	return time.Since(start), nil
}
