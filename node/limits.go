package node

import "time"

const (
	// A home's port lies below the range that Linux, macOS and Windows give to
	// outgoing connections, which could take it while the node is stopped.
	firstPort, lastPort = 20000, 32768
	portAttempts        = 8

	// minPrefix is how many hex digits of an id must be given to name it.
	minPrefix = 4
	// maxChallenges bounds those that can still be answered, in one network. The oldest gives way.
	maxChallenges = 4096
	// maxAnswers is how many challenges are answered for one request to a service.
	maxAnswers = 3
	// maxDemand is how much is read of the response that brings a challenge, and
	// idleConnection how long an unused connection to a service is kept.
	maxDemand      = 4 << 10
	idleConnection = 90 * time.Second

	// tendEvery is how often the node looks for a request to settle, and
	// tendAgain how long it leaves a network alone that gave no answer.
	tendEvery = 500 * time.Millisecond
	tendAgain = 5 * time.Second

	// keepAddressesEvery is how long a committee's new address may stay unsaved.
	keepAddressesEvery = 3 * time.Second

	// surveyPatience is how long a replica has to say how it is doing.
	surveyPatience = 3 * time.Second

	// What a metrics listener allows its callers, whom it does not know.
	maxScrapers     = 32
	maxScrapes      = 4
	maxScrapeHeader = 8 << 10
	scrapeTimeout   = 10 * time.Second

	// maxFolders bounds a home. Each folder has a watcher, and each network a client.
	maxFolders = 256
	// maxSpaces bounds the applications' spaces likewise. With the folders they fit in
	// one gossipsub message's list of topics.
	maxSpaces = 512
)
