package node

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
)

// Over HTTP a request without a live permit gets 401 and "WWW-Authenticate: Copse CHALLENGE". It
// is sent again with "Authorization: Copse CHALLENGE.ANSWER". Both are in unpadded base64url.
const scheme = "Copse "

var headerText = base64.RawURLEncoding

// ListenTLS listens on a TCP address for TLS 1.3, in which each side proves its device key.
// Serve a [Network.Guard] on it. The listener is the caller's to close.
func (n *Node) ListenTLS(address string) (net.Listener, error) {
	certificate, err := n.certificate()
	if err != nil {
		return nil, err
	}
	return tls.Listen("tcp", address, &tls.Config{
		MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{*certificate}, ClientAuth: tls.RequireAnyClientCert,
	})
}

// certificate only carries the device's key. Nobody reads its names or dates.
func (n *Node) certificate() (*tls.Certificate, error) {
	key, blank := n.home.signer.PrivateKey(), new(x509.Certificate)
	der, err := x509.CreateCertificate(rand.Reader, blank, blank, key.Public(), key)
	if err != nil {
		return nil, fmt.Errorf("make the device's certificate: %w", err)
	}
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, nil
}

// deviceOf returns the key that the other side of a connection has proved.
func deviceOf(conn *tls.ConnectionState) (Key, bool) {
	if conn == nil || len(conn.PeerCertificates) == 0 {
		return Key{}, false
	}
	key, ok := conn.PeerCertificates[0].PublicKey.(ed25519.PublicKey)
	if !ok {
		return Key{}, false
	}
	return Key(key), true
}

// Guard returns a handler that runs serve only under a fresh permit for access, held by the device
// that makes the request. This device must be among the application's services, by [Network.Register].
//
// It must be served on [Node.ListenTLS], and called by [Network.HTTPClient]. A request that proves
// nothing gets 403, and with no quorum all get 503 or fail at the caller.
func (net *Network) Guard(access Access, serve func(http.ResponseWriter, *http.Request, *Permit)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch permit, challenge, err := net.admit(r, access); {
		case errors.Is(err, ErrRefused):
			http.Error(w, err.Error(), http.StatusForbidden)
		case err != nil:
			// The cause may name addresses and paths, and the caller is still a stranger.
			net.node.log.Debug("cannot check a permit", "err", err)
			http.Error(w, "the service cannot reach its committee; try again", http.StatusServiceUnavailable)
		case permit == nil:
			w.Header().Set("WWW-Authenticate", scheme+headerText.EncodeToString(challenge))
			http.Error(w, "a permit is needed", http.StatusUnauthorized)
		default:
			serve(w, r, permit)
		}
	})
}

// admit returns a request's permit, or a challenge if it brings none that is live.
func (net *Network) admit(r *http.Request, access Access) (_ *Permit, challenge []byte, err error) {
	holder, ok := deviceOf(r.TLS)
	if !ok {
		return nil, nil, fmt.Errorf("%w: the connection proves no device's key", ErrRefused)
	}
	proof, ok := strings.CutPrefix(r.Header.Get("Authorization"), scheme)
	if !ok {
		challenge, err = net.Challenge(r.Context(), holder, access)
		return nil, challenge, err
	}
	// What does not decode is refused below like any other wrong bytes.
	challengeText, answerText, _ := strings.Cut(proof, ".")
	challenge, _ = headerText.DecodeString(challengeText)
	answer, _ := headerText.DecodeString(answerText)
	// This comes first, so that someone who has seen the answer cannot use it up either.
	if issued, ok := net.challenges.find(challenge); ok && (issued.holder != holder || issued.access != access) {
		return nil, nil, fmt.Errorf("%w: the challenge is for another device or access", ErrRefused)
	}
	permit, err := net.Permit(r.Context(), challenge, answer)
	if errors.Is(err, ErrLapsed) {
		challenge, err = net.Challenge(r.Context(), holder, access)
		return nil, challenge, err
	}
	return permit, nil, err
}

// HTTPClient returns a client that talks only to the device service, at https URLs, and answers its
// [Network.Guard] with permits for access. If the committee refuses one, the error is [ErrRefused].
//
// Each guarded request is sent twice, so one with a body needs [http.Request.GetBody]. If its
// permit lapses on the way it is sent again, and after three such the error is [ErrLapsed].
func (net *Network) HTTPClient(service Key, access Access) *http.Client {
	return &http.Client{Transport: &permitTransport{net, service, access, &http.Transport{
		IdleConnTimeout: idleConnection,
		TLSClientConfig: &tls.Config{
			MinVersion:           tls.VersionTLS13,
			GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return net.node.certificate() },
			InsecureSkipVerify:   true, // The key is the name, and is checked here.
			VerifyConnection: func(conn tls.ConnectionState) error {
				if device, ok := deviceOf(&conn); !ok || device != service {
					return fmt.Errorf("the server is not the device %v; check the address", service)
				}
				return nil
			},
		},
	}}}
}

type permitTransport struct {
	network *Network
	service Key
	access  Access
	*http.Transport
}

func (t *permitTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.URL.Scheme != "https" {
		if r.Body != nil {
			r.Body.Close()
		}
		return nil, errors.New("a service's URL starts with https://")
	}
	for answers := 0; ; answers++ {
		response, err := t.Transport.RoundTrip(r)
		if err != nil {
			return nil, err
		}
		text, ok := strings.CutPrefix(response.Header.Get("WWW-Authenticate"), scheme)
		if !ok || response.StatusCode != http.StatusUnauthorized {
			return response, nil
		}
		// Reading it to its end keeps the connection.
		_, _ = io.CopyN(io.Discard, response.Body, maxDemand)
		response.Body.Close()
		if answers == maxAnswers {
			return nil, fmt.Errorf("%d permits in a row reached the service too late: %w", answers, ErrLapsed)
		}
		if r, err = t.answer(r, text); err != nil {
			return nil, err
		}
	}
}

// answer returns the request anew, with the answer to a challenge.
func (t *permitTransport) answer(r *http.Request, text string) (*http.Request, error) {
	hasBody := r.Body != nil && r.Body != http.NoBody
	if hasBody && r.GetBody == nil {
		return nil, errors.New("the request must be sent again with its permit; set its GetBody")
	}
	challenge, _ := headerText.DecodeString(text) // Authorise refuses what is left of a bad one.
	answer, err := t.network.Authorise(r.Context(), t.service, t.access, challenge)
	if err != nil {
		return nil, err
	}
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", scheme+text+"."+headerText.EncodeToString(answer))
	if hasBody {
		r.Body, err = r.GetBody()
	}
	return r, err
}
