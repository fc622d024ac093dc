package wire

import (
	"bytes"
	"encoding/hex"
	"errors"
	"slices"
	"strings"
	"testing"
)

func filled(b byte) [32]byte { return [32]byte(bytes.Repeat([]byte{b}, 32)) }

func publishedVote() Vote {
	return Vote{Scope: Scope{Network: filled(0x10), Incarnation: filled(0x11), Configuration: filled(0x12)}, View: 1, Node: filled(0x13)}
}

// fourVoters returns a network, and its voters' key pairs in the committee's order.
func fourVoters(t testing.TB) (Token, []Signer) {
	var signers []Signer
	var keys [Voters]Key
	for i := range keys {
		signers = append(signers, NewSigner(filled(byte(i+1))))
		keys[i] = signers[i].Key()
	}
	slices.SortFunc(signers, func(a, b Signer) int { return a.Key().Compare(b.Key()) })
	token, err := NewToken(keys, NewSigner(filled(8)).Key(), NewSigner(filled(9)).Key(), 1000, []Card{{Key: keys[0], Addresses: []Address{{4, 127, 0, 0, 1}}}})
	if err != nil {
		t.Fatal(err)
	}
	return token, signers
}

func quorumOn(v Vote, signers ...Signer) QC {
	payload := MustEncode(v)
	qc := QC{Scope: v.Scope, Vote: &payload}
	for _, s := range signers {
		qc.Signatures = append(qc.Signatures, s.Pair(payload))
	}
	return qc
}

func TestPublishedValues(t *testing.T) {
	payload := MustEncode(publishedVote())
	if got := DigestOf(payload).String(); got != "53054ff7b755ff96509c1fab4eea3b928eec48bd59d592bd95fdb72bfa0402b6" {
		t.Errorf("digest %s", got)
	}
	signer := NewSigner(filled(5))
	sig := signer.Sign(payload)
	if got := hex.EncodeToString(sig[:]); got != "709abffb4b43708dc9d08a16b51b67515ad6a7cb75f8a3fd316e4b3ef300950b630bf5d5c870fa2f8ef1aaf536f103399ac1e91065ac3b66524f0a67865a5706" {
		t.Errorf("signature %s", got)
	}
	if vote, err := Decode[Vote](payload); err != nil || vote != publishedVote() || !signer.Key().Verify(payload, sig) {
		t.Errorf("the vote does not read back: %v, %v", vote, err)
	}
}

func TestOtherEncodingsAreRefused(t *testing.T) {
	vote := hex.EncodeToString(MustEncode(publishedVote()))
	node := "5820" + strings.Repeat("13", 32)
	tail := func(s string) string { return strings.Replace(vote, "0100"+node, s, 1) }
	for name, encoded := range map[string]string{
		"empty":              "",
		"padded view":        tail("180100" + node),
		"null phase":         tail("01f6" + node),
		"negative view":      tail("2000" + node),
		"float view":         tail("f93c0000" + node),
		"tagged view":        tail("c10100" + node),
		"fourth phase":       tail("0103" + node),
		"view zero":          tail("0000" + node),
		"short digest":       tail("0100581f" + strings.Repeat("13", 31)),
		"long digest":        tail("01005821" + strings.Repeat("13", 33)),
		"digest as an array": tail("01009820" + strings.Repeat("13", 32)),
		"indefinite array":   "9f" + vote[2:] + "ff",
		"extra field":        "87" + vote[2:] + "00",
		"trailing byte":      vote + "00",
		"cut short":          vote[:len(vote)-2],
		"version 2":          "860b02" + vote[6:],
		"unknown kind":       "8619ffff" + vote[4:],
		"null for a list":    "830f01f6",
		"phase 256":          tail("01190100" + node),
		"null for bytes":     "830f0181f6",
		"invalid UTF-8":      "83130161ff",
	} {
		b, _ := hex.DecodeString(encoded)
		if _, err := DecodeAny(b); !errors.Is(err, ErrMalformed) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestProfileLimits(t *testing.T) {
	for name, c := range map[string]struct {
		build func(n int) []byte
		limit int
	}{
		"depth": {func(n int) []byte { return append(bytes.Repeat([]byte{0x81}, n), 0) }, MaxDepth},
		"items": {func(n int) []byte { return append(appendHead(nil, majorArray, uint64(n)), make([]byte, n)...) }, MaxArrayItems},
		"text":  {func(n int) []byte { return append(appendHead(nil, majorText, uint64(n)), make([]byte, n)...) }, MaxTextBytes},
		"size":  {func(n int) []byte { return append(appendHead(nil, majorBytes, uint64(n-5)), make([]byte, n-5)...) }, MaxRecordBytes},
	} {
		if at, past := checkProfile(c.build(c.limit)), checkProfile(c.build(c.limit+1)); at != nil || past == nil {
			t.Errorf("%s: at the limit %v, past it %v", name, at, past)
		}
	}
}

func TestDecodeHoldsToTheLimits(t *testing.T) {
	for name, c := range map[string]struct {
		build func(n int) Record
		limit int
	}{
		"items": {func(n int) Record { return Consistency{Path: make([]Digest, n)} }, MaxArrayItems},
		"text":  {func(n int) Record { return Application{Name: strings.Repeat("a", n)} }, MaxTextBytes},
		"size":  {func(n int) Record { return StatePage{Next: make([]byte, n-10)} }, MaxRecordBytes},
	} {
		at, _ := marshal(c.build(c.limit))
		past, _ := marshal(c.build(c.limit + 1))
		_, errAt := DecodeAny(at)
		if _, errPast := DecodeAny(past); errAt != nil || errPast == nil {
			t.Errorf("%s: at the limit %v, past it %v", name, errAt, errPast)
		}
	}
}

// A replica may swap a proposal's QC for the longer proof that it holds, and must still be able to pass the block on.
func TestTheLargestCommandFitsAProposal(t *testing.T) {
	token, s := fourVoters(t)
	scope, most := token.Descriptor.Committee().Scope, ^uint64(0)
	scope.Epoch = Epoch(most)
	block := Block{
		Node:    Node{Scope: scope, View: View(most), Height: Height(most), Parent: &Digest{}, Command: &Digest{}, EvaluatedAt: Millis(most), Justify: &Digest{}},
		Justify: quorumOn(Vote{Scope: scope, View: View(most)}, s...),
	}
	for range MaxBatch {
		block.Command.Requests = append(block.Command.Requests, make([]byte, MaxCommandBytes/MaxBatch))
	}
	if _, err := Encode(Proposal{Block: block}); err != nil {
		t.Error(err)
	}
	block.Command.Requests[0] = append(block.Command.Requests[0], 0)
	larger, _ := marshal(Proposal{Block: block})
	if _, err := Decode[Proposal](larger); err == nil {
		t.Error("a proposal with a larger command is taken")
	}
}

func TestVerifyQC(t *testing.T) {
	token, s := fourVoters(t)
	c := token.Descriptor.Committee()
	vote := Vote{Scope: c.Scope, View: 7, Phase: Commit, Node: filled(1)}
	three, four := quorumOn(vote, s[1:]...), quorumOn(vote, s...)
	for _, qc := range []QC{three, four} {
		if got, err := c.VerifyQC(new(Verifier), qc); err != nil || got != vote {
			t.Errorf("a quorum of %d: %v", len(qc.Signatures), err)
		}
	}
	if three.Identity() != four.Identity() {
		t.Error("two proofs of one vote differ in identity")
	}
	if got, err := c.VerifyQC(nil, QC{Scope: c.Scope}); err != nil || got != (Vote{Scope: c.Scope, Node: c.GenesisID}) {
		t.Errorf("the genesis QC certifies %v, %v", got, err)
	}

	otherPhase, otherEpoch := vote, vote
	otherPhase.Phase, otherEpoch.Scope.Epoch = PreCommit, 1
	mixed := quorumOn(vote, s[:3]...)
	mixed.Signatures = append(mixed.Signatures, quorumOn(otherPhase, s[3]).Signatures...)
	outsider := quorumOn(vote, s[0], s[1], NewSigner(filled(77)))
	SortPairs(outsider.Signatures)
	relabelled := quorumOn(otherEpoch, s...)
	relabelled.Scope = c.Scope
	for name, qc := range map[string]QC{
		"two signatures":      quorumOn(vote, s[:2]...),
		"no signatures":       quorumOn(vote),
		"a repeated signer":   quorumOn(vote, s[0], s[1], s[1]),
		"out of order":        quorumOn(vote, s[1], s[0], s[2]),
		"an outsider":         outsider,
		"a bad fourth":        mixed,
		"another epoch":       quorumOn(otherEpoch, s...),
		"two scopes":          relabelled,
		"a signed genesis QC": {Scope: c.Scope, Signatures: three.Signatures},
	} {
		if _, err := c.VerifyQC(nil, qc); err == nil {
			t.Errorf("a QC with %s verifies", name)
		}
	}
	if _, err := Inspect(MustEncode(mixed), c.Voters[:]); !errors.Is(err, ErrSignature) {
		t.Errorf("Inspect of a bad QC: %v", err)
	}
	if out, err := Inspect(MustEncode(three), c.Voters[:]); err != nil || out["kind"] != uint64(12) || out["statement"].(map[string]any)["node"] != vote.Node.String() {
		t.Errorf("Inspect of a good QC: %v, %v", out, err)
	}
}

func TestSmallOrderKeyIsRefusedAloneAndInABatch(t *testing.T) {
	// With the identity as key and as R, and s = 0, the equation holds for every message.
	payload := MustEncode(publishedVote())
	forged := Claim{payload, Pair{Key: Key{1}, Signature: Signature{1}}}
	honest := Claim{payload, NewSigner(filled(5)).Pair(payload)}
	if forged.Key.usable() || new(Verifier).Verify(forged) || new(Verifier).Verify(honest, forged) {
		t.Error("a key of small order was accepted")
	}
}

func TestVerifierRemembersOnlyWhatItChecked(t *testing.T) {
	var v Verifier
	payload := MustEncode(publishedVote())
	good := Claim{payload, v.Sign(NewSigner(filled(5)), payload)}
	otherPayload, otherKey, otherSignature := good, good, good
	otherPayload.Payload = payload[1:]
	otherKey.Key = NewSigner(filled(6)).Key()
	otherSignature.Signature[3] ^= 1
	for range 2 {
		if !v.Verify(good) || v.Verify(good, otherPayload) || v.Verify(otherKey) || v.Verify(otherSignature) {
			t.Fatal("a remembered signature vouches for another claim")
		}
	}
}

func TestTextForm(t *testing.T) {
	token, _ := fourVoters(t)
	text := FormatText(token)
	if got, err := ParseText[Token](" " + strings.ToUpper(text[:40]) + "\r\n\t" + text[40:]); err != nil || ID(got) != ID(token) {
		t.Fatalf("wrapped and in capitals: %v", err)
	}
	for i := range text {
		typo := []byte(text)
		typo[i] ^= 1
		for _, bad := range []string{string(typo), text[:i]} {
			if _, err := ParseText[Token](bad); err == nil {
				t.Fatalf("a typo or a cut at %d passes", i)
			}
		}
	}
	if _, err := ParseText[Card](text); err == nil || !strings.Contains(err.Error(), "this is a token") {
		t.Errorf("a token in place of a card: %v", err)
	}
}

func TestTokenIsBoundToItsDescriptor(t *testing.T) {
	for name, change := range map[string]func(*Token){
		"another admin":    func(t *Token) { t.Governance.Admin[0] ^= 1 },
		"another recovery": func(t *Token) { t.Recovery.Key[0] ^= 1 },
		"a repeated voter": func(t *Token) { t.Descriptor.Voters[1] = t.Descriptor.Voters[0] },
		"another protocol": func(t *Token) { t.Descriptor.Protocol = "ChainedHotStuff" },
	} {
		token, _ := fourVoters(t)
		change(&token)
		if _, err := Encode(token); err == nil {
			t.Errorf("a token with %s is valid", name)
		}
	}
}
