module github.com/copse-p2p/copse/testground

go 1.26.6

require github.com/copse-p2p/copse v0.0.0

replace github.com/copse-p2p/copse => ../
