package main

import "github.com/copse-p2p/copse/node/replica"

// The committee is replaced while the writers go on, and none of them is told.
var handoverCase = script{
	replicas: func(x *instance) {
		s := serve(x)
		s.meet("load")
		s.meet("replace")
		s.awaitState(replica.Retired)
		s.meet("old ones stop")
		s.check(s.Close())
		s.wait("gone")
		s.meet("audit")
		s.finish()
	},
	successors: func(x *instance) {
		s := serve(x)
		s.awaitState(replica.Candidate)
		s.meet("load")
		s.meet("replace")
		s.await("it votes in the next epoch", func(status replica.Status) bool { return status.State == replica.Voting && status.Epoch == 1 })
		s.meet("old ones stop")
		s.wait("gone")
		s.meet("audit")
		s.finish()
	},
	clients: func(x *instance) {
		c := gatherCrowd(x)
		next := x.cards(successors)
		c.progress()
		c.meet("replace")
		if c.seq == 1 {
			c.do("replacing the committee")
			c.timed("replace the committee", func() {
				c.insist("replace the committee", func() error { return c.steward.ReplaceCommittee(c.ctx, next) })
			})
		}
		for _, w := range c.writers {
			c.until("every writer has followed the handover", func() bool { return w.Status().Epoch == 1 })
		}
		c.heads(c.steward) // It has been idle, and only the old committee can tell it of the new.
		c.progress()
		c.meet("old ones stop")
		c.wait("gone")
		c.progress()
		c.finish(next[:])
	},
}
