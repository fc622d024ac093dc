package main

// Consensus under load: no writer is starved, and all four replicas agree on what each was told.
var loadCase = script{
	replicas: func(x *instance) {
		s := serve(x)
		s.meet("load")
		s.meet("audit")
		s.finish()
	},
	clients: func(x *instance) {
		c := gatherCrowd(x)
		c.progress()
		c.finish(x.cardsBut(replicas))
	},
}
