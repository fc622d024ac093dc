package node_test

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/copse-p2p/copse/node"
	"github.com/copse-p2p/copse/node/nodetest"
)

var look, burn = node.Access{Application: "vault", Action: "look"}, node.Access{Application: "vault", Action: "burn"}

// grantLook makes a service, and a device that may look.
func grantLook(t testing.TB) (service, holder *nodetest.Device) {
	ctx := patient(t)
	service, holder = nodetest.NewDevice(t, "service"), nodetest.NewDevice(t, "holder")
	network := must(service.FoundNetwork(ctx))
	is(t, network.Register(ctx, "vault", []string{"look", "burn"}, []node.Key{service.ID()}), nil)
	is(t, network.Grant(ctx, holder.ID(), look, node.GrantOptions{}), nil)
	must(holder.Accept(ctx, network.Token()))
	return service, holder
}

func networkOf(d *nodetest.Device) *node.Network { return must(d.Network("")) }

func TestAGuardServesOnlyTheHolderOfAFreshPermit(t *testing.T) {
	t.Parallel()
	service, holder := grantLook(t)
	ctx, network := patient(t), networkOf(service)
	var served sync.Map // of proofs
	echo := func(w http.ResponseWriter, r *http.Request, p *node.Permit) {
		if _, again := served.Swap(r.Header.Get("Authorization"), true); again || p.Holder != holder.ID() || p.Access != look {
			t.Errorf("served under %+v", p)
		}
		_, _ = io.Copy(w, r.Body)
	}
	mux := http.NewServeMux()
	mux.Handle("/look", network.Guard(look, echo))
	mux.Handle("/burn", network.Guard(burn, echo))
	// This route keeps a good proof unspent, as a replica that has seen it could.
	proofs := make(chan string, 1)
	mux.HandleFunc("/keep", func(w http.ResponseWriter, r *http.Request) {
		if proof := r.Header.Get("Authorization"); proof != "" {
			proofs <- proof
		} else {
			network.Guard(look, echo).ServeHTTP(w, r)
		}
	})
	listener := must(service.ListenTLS("127.0.0.1:0"))
	server := &http.Server{Handler: mux}
	go func() { _ = server.Serve(listener) }()
	defer server.Close()

	url, client := "https://"+listener.Addr().String(), networkOf(holder).HTTPClient(service.ID(), look)
	post := func(client *http.Client, url, proof string) (status int, body string, err error) {
		r := must(http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader("hello")))
		if proof != "" {
			r.Header.Set("Authorization", proof)
		}
		var response *http.Response
		err = insist(ctx, func() (err error) {
			r.Body = must(r.GetBody())
			response, err = client.Do(r) //nolint:bodyclose // It is closed below.
			return err
		})
		if err != nil {
			return 0, "", err
		}
		defer response.Body.Close()
		return response.StatusCode, string(must(io.ReadAll(response.Body))), nil
	}
	forbidden := func(cause string, client *http.Client, url, proof string) {
		t.Helper()
		if status, body, err := post(client, url, proof); status != http.StatusForbidden || !strings.Contains(body, cause) {
			t.Fatalf("got %d %q, %v; want 403 and %q", status, body, err, cause)
		}
	}
	// A proof that lapses on the way is replaced, and then this starts again.
	var proof string
	for spent := false; !spent; _, spent = served.Load(proof) {
		if status, body, err := post(client, url+"/keep", ""); status != http.StatusOK {
			t.Fatalf("got %d %q, %v", status, body, err)
		}
		proof = <-proofs
		forbidden("another device or access", network.HTTPClient(service.ID(), look), url+"/look", proof)
		forbidden("another device or access", client, url+"/burn", proof)
		if _, early := served.Load(proof); early {
			t.Fatal("a refused request was served")
		}
		_, _, _ = post(client, url+"/look", proof)
	}
	forbidden("has been used", client, url+"/look", proof)
	// A made-up proof only earns a challenge, which a device with no grant cannot answer.
	_, _, err := post(network.HTTPClient(service.ID(), burn), url+"/burn", "Copse ?.?")
	is(t, err, node.ErrRefused)
	if status, body, err := post(client, url+"/look", ""); status != http.StatusOK || body != "hello" {
		t.Errorf("got %d %q, %v", status, body, err)
	}

	plain := httptest.NewServer(mux)
	defer plain.Close()
	forbidden("proves no device's key", plain.Client(), plain.URL+"/look", "")
	for cause, fails := range map[string]func() (int, string, error){
		"https://":           func() (int, string, error) { return post(client, plain.URL+"/look", "") },
		"for another device": func() (int, string, error) { return post(client, url+"/burn", "") },
		"refused by the author": func() (int, string, error) {
			return post(networkOf(holder).HTTPClient(service.ID(), burn), url+"/burn", "")
		},
		"is not the device": func() (int, string, error) {
			return post(networkOf(holder).HTTPClient(holder.ID(), look), url+"/look", "")
		},
	} {
		if _, _, err := fails(); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
}

// Any revocation in the network ends every permit, also one that is on its way to the service.
func TestAPermitThatLapsesOnTheWayIsRenewed(t *testing.T) {
	t.Parallel()
	service, holder := grantLook(t)
	ctx, network := patient(t), networkOf(service)
	var spoil, served atomic.Int32
	guard := network.Guard(look, func(w http.ResponseWriter, r *http.Request, _ *node.Permit) {
		served.Add(1)
		_, _ = io.Copy(w, r.Body)
	})
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" && spoil.Add(-1) >= 0 {
			check(network.Grant(ctx, service.ID(), burn, node.GrantOptions{}))
			check(network.RevokeGrant(ctx, service.ID(), burn))
		}
		guard.ServeHTTP(w, r)
	})}
	listener := must(service.ListenTLS("127.0.0.1:0"))
	go func() { _ = server.Serve(listener) }()
	defer server.Close()
	client := networkOf(holder).HTTPClient(service.ID(), look)
	post := func(lapses int32) (string, error) {
		spoil.Store(lapses)
		response, err := client.Post("https://"+listener.Addr().String(), "", strings.NewReader("hello"))
		if err != nil {
			return "", err
		}
		defer response.Body.Close()
		return string(must(io.ReadAll(response.Body))), nil
	}

	var body string
	err := insist(ctx, func() (err error) { body, err = post(1); return err })
	if body != "hello" || served.Load() != 1 {
		t.Fatalf("got %q, %v, served %d times", body, err, served.Load())
	}
	for _, err = post(3); errors.Is(err, node.ErrNoQuorum) && ctx.Err() == nil; {
		_, err = post(3)
	}
	if is(t, err, node.ErrLapsed); served.Load() != 1 {
		t.Error("a lapsed permit was served")
	}
}

func TestAClaimOutlastsAFailedEffectAndARestart(t *testing.T) {
	t.Parallel()
	service, holder := grantLook(t)
	ctx, claim, effects := patient(t), node.ClaimOf("burn the letter"), 0
	permit := func() (p *node.Permit) {
		check(insist(ctx, func() error {
			challenge := must(networkOf(service).Challenge(ctx, holder.ID(), look))
			answer, err := networkOf(holder).Authorise(ctx, service.ID(), look, challenge)
			if err == nil {
				p, err = networkOf(service).Permit(ctx, challenge, answer)
			}
			return err
		}))
		return p
	}
	perform := func(effect func() error) error {
		return insist(ctx, func() error { return permit().Perform(claim, effect) })
	}
	succeed := func() error { effects++; return nil }

	failure := errors.New("the match broke")
	err := perform(func() error {
		is(t, perform(succeed), node.ErrMayHaveApplied)
		return failure
	})
	is(t, err, failure)
	is(t, err, node.ErrMayHaveApplied)
	service.Restart()
	is(t, perform(succeed), node.ErrMayHaveApplied)
	if claims := networkOf(service).Claims(); !slices.Equal(claims, []node.Claim{claim}) {
		t.Fatalf("the claims are %v", claims)
	}

	if is(t, networkOf(service).ReleaseClaim(claim), nil); effects != 0 {
		t.Fatal("an effect ran under a standing claim")
	}
	is(t, insist(ctx, func() error {
		p := permit()
		effects = 0
		if err := p.Perform(claim, succeed); err != nil {
			return err
		}
		return p.Perform(node.ClaimOf("another"), succeed)
	}), node.ErrUsed)
	p := permit()
	is(t, networkOf(service).RevokeGrant(ctx, holder.ID(), look), nil)
	is(t, p.Perform(claim, succeed), node.ErrLapsed)
	if claims := networkOf(service).Claims(); effects != 1 || claims != nil {
		t.Errorf("%d effects ran, and the claims are %v", effects, claims)
	}
}
