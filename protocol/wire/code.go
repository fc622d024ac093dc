package wire

import "fmt"

// A Code says why a request was not permitted. The numbers are part of the format.
type Code uint16

// Codes of certified results.
const (
	CodeNone            Code = 0
	CodeDenied          Code = 1
	CodeNotMember       Code = 2
	CodeStale           Code = 3
	CodeFloorAhead      Code = 4
	CodeSlotAhead       Code = 5
	CodeSlotSpent       Code = 6
	CodeHeadMoved       Code = 7
	CodeNotFound        Code = 8
	CodeExists          Code = 9
	CodeLastAdmin       Code = 10
	CodeCapacity        Code = 11
	CodeChanged         Code = 12
	CodeRecipient       Code = 13
	CodeTicketUnknown   Code = 14
	CodeTicketUsed      Code = 15
	CodeTicketExpired   Code = 16
	CodeTicketCancelled Code = 17
	CodeGrantInactive   Code = 18
	CodeGrantTerms      Code = 19
	CodeHandover        Code = 20 // an ingress says this too
	CodeKeyNotFresh     Code = 21
	CodeNotNominated    Code = 22
)

// Codes with which an ingress turns a call away. Only a faulty leader orders such a request.
const (
	CodeStranger    Code = 64
	CodeScope       Code = 65
	CodeMalformed   Code = 66
	CodeBusy        Code = 67
	CodeUnavailable Code = 68
	CodeReplicaKey  Code = 69
)

var causes = map[Code]string{
	CodeNone:            "permitted",
	CodeDenied:          "this device's role or grants do not allow it; ask an admin",
	CodeNotMember:       "this device is not a member, or has been revoked; ask an admin for a ticket",
	CodeStale:           "its challenge was not live when it was evaluated",
	CodeFloorAhead:      "it builds on more history than the committee has",
	CodeSlotAhead:       "it is ahead of this device's request stream",
	CodeSlotSpent:       "this device's request stream has moved past it",
	CodeHeadMoved:       "it does not continue the certified head of this device's feed",
	CodeNotFound:        "there is no such member, grant, application or action",
	CodeExists:          "that exists already",
	CodeLastAdmin:       "it would leave no admin; make another device an admin first",
	CodeCapacity:        "it is over a limit",
	CodeChanged:         "the records changed while they were being read; start again",
	CodeRecipient:       "the challenge is from a device that may not serve this resource",
	CodeTicketUnknown:   "the network knows no such ticket; ask for a new one",
	CodeTicketUsed:      "the ticket has been used, and works only once; ask for a new one",
	CodeTicketExpired:   "the ticket has expired; ask for a new one",
	CodeTicketCancelled: "the ticket was cancelled, or its issuer is no longer an admin; ask for a new one",
	CodeGrantInactive:   "the grant is revoked, expired or not yet valid",
	CodeGrantTerms:      "a delegated grant cannot be wider than its parent, and an admin's has no dates",
	CodeHandover:        "the committee is being replaced; three of the new replicas must be running",
	CodeKeyNotFresh:     "a key is or was a replica's or a device's; make four new replicas with `copse replica init`",
	CodeNotNominated:    "those replicas are not the ones nominated for the next epoch",
	CodeStranger:        "the network does not know this device; ask an admin for a ticket",
	CodeScope:           "this address serves another network or epoch",
	CodeMalformed:       "the request is malformed or badly signed",
	CodeBusy:            "the replica has too many requests waiting",
	CodeUnavailable:     "the replica is halted, catching up, without a clock or without a quorum",
	CodeReplicaKey:      "a replica's key cannot act as a device",
}

// String gives the cause, and the way out where there is one.
func (c Code) String() string {
	if cause, ok := causes[c]; ok {
		return cause
	}
	return fmt.Sprintf("cause %d, which a newer version of this program can explain", uint16(c))
}
