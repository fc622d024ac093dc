package node

import (
	"errors"

	"github.com/copse-p2p/copse/node/client"
	"github.com/copse-p2p/copse/node/folder"
	"github.com/copse-p2p/copse/node/replica"
	"github.com/copse-p2p/copse/node/space"
)

// What the authority said, or did not. Tell errors apart with [errors.Is].
var (
	// ErrRefused is the authority's refusal of a request.
	ErrRefused = client.ErrRefused
	// ErrRevoked means that this device has no role in the space.
	ErrRevoked = client.ErrRevoked
	// ErrNoQuorum means that the committee gave no certified answer in time. A request
	// that changes something may still take effect.
	ErrNoQuorum = client.ErrNoQuorum
	// ErrUnavailable means that no reachable member has the data, or that too
	// few have taken a copy.
	ErrUnavailable = space.ErrUnavailable
)

// Why a network is not trusted.
var (
	// ErrForked means that the committee certifies a history that lacks what it had certified before.
	ErrForked = client.ErrForked
	// ErrFloorLost means that the home's record of a network is missing or damaged; see [Config].
	ErrFloorLost = client.ErrFloorLost
	// ErrRivalRecovery means that a network's recovery key has declared two successors.
	ErrRivalRecovery = client.ErrRivalRecovery
	// ErrOtherNetwork refuses a ticket for a space that this device holds in another network.
	ErrOtherNetwork = space.ErrOtherNetwork
)

// Why a space cannot be read or edited.
var (
	// ErrReadOnly refuses a reader's edit.
	ErrReadOnly = space.ErrReadOnly
	// ErrTooLarge refuses an edit of more than [MaxEdit] bytes.
	ErrTooLarge = space.ErrTooLarge
	// ErrEditInView means that a callback that was only to read made ops, which were dropped.
	ErrEditInView = space.ErrEditInView
	// ErrRebuilding means that stored changes were lost, and are being fetched again.
	ErrRebuilding = space.ErrRebuilding
	// ErrRestored means that the home was restored from a backup; see [Node.Accept].
	ErrRestored = client.ErrRestored
	// ErrUpgrade means that some changes wait for a later release, which will apply them.
	ErrUpgrade = space.ErrUpgrade
)

// Why a call on a folder fails.
var (
	// ErrNotShared means that a path lies in none of the node's folders.
	ErrNotShared = errors.New("not in a shared folder")
	// ErrPaused means that a folder's files are left alone until [Folder.Resume].
	ErrPaused = errors.New("the folder is paused; go on with `copse resume`")
	// ErrIncomplete means that the content of some file is not to be had from any reachable member.
	ErrIncomplete = folder.ErrIncomplete
	// ErrNoConflict means that a conflict is settled, or has a new id because its choices have changed.
	ErrNoConflict = folder.ErrNoConflict
	// ErrNoHistory means that a folder has never had such a path or version.
	ErrNoHistory = folder.ErrNoHistory
)

// Why a permit does not let an effect run.
var (
	// ErrLapsed means that a permit has expired, or that a revocation has ended it.
	ErrLapsed = errors.New("the permit no longer holds; ask for another")
	// ErrUsed means that a challenge has had its answer, or a permit its one effect.
	ErrUsed = client.ErrUsed
	// ErrMayHaveApplied means that an effect was begun, and is not known to have ended.
	ErrMayHaveApplied = client.ErrMayHaveApplied
)

// What a node lacks, or will not do.
var (
	// ErrQuarantined means that a signer has lost its journal, and must not be started again.
	ErrQuarantined = replica.ErrQuarantined
	// ErrLocked means that another process holds the home.
	ErrLocked = errors.New("another copse is using it")
	// ErrInUse means that another process runs the home's replica.
	ErrInUse = replica.ErrInUse
	// ErrNoSpace means that the home has no space with that label.
	ErrNoSpace = errors.New("no such space")
	// ErrWrongTicket refuses, unspent, a folder's ticket for a space or a space's for a folder.
	ErrWrongTicket = errors.New("wrong ticket")
	// ErrClosed means that the node, the space or the subscription has been closed.
	ErrClosed = client.ErrClosed
)
