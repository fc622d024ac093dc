module github.com/copse-p2p/copse/testground

go 1.26.6

require (
	github.com/copse-p2p/copse v0.0.0
	github.com/fsnotify/fsnotify v1.10.1
	golang.org/x/sync v0.25.0
)

require golang.org/x/sys v0.50.0 // indirect

replace github.com/copse-p2p/copse => ../
