package space

import (
	"bytes"
	"errors"
	"slices"
	"time"

	"github.com/copse-p2p/copse/protocol/wire"
)

// message is a frame on a link, in CBOR. It says only what has changed since
// the last one, and a field that the reader does not know is skipped.
type message struct {
	// Welcome ends the handshake.
	Welcome bool `cbor:"1,keyasint,omitempty"`
	// Challenge asks for a read permit, and Answer brings it.
	Challenge []byte  `cbor:"2,keyasint,omitempty"`
	Answer    *answer `cbor:"3,keyasint,omitempty"`

	Feeds []feedNews `cbor:"4,keyasint,omitempty"`
	// Roster is the digest of the sender's list of members. It is sent once
	// the first news of every feed has been.
	Roster    *Digest        `cbor:"5,keyasint,omitempty"`
	Addresses []wire.Address `cbor:"6,keyasint,omitempty"`
}

type answer struct {
	To     Digest `cbor:"1,keyasint"`           // of the challenge
	Permit []byte `cbor:"2,keyasint,omitempty"` // empty if the committee gave none
}

// feedNews says how much of one feed the sender has.
type feedNews struct {
	Author wire.Key `cbor:"1,keyasint"`
	marks
	// Certificate and Header are those of the head. They are left out if the
	// reader has been sent them, or has said that it is as far on.
	Certificate []byte `cbor:"5,keyasint,omitempty"`
	Header      []byte `cbor:"6,keyasint,omitempty"`
	// Body is that of the head, if it is small and the reader has a live permit.
	Body []byte `cbor:"7,keyasint,omitempty"`
}

type marks struct {
	Headers uint64 `cbor:"2,keyasint,omitempty"`
	Bodies  uint64 `cbor:"3,keyasint,omitempty"`
	Holding uint64 `cbor:"4,keyasint,omitempty"`
}

// told is what a peer has been sent.
type told struct {
	feeds     map[wire.Key]marks
	roster    Digest
	addresses []wire.Address
}

// offer is what a peer says it can supply of one feed. Only head is verified.
type offer struct {
	head                      wire.Head
	certificate, header, body []byte
	// earlier marks a certificate of a committee that has since handed over.
	earlier         bool
	headers, stored uint64
}

// news returns what the peer has yet to be told, and counts it as told. Nothing
// is told while a revocation is known and its subject is not. The caller holds mu.
func (l *link) news() (m message, ok bool) {
	s := l.space
	if !s.rosterCurrent() || !s.fellow(l.device) {
		return m, false
	}
	size := 0
	for author, f := range s.feeds {
		last := l.told.feeds[author]
		n := feedNews{Author: author, marks: marks{f.head.Seq, f.stored, s.holding[author]}}
		if f == s.own && l.takesEarly(last) {
			m.Feeds, l.told.feeds[author] = append(m.Feeds, s.early), s.early.marks
			continue
		}
		if n.marks == last || n.Headers < last.Headers {
			continue
		}
		if n.Headers != last.Headers && n.Headers > l.offers[author].headers {
			n.Certificate, n.Header = f.certificate, f.header
			if f == s.own {
				n.Body = l.latestBody()
			}
		}
		m.Feeds, l.told.feeds[author] = append(m.Feeds, n), n.marks
		if size += len(n.Certificate) + len(n.Header) + len(n.Body) + 3*len(author); size > maxMessage/2 {
			return m, true
		}
	}
	if digest := s.roster.digest; digest != l.told.roster {
		m.Roster, l.told.roster = &digest, digest
	}
	if own := s.exchange.addresses(); !slices.EqualFunc(own, l.told.addresses, slices.Equal) {
		m.Addresses, l.told.addresses = own, own
	}
	return m, m.Feeds != nil || m.Roster != nil || m.Addresses != nil
}

// takesEarly reports whether the peer can be sent this device's newest change
// before its certificate is saved here: it must need nothing else. The caller holds mu.
func (l *link) takesEarly(last marks) bool {
	s := l.space
	base, o := s.own.head.Seq, l.offers[s.self]
	return s.early.Headers == base+1 && last.Headers == base && o.headers == base && o.stored == base && l.gate.open()
}

// latestBody returns the body of this device's head, if it may go with the news
// and so save the peer a round trip. The caller holds mu.
func (l *link) latestBody() []byte {
	s := l.space
	if s.latest.Digest != s.own.bodies[s.own.head.Seq-1] || !l.gate.open() {
		return nil
	}
	return s.latest.Data
}

var errTooManyFeeds = errors.New("the peer tells of more feeds than a space can have")

// hear takes in a message on a live link.
func (l *link) hear(m message) error {
	if m.Challenge != nil {
		replace(l.challenges, m.Challenge)
	}
	if m.Answer != nil {
		replace(l.gate.answers, *m.Answer)
	}
	if m.Feeds == nil && m.Roster == nil && m.Addresses == nil {
		return nil
	}
	offers := make([]offer, len(m.Feeds))
	for i, n := range m.Feeds {
		o, err := l.verify(n)
		if err == nil && o.head.Author == l.space.self && !o.earlier {
			// A crash can leave a draft here whose change the peer already has.
			err = l.space.adopt(o.head, o.certificate)
		}
		if err != nil {
			return err
		}
		offers[i] = o
	}

	s := l.space
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, n := range m.Feeds {
		if len(l.offers) >= maxFeeds || len(l.contact.Holding) >= maxFeeds {
			return errTooManyFeeds
		}
		l.note(n, offers[i])
	}
	if m.Roster != nil {
		l.heard, l.contact.heardUntil = true, time.Now()
		s.notify()
		if *m.Roster != s.roster.digest {
			s.consult.Ring()
		}
	}
	s.learnAddresses(wire.Card{Key: l.device, Addresses: m.Addresses})
	s.schedulePulls()
	s.signal()
	return nil
}

var errFalseNews = errors.New("the peer offered changes that its certificate does not cover")

// verify returns the head that news proves and its certificate, if it is one
// that this device lacks.
func (l *link) verify(n feedNews) (offer, error) {
	s := l.space
	s.mu.Lock()
	var have uint64
	var proven offer
	if f := s.feeds[n.Author]; f != nil {
		have, proven = f.head.Seq, f.proven
	}
	s.mu.Unlock()
	switch {
	case len(n.Header) > maxInline || len(n.Body) > maxInline:
		return offer{}, errFalseNews
	case have >= n.Headers || len(n.Certificate) == 0:
		return offer{}, nil
	case bytes.Equal(n.Certificate, proven.certificate):
		return proven, nil
	}
	// This also raises the client's generation, before any of the change is
	// held. So a change is never released under a permit older than itself.
	heads, err := s.client.VerifyHeads(n.Certificate)
	earlier := errors.Is(err, wire.ErrScope)
	if earlier {
		heads, err = s.client.VerifyEarlierHeads(l.ctx, n.Certificate)
	}
	if errors.Is(err, wire.ErrScope) {
		// The peer may be an epoch ahead, which its roster's digest will show.
		s.log.Debug("a peer's certificate is of another epoch", "peer", l.device)
		return offer{}, nil
	} else if err != nil {
		return offer{}, err
	}
	i := slices.IndexFunc(heads.Feeds, func(head wire.Head) bool { return head.Author == n.Author })
	if heads.Space != s.id || i < 0 {
		return offer{}, errFalseNews
	}
	return offer{head: heads.Feeds[i], certificate: n.Certificate, earlier: earlier}, nil
}

// note records a peer's news of one feed, and what it proves. The caller holds mu.
func (l *link) note(n feedNews, proven offer) {
	s, o := l.space, l.offers[n.Author]
	if proven.head.Seq > 0 {
		o = proven
		o.header, o.body = n.Header, n.Body
		if !proven.earlier {
			s.certify(proven.head)
			s.feeds[n.Author].proven = proven
		}
	}
	o.headers, o.stored = n.Headers, n.Bodies
	if f := s.feeds[n.Author]; f != nil && o.stored > l.offers[n.Author].stored {
		f.retry.due = time.Time{}
	}
	l.offers[n.Author] = o

	// A peer that has just started says zero until its folder has looked.
	if c := l.contact; n.Holding != c.Holding[n.Author] && (n.Holding > 0 || n.Bodies < c.Holding[n.Author]) {
		if c.Holding == nil {
			c.Holding = vector{}
		}
		c.Holding[n.Author] = n.Holding
		s.touch(c)
		s.notify()
	}
}

// replace puts v in a channel of one place, of which the caller is the only sender.
func replace[T any](c chan T, v T) {
	select {
	case <-c:
	default:
	}
	c <- v
}
