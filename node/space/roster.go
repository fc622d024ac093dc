package space

import (
	"encoding/binary"
	"maps"
	"slices"
	"time"

	"github.com/copse-p2p/copse/internal/bell"
	"github.com/copse-p2p/copse/protocol/wire"
)

// roster is the certified list of members, and what is known of each.
type roster struct {
	contacts map[wire.Key]*contact
	// generation is the policy generation that the list is at least as new as.
	generation uint64
	epoch      wire.Epoch
	// digest lets two devices notice that their lists differ.
	digest Digest
	// neighbours are the members that follow this device in the order of keys.
	neighbours []wire.Key
}

// contact is a present or former member.
type contact struct {
	contactRecord
	unsaved  bool
	dialling bool
	rerouted bool // there is a way to it that no dial has tried
	retry    retry
	// heardUntil is when a link on which it had given its addresses was last known to stand.
	heardUntil time.Time
}

type contactRecord struct {
	Device    wire.Key       `cbor:"1,keyasint"`
	Name      string         `cbor:"2,keyasint"`
	Role      wire.Role      `cbor:"3,keyasint"`
	Addresses []wire.Address `cbor:"4,keyasint"`
	LastSeen  int64          `cbor:"5,keyasint"` // Unix seconds
	Holding   vector         `cbor:"6,keyasint"` // by its own word
}

func (r *roster) role(device wire.Key) wire.Role {
	if c := r.contacts[device]; c != nil {
		return c.Role
	}
	return wire.NoRole
}

func (r *roster) name(device wire.Key) string {
	if c := r.contacts[device]; c != nil && c.Name != "" {
		return c.Name
	}
	return device.String()[:8]
}

// survey derives the digest and the neighbours from the contacts.
func (r *roster) survey(self wire.Key) {
	list := binary.AppendUvarint(nil, uint64(r.epoch))
	var others []wire.Key
	for _, device := range slices.SortedFunc(maps.Keys(r.contacts), wire.Key.Compare) {
		role := r.role(device)
		list = append(append(list, device[:]...), byte(role))
		if role > wire.NoRole && device != self {
			others = append(others, device)
		}
	}
	at, _ := slices.BinarySearchFunc(others, self, wire.Key.Compare)
	r.digest, r.neighbours = Sum(list), slices.Concat(others[at:], others[:at])[:min(neighbours, len(others))]
}

// install takes in a certified list of members. The caller holds mu.
func (s *Space) install(members []wire.Member, generation uint64) {
	for _, m := range members {
		c := s.contact(m.Device)
		if c.Name != m.Name || c.Role != m.Role {
			c.Name, c.Role, c.unsaved = m.Name, m.Role, true
			s.notify()
		}
	}
	if generation > s.roster.generation {
		s.roster.generation, s.contact(s.self).unsaved = generation, true
	}
	s.roster.survey(s.self)
	s.evict()
	s.redial.Ring()
	s.stranded.Ring() // The committee may be a new one.
}

// revoked records that this device is no member any more. The caller holds mu.
func (s *Space) revoked() {
	if c := s.roster.contacts[s.self]; c == nil || c.Role != wire.NoRole {
		c = s.contact(s.self)
		c.Role = wire.NoRole
		s.touch(c)
		s.evict()
	}
}

func (s *Space) contact(device wire.Key) *contact {
	c := s.roster.contacts[device]
	if c == nil {
		c = &contact{contactRecord: contactRecord{Device: device}}
		s.roster.contacts[device] = c
	}
	return c
}

// fellow reports whether the roster has both a device and this one as members,
// and this one has not blocked it. The caller holds mu.
func (s *Space) fellow(device wire.Key) bool {
	return device != s.self && s.roster.role(device) > wire.NoRole && s.roster.role(s.self) > wire.NoRole && !s.exchange.isBlocked(device)
}

// rosterCurrent reports whether the roster is as new as every revocation that
// this device has heard of, and has it read again if not. The caller holds mu.
func (s *Space) rosterCurrent() bool {
	if s.roster.generation >= s.client.Generation() {
		return true
	}
	if s.authority.online {
		s.consult.Ring()
	}
	return false
}

// hearAddresses takes an ingress's word, which may be older than that of a member
// who has spoken for itself since the ingress was asked. The caller holds mu.
func (s *Space) hearAddresses(cards []wire.Card, asked time.Time) (news bool) {
	s.findRelays()
	return s.learnAddresses(slices.DeleteFunc(cards, func(card wire.Card) bool {
		l, c := s.links[card.Key], s.roster.contacts[card.Key]
		return l != nil && l.heard || c != nil && c.heardUntil.After(asked)
	})...)
}

// learnAddresses remembers where members listen, and reports whether that was
// news. The caller holds mu.
func (s *Space) learnAddresses(cards ...wire.Card) (news bool) {
	for _, card := range cards {
		if !s.fellow(card.Key) {
			continue
		}
		c, addresses := s.roster.contacts[card.Key], wire.NewCard(card.Key, card.Multiaddrs()).Addresses
		slices.SortFunc(addresses, slices.Compare)
		if len(addresses) > 0 && !slices.EqualFunc(c.Addresses, addresses, slices.Equal) {
			c.Addresses, c.retry, c.rerouted = addresses, retry{}, true
			s.touch(c)
			s.redial.Ring()
			news = true
		}
	}
	return news
}

// touch has a contact saved soon. The caller holds mu.
func (s *Space) touch(c *contact) {
	c.unsaved = true
	s.unsaved.Ring()
}

func (s *Space) rememberLoop() {
	for bell.Wait(s.ctx, s.unsaved) && bell.Wait(s.ctx, time.After(rememberAfter)) {
		if err := s.remember(); err != nil {
			s.log.Warn("cannot save what is known of the members", "err", err)
		}
	}
}

// remember saves the contacts that have changed.
func (s *Space) remember() error {
	s.saving.Lock()
	defer s.saving.Unlock()

	s.mu.Lock()
	var saved []*contact
	var entries []entry
	for device, c := range s.roster.contacts {
		if c.unsaved {
			c.unsaved = false
			saved, entries = append(saved, c), append(entries, s.disk.record(contacts, device[:], c.contactRecord))
		}
	}
	record := summaryRecord{format, s.roster.generation}
	s.mu.Unlock()
	if saved == nil {
		return nil
	}

	err := s.disk.write(append(entries, s.disk.record(summary, []byte(summary), record))...)
	if err != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		for _, c := range saved {
			c.unsaved = true
		}
	}
	return err
}
