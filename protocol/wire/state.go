package wire

// The records of the authority's state. A replica stores exactly these, and its state digest is
// the root of a tree over their encodings.

func init() {
	register[Policy]("Policy")
	register[Voter]("Voter")
	register[Space]("Space")
	register[Member]("Member")
	register[Invitation]("Invitation")
	register[SpentTicket]("SpentTicket")
	register[Grant]("Grant")
	register[Application]("Application")
	register[Stream]("Stream")
	register[Feed]("Feed")
}

// Policy is the one record about the whole network.
type Policy struct {
	_          struct{} `cbor:",toarray"`
	Network    NetworkID
	Generation uint64 // raised by everything that takes a right away
}

func (Policy) Kind() Kind { return 100 }

// A Voter is a key that votes or has voted. It can be no device's, and no other epoch's.
type Voter struct {
	_     struct{} `cbor:",toarray"`
	Key   Key
	Epoch Epoch
}

func (Voter) Kind() Kind { return 101 }

// A Space is one folder, or one application's objects.
type Space struct {
	_      struct{} `cbor:",toarray"`
	ID     SpaceID
	Admins uint64 // how many; never zero
}

func (Space) Kind() Kind { return 102 }

// A Member is a device's place in a space. It stays, with NoRole, when the device goes.
type Member struct {
	_      struct{} `cbor:",toarray"`
	Space  SpaceID
	Device Key
	Name   string
	Role   Role
	// Issuers are all who ever let it in or raised its role. If one could be overwritten, two
	// admins could cut their tie to a third by promoting each other.
	Issuers []Key
	Version uint64 // raised by every change of role
}

func (Member) Kind() Kind { return 103 }

// An Invitation is a ticket that has been neither used nor cancelled.
type Invitation struct {
	_             struct{} `cbor:",toarray"`
	Space         SpaceID
	ID            Key
	Role          Role
	ExpiresAt     Millis
	Issuer        Key
	IssuerVersion uint64 // the ticket is void once the issuer's Member has another
}

func (Invitation) Kind() Kind { return 104 }

// A SpentTicket is what remains of an Invitation.
type SpentTicket struct {
	_      struct{} `cbor:",toarray"`
	Space  SpaceID
	ID     Key
	UsedBy *Key // null if it was cancelled
}

func (SpentTicket) Kind() Kind { return 105 }

// A Grant gives a device one access to the network or to an application. It stays, as Revoked,
// when it is taken back.
type Grant struct {
	_       struct{} `cbor:",toarray"`
	Terms   Terms
	Issuer  Key
	Parent  *uint64 // if delegated, the Version of the issuer's own grant, which it dies with
	Tenure  uint64  // that of the application, whose withdrawal ends it
	Version uint64  // raised by every change
	Revoked bool
}

func (Grant) Kind() Kind { return 106 }

// An Application is another service's resource, with the actions on it and the keys that serve it.
type Application struct {
	_           struct{} `cbor:",toarray"`
	Name        string
	Actions     []string // sorted; none once it is withdrawn
	Deployments []Key    // sorted
	Tenure      uint64   // raised by its withdrawal, so that registering it again revives no grant
}

func (Application) Kind() Kind { return 107 }

// A Stream is the last receipt of a device's mutations. Having one makes a device known.
type Stream struct {
	_     struct{} `cbor:",toarray"`
	Owner Key
	Last  Completion // zero before the first
	Value []byte     // the protected body of its result
}

func (Stream) Kind() Kind { return 120 }

// A Feed is the certified head of a device's changes to a space.
type Feed struct {
	_     struct{} `cbor:",toarray"`
	Space SpaceID
	Head  Head
}

func (Feed) Kind() Kind { return 121 }
