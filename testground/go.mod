module github.com/copse-p2p/copse/testground

go 1.26.6

require (
	github.com/copse-p2p/copse v0.0.0
	github.com/fsnotify/fsnotify v1.10.1
	golang.org/x/sync v0.25.0
)

require (
	github.com/google/btree v1.1.3 // indirect
	github.com/klauspost/compress v1.20.5 // indirect
	github.com/klauspost/cpuid/v2 v2.4.2 // indirect
	github.com/zeebo/blake3 v0.2.4 // indirect
	golang.org/x/sys v0.50.0 // indirect
)

replace github.com/copse-p2p/copse => ../
