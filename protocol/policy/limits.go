package policy

const (
	// headsPage and recordsPage bound the records that one read looks at, and so its result.
	headsPage   = 256
	recordsPage = 128
	// maxIssuers bounds the admins that one member can owe its roles to.
	maxIssuers = 16
	// maxDelegation bounds a chain of grants, and so the cost of checking one.
	maxDelegation = 8
)
