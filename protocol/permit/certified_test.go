package permit

import (
	"bytes"
	"slices"
	"testing"

	"github.com/copse-p2p/copse/protocol/history"
	"github.com/copse-p2p/copse/protocol/wire"
)

// No change to a reply makes it verify as another statement or result, or extend another floor.
func FuzzReply(f *testing.F) {
	var hashes []wire.Digest
	var prefixes []wire.Prefix
	archive := func(index uint64) (wire.Digest, error) { return hashes[index], nil }
	for size := range uint64(7) {
		next, _ := history.Append(archive, size, wire.Digest{byte(size)})
		hashes, prefixes = append(hashes, next.Hashes...), append(prefixes, wire.Prefix{Size: size + 1, Root: next.Root})
	}
	executed := []wire.ExecutedResult{{Result: wire.OperationResult{Outcome: wire.Permit}}, {Result: wire.OperationResult{Code: wire.CodeDenied}}}
	results := history.NewResults(executed)
	statement := wire.ResultStatement{HistorySize: 7, HistoryRoot: prefixes[6].Root, ResultCount: 2, ResultsRoot: results.Root()}
	var committee wire.Committee
	var signatures []wire.Pair
	for i := range committee.Voters {
		signatures = append(signatures, wire.NewSigner([32]byte{byte(i)}).Pair(wire.MustEncode(statement)))
		committee.Voters[i] = signatures[i].Key
	}
	wire.SortPairs(signatures)
	proof, _ := history.Prove(archive, 3, 7)
	honest := wire.Reply{Certificate: results.Certificate(1, statement, signatures[:wire.Quorum]), Proofs: []wire.Consistency{proof}}
	if r, err := Verify(&committee, nil, &honest.Certificate); err != nil || r.Extends(wire.Floor{History: prefixes[2]}, honest.Proofs) != nil {
		f.Fatal("the honest reply is refused:", err)
	}

	f.Add(wire.MustEncode(honest))
	f.Fuzz(func(t *testing.T, b []byte) {
		answer, _ := wire.DecodeAnswer(b)
		reply, _ := answer.(wire.Reply)
		r, err := Verify(&committee, nil, &reply.Certificate)
		if err != nil {
			return
		}
		known := slices.ContainsFunc(executed, func(e wire.ExecutedResult) bool { return bytes.Equal(wire.MustEncode(e), reply.Certificate.Result) })
		if r.Statement != statement || !known || r.Extends(wire.Floor{History: wire.Prefix{Size: 3}}, reply.Proofs) == nil {
			t.Fatalf("%x is believed", b)
		}
	})
}
