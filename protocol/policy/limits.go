package policy

const (
	// headsPage and recordsPage bound the records that one read looks at, and so its result.
	headsPage   = 256
	recordsPage = 128
	// maxDelegation bounds a chain of grants, and so the cost of checking one.
	maxDelegation = 8
)
