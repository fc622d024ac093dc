package wire

// The encoding profile. A record past any of these is neither written nor read.
const (
	MaxRecordBytes = 262144
	MaxDepth       = 16
	MaxArrayItems  = 4096
	MaxTextBytes   = 1024
)

// A committee has exactly Voters members, and Quorum of them certify. Nothing configures either.
const (
	Voters = 4
	Quorum = 3
)

const (
	// MaxAddresses bounds the addresses on one card.
	MaxAddresses = 32
	// MaxAddressBytes bounds one address; a DNS name with a relay circuit fits.
	MaxAddressBytes = 512
	// MaxIngresses bounds the cards in a token.
	MaxIngresses = 16
	// MaxBatch bounds the requests in one command.
	MaxBatch = 512
	// MaxCommandBytes bounds their bytes. It leaves room for the node and any proof of its QC, so that
	// whatever a replica votes for, it can also hand to one that is repairing.
	MaxCommandBytes = MaxRecordBytes - 8192
)

// What one request may hold.
const (
	MaxRequestBytes   = 32768
	MaxNameBytes      = 128 // a device's, an application's or an action's
	MaxPublishHeaders = 64
	MaxRevokeDevices  = 256
	MaxImportFeeds    = 128
	MaxActions        = 64 // of an application, as MaxDeployments is
	MaxDeployments    = 256
)

// What one page of AuthorityContext may hold. The bytes are those of its whole OperationResult.
const (
	MaxContextRecords = 64
	MaxContextBytes   = 32768
)
