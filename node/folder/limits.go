package folder

import (
	"time"

	"github.com/copse-p2p/copse/node/space"
)

// Sizes.
const (
	maxFileSize  = 4 << 40
	maxDepth     = 256 // directories above a file
	maxName      = 255 // bytes
	maxLink      = 4096
	maxText      = 4 << 20       // larger files do not merge
	maxIgnore    = 1 << 20       // an ignore file
	maxHeldRules = 4 * maxIgnore // past which one that was removed ends at once

	minChunk     = 128 << 10
	maxChunk     = space.MaxChunk
	inlineChunks = 16      // a version names more chunks than this through list blocks
	listChunks   = 1 << 14 // in one list block
	maxLists     = maxFileSize / minChunk / listChunks

	inlineEdit = 512      // a larger text edit travels as blocks
	rewrite    = 64 << 10 // an edit past this that replaces most of a text starts its history afresh
	maxHistory = 8 << 20  // so does one past this many bytes of edits

	maxReplayed = 4 * maxHistory // bytes of edits, with those of concurrent sides

	maxSides    = 256     // files, or versions of them, under one name
	maxMerged   = 100     // concurrent versions of one file; with more, none merge
	maxTried    = 120     // merges tried among them: enough for 16 that all clash
	maxCompared = 16      // merges or copies' names that a file is compared with, and sides of a conflict that are shown
	maxBlended  = 4       // sides of a text conflict; with more, each is as its author left it
	maxDead     = 1 << 19 // blocks whose age is counted at once

	keptBytes    = 10 << 30 // in the trash, unless the folder has its own Retention
	maxEarlier   = 8        // replaced states of one file, that a stale editor is checked against
	maxSwapHeads = 8        // versions that fit in the name of a staged text
)

// Batches and caches.
const (
	batchFiles = 1000      // read, recorded or fetched under one flush
	batchBytes = 4 << 20   // likewise
	storeBytes = 512 << 10 // of fetched text, stored under one sync
	statRun    = 32        // names of one directory that a core looks at in one go
	fewFiles   = 8         // up to this many are flushed one by one, more with the whole file system

	batchesAtOnce = 4 // of small files that are being fetched

	longBytes    = 256 << 20 // a larger file is read beside the other work
	maxLongReads = 16        // that are under way or wait their turn

	typicalBlock = 32 << 10 // counted for one whose size is not known

	openDirs     = 64
	cachedTexts  = 32
	cachedBytes  = 2 << 20 // of those texts, beyond the newest
	earlierBytes = 8 << 20 // of the texts that sync has replaced

	burstEvents = 4       // that are acted on at once
	maxEvents   = 1 << 14 // changed paths; past this the whole folder is scanned
	maxProblems = 1000    // that Status lists
	maxLog      = 100_000 // newest events that Log lists

	maxRows      = 500  // that Tree gives at once
	maxOpen      = 1024 // directories that it shows the inside of
	maxTransfers = 8    // files that Transfers names
)

// Times.
const (
	// debounce gathers the events of a program that is busy in the folder.
	debounce = 500 * time.Microsecond
	burstGap = 2 * time.Millisecond // without events, that ends a burst
	// grace is how long a file may be missing before it counts as deleted. Editors
	// move a file aside while they save, and a move is seen in two halves.
	grace = 250 * time.Millisecond

	temporaryFor = 5 * time.Second // a new file that is renamed onto another within this is a save of it

	quietUnknown = 100 * time.Millisecond  // since the last write, where open files cannot be told
	quietEmptied = time.Second             // for a file that lost all its bytes
	quietOpen    = 5 * time.Second         // for a file that is still open for writing
	syncPatience = quietOpen + time.Second // Sync waits this long for such files

	oneDeletion = 5 * time.Second // between the parts of a directory that are restored as one

	staleWindow = time.Hour // for which an editor is expected to hold a text that sync replaced

	minRetry = 200 * time.Millisecond
	maxRetry = 30 * time.Second
	reopen   = 2 * time.Second // after the folder has stopped

	pollEvery   = 10 * time.Second // without a watcher
	rescanEvery = time.Hour        // with one

	listingRest = 5 * time.Second  // at most, before Tree reads a changed directory again
	listingLife = 30 * time.Second // for which Tree's names are kept once nobody asks

	keptFor         = 30 * 24 * time.Hour // unless the folder has its own Retention
	firstCollection = 10 * time.Minute    // after a start
	collectEvery    = 6 * time.Hour
)
