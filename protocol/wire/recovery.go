package wire

import (
	"errors"
	"fmt"
	"slices"
)

func init() {
	register[Declaration]("Declaration")
	register[Import]("Import")
	register[Importing]("Importing")
}

// A Declaration is a recovery key's proposal of a new network in place of one that is lost. It is
// no succession: each device accepts it or not, and there may be others.
type Declaration struct {
	_          struct{} `cbor:",toarray"`
	Lost       NetworkID
	Descriptor Descriptor // of the first epoch, less its GenesisGovernance, which holds the signature
	Admin      Key
	Imports    *Digest // of the first Import
}

func (Declaration) Kind() Kind { return 140 }

// Recovered is the part of a Governance that says what its network replaces. The descriptor has
// the rest of the Declaration.
type Recovered struct {
	_         struct{} `cbor:",toarray"`
	Lost      NetworkID
	Imports   *Digest
	Signature Signature // by the lost network's recovery key, over the Declaration
}

// Declaration returns what the token of a recovered network's first epoch claims was signed.
func (t Token) Declaration() (Declaration, bool) {
	d, r := t.Descriptor, t.Governance.Recovered
	if r == nil || d.Epoch != 0 {
		return Declaration{}, false
	}
	d.GenesisGovernance = Digest{}
	return Declaration{Lost: r.Lost, Descriptor: d, Admin: t.Governance.Admin, Imports: r.Imports}, true
}

// Recovering returns the token of a new network as that of one which replaces lost, and whose
// genesis pins imports, as ChainImports returned them.
func (t Token) Recovering(lost NetworkID, imports []Import, recovery Signer) Token {
	r := &Recovered{Lost: lost}
	if len(imports) > 0 {
		r.Imports = new(ID(imports[0]))
	}
	t.Governance.Recovered = r
	declaration, _ := t.Declaration()
	r.Signature = recovery.Sign(MustEncode(declaration))
	t.Descriptor.GenesisGovernance = ID(t.Governance)
	return t
}

// An ImportedFeed is a head from the lost network, with its author's name.
type ImportedFeed struct {
	_    struct{} `cbor:",toarray"`
	Head Head
	Name string
}

// Import brings feeds of a space into a recovered network. The requester becomes the space's admin,
// and their other authors former members. The genesis names the first Import by digest, and each
// the next, so no other can run.
type Import struct {
	_          struct{} `cbor:",toarray"`
	Space      SpaceID
	DeviceName string
	Feeds      []ImportedFeed
	Rest       *Digest
}

func (Import) Kind() Kind   { return 75 }
func (Import) Class() Class { return Mutation }

func (op Import) validate() error {
	if len(op.Feeds) > MaxImportFeeds {
		return fmt.Errorf("it takes at most %d feeds", MaxImportFeeds)
	}
	err := CheckName(op.DeviceName)
	for _, feed := range op.Feeds {
		err = errors.Join(err, CheckName(feed.Name))
	}
	return err
}

// ChainImports splits imports of any size into ones that fit a request, and links them.
func ChainImports(spaces []Import) ([]Import, error) {
	var chain []Import
	for _, space := range spaces {
		for rest, first := space.Feeds, true; first || len(rest) > 0; first = false {
			count := min(len(rest), MaxImportFeeds)
			chain, rest = append(chain, Import{Space: space.Space, DeviceName: space.DeviceName, Feeds: rest[:count]}), rest[count:]
		}
	}
	var rest *Digest
	for i := range slices.Backward(chain) {
		chain[i].Rest = rest
		encoded, err := Encode(chain[i])
		if err != nil {
			return nil, err
		}
		rest = new(DigestOf(encoded))
	}
	return chain, nil
}

// Importing is in the state for as long as an Import is to come.
type Importing struct {
	_    struct{} `cbor:",toarray"`
	Next Digest
}

func (Importing) Kind() Kind { return 110 }
