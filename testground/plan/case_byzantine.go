package main

import (
	"context"
	"slices"
	"sync"

	"github.com/copse-p2p/copse/node/replica"
	"github.com/copse-p2p/copse/protocol/wire"
)

// traitor is the instance that lies.
const traitor = 1

// One replica lies to the others and to clients. The load goes on, and each honest replica can prove who lied.
var byzantineCase = script{
	replicas: func(x *instance) {
		if x.seq == traitor {
			betray(enlist(x))
			return
		}
		s := serve(x)
		s.meet("load")
		s.meet("lies begin")
		s.await("it can prove two NewViews, two proposals and two votes", func(replica.Status) bool {
			var steps []wire.Step
			for _, statement := range s.accusations() {
				steps = append(steps, min(statement.Step, wire.StepVote))
			}
			slices.Sort(steps)
			return slices.Equal(slices.Compact(steps), []wire.Step{wire.StepNewView, wire.StepProposal, wire.StepVote})
		})
		s.meet("proved")
		s.meet("audit")
		s.finish(x.cards(replicas)[traitor-1].Key)

		s.figure("equivocations proved", float64(len(s.accusations())))
		keep(x, "evidence.json", s.status().Evidence)
	},
	clients: func(x *instance) {
		c := gatherCrowd(x)
		c.progress()
		c.meet("lies begin")
		// A client that asks the traitor alone is sure to be lied to.
		c.requireUndeceived(x.cards(replicas)[traitor-1].Key)
		c.meet("proved")
		c.progress()
		c.finish(x.cardsBut(replicas, traitor))
	},
}

func betray(s *signer) {
	l := &liar{key: s.key(), committee: s.token.Descriptor.Committee()}
	s.startTapped(l)
	s.wait("serving")
	s.meet("load")
	s.meet("lies begin")
	l.lying.Store(true)
	tell(s.instance, "lying", true)
	for lie, name := range lieNames {
		s.until("it has told "+name, func() bool { return l.told[lie].Load() > 0 })
	}
	tell(s.instance, "all told", true)
	s.meet("proved")
	s.meet("audit")
	for lie, name := range lieNames {
		s.figure(name, float64(l.told[lie].Load()))
	}
	s.wait("done")
}

// requireUndeceived reads through the traitor until that has told every kind of lie, and must believe no answer.
func (c *crowd) requireUndeceived(traitor wire.Key) {
	dupe := c.open(c.stewardKey, c.steward.Token(), &traitor)
	hear[bool](c.instance, "lying")
	ctx, stop := context.WithCancel(c.ctx)
	var asking sync.WaitGroup
	asking.Go(func() {
		for ctx.Err() == nil {
			_, err := dupe.Heads(ctx, c.space)
			c.require(err != nil, "a client has believed a false reply")
		}
	})
	hear[bool](c.instance, "all told")
	stop()
	asking.Wait()
}
