package main

func Example() {
	main()
	// Output:
	// Ben typed "twelve " at 6.
	//
	// Merged, on Ben's device:
	// - Inbox
	//   - Mend the gate (moved to 2 places at once)
	// - Spring
	// - Autumn
	//   - Plant twelve **oaks**
	//
	// Settled, on Ana's:
	// - Inbox
	// - Spring
	//   - Mend the gate
	// - Autumn
	//   - Plant twelve **oaks**
}
