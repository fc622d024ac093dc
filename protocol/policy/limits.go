package policy

// Nothing is ever forgotten, so these hold for the life of a network. Past one, whatever would bring in
// a new device, ticket, space, grant or application is refused with CodeFull. Nothing else is: members
// go on publishing, rights can be taken away, and the committee can be replaced.
const (
	// MaxRecords bounds the state. A member is four records with its ticket, stream and feed.
	MaxRecords = 1 << 20
	// maxTickets bounds those that one space ever issues, and maxGrants the subjects of one action. So
	// neither a space's admin nor a delegator can fill the network.
	maxTickets = 1 << 15
	maxGrants  = 1 << 16
	// maxApplications is apart, since each may be a hundred times the size of another record.
	maxApplications = 1 << 12
)

const (
	// headsPage and recordsPage bound the records that one read looks at, and so its result.
	headsPage   = 256
	recordsPage = 128
	// maxIssuers bounds the admins that one member can owe its roles to.
	maxIssuers = 16
	// maxDelegation bounds a chain of grants, and so the cost of checking one.
	maxDelegation = 8
)
