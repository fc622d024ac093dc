// Package dag holds objects that many writers edit apart and that merge without
// a server: sequences ([Seq]), maps ([Kv]), and the containment tree that their
// Place registers draw between them. It does no I/O. Ops leave a [Store] in packs
// ([Store.TakeLocal], [Store.Pack], [Seq.PackSince]) and enter by [Store.Apply].
//
// An op is named by the hash of its bytes, which include the ids of the ops that
// it refers to, so each object is a Merkle DAG that grows from its origin.
//
// Invariants:
//
//   - What a store shows is a function of the set of ops that it was given: never
//     of their order, a clock or the replica.
//   - An object renders in at most one place, and the containment tree has no
//     cycle. A contested register freezes; no id, which a writer can grind,
//     decides it.
//   - A malformed pack changes nothing, and no pack causes a panic, recursion of a
//     depth that it controls, or more ops than a fixed multiple of its size.
//   - A large pack is decoded, loaded and hashed on several goroutines, which end before
//     the call returns.
//   - Ids, indexes and placements are caches, filled when first needed, and idle
//     Kvs are packed away. Reads therefore write, and a Store needs an exclusive lock
//     if goroutines share it.
package dag
