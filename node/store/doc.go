// Package store keeps a node's state on disk: a datastore for what can be
// verified and fetched again, and a journal for what a signer must never lose.
package store
