package text

// An exact alignment takes time in the square of how much two lists differ. So it is given
// at most exactTokens, and at most quickTokens once those squares add up to exactBudget.
// Longer lists are cut first: the result may then be coarser, and is still right.
const (
	exactTokens = 4000
	quickTokens = 128
	exactBudget = 4 * exactTokens * exactTokens
)

// What one comparison shows at most, so that a reader's window stays quick.
const (
	maxComparedRows  = 2000
	maxComparedBytes = 512 << 10
	maxWordRunes     = 16 << 10 // a changed passage past this is marked whole, not by words
	contextLines     = 3
)
