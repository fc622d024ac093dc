package api

import (
	"encoding/json"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

// A visitor is a browser at the page, as far as the daemon can tell.
type visitor struct {
	t                 *testing.T
	origin, pass, key string
}

func visit(t *testing.T, client *Client) (visitor, WebLink) {
	t.Helper()
	link, err := Web.Do(t.Context(), client, WebRequest{})
	check(t, err)
	v := visitor{t: t}
	v.origin, v.pass, _ = strings.Cut(link.URL, "/#pass=")
	var entered struct{ Key string }
	check(t, json.Unmarshal([]byte(v.expect(http.StatusOK, "/v1/enter", v.pass, nil).body), &entered))
	v.key = entered.Key
	return v, link
}

type reply struct {
	header http.Header
	body   string
}

// expect makes a call, or else gets a file, and requires a status.
func (v visitor) expect(status int, path, secret string, alter func(*http.Request)) reply {
	v.t.Helper()
	r, err := http.NewRequestWithContext(v.t.Context(), http.MethodGet, v.origin+path, nil)
	if strings.HasPrefix(path, "/v1/") {
		r, err = http.NewRequestWithContext(v.t.Context(), http.MethodPost, v.origin+path, strings.NewReader("{}"))
		r.Header.Set("Origin", v.origin)
	}
	check(v.t, err)
	if r.Close = true; secret != "" {
		r.Header.Set("Authorization", "Bearer "+secret)
	}
	if alter != nil {
		alter(r)
	}
	response, err := new(http.Transport).RoundTrip(r)
	check(v.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	check(v.t, err)
	if response.StatusCode != status {
		v.t.Errorf("%s %s for %s, with %v: got %s, want %d: %.200s", r.Method, path, r.Host, r.Header, response.Status, status, body)
	}
	return reply{response.Header, string(body)}
}

func TestThePagesGuards(t *testing.T) {
	_, server, client := start(t, t.TempDir())
	v, link := visit(t, client)
	run := func(name string, test func(*testing.T, visitor)) {
		t.Run(name, func(t *testing.T) { test(t, visitor{t, v.origin, v.pass, v.key}) })
	}
	address, err := url.Parse(v.origin)
	check(t, err)

	run("loopback", func(t *testing.T, _ visitor) {
		if at := server.page.address; at.Addr().String() != "127.0.0.1" || at.String() != address.Host {
			t.Errorf("it listens on %v, and links to %s", at, link.URL)
		}
	})
	run("key", func(_ *testing.T, v visitor) {
		v.expect(http.StatusOK, Status.path, v.key, nil)
		for _, path := range pageCalls {
			for _, wrong := range []string{"", v.pass, v.key[1:], v.key + "A"} {
				v.expect(http.StatusUnauthorized, path, wrong, nil)
			}
		}
	})
	run("pass", func(t *testing.T, v visitor) {
		expiry, mac, _ := strings.Cut(v.pass, ".")
		expired := server.page.door.pass(time.Now().Add(-time.Second))
		foreign := newDoor(address.Host).pass(link.Expires)
		for _, wrong := range []string{"", expiry + ".", "9" + expiry + "." + mac, expired, foreign} {
			v.expect(http.StatusUnauthorized, "/v1/enter", wrong, nil)
		}
		if strings.Contains(link.URL, v.key) || time.Until(link.Expires) > linkLifetime {
			t.Errorf("%+v lasts", link)
		}
	})
	run("host", func(_ *testing.T, v visitor) {
		for _, host := range []string{"rebound.invalid:" + address.Port(), "localhost:" + address.Port(), "127.0.0.1"} {
			for _, path := range []string{"/", Status.path} {
				v.expect(http.StatusForbidden, path, v.key, func(r *http.Request) { r.Host = host })
			}
		}
	})
	run("origin", func(_ *testing.T, v visitor) {
		for _, origin := range []string{"null", "http://127.0.0.1:1", "http://site.invalid", v.origin + "0"} {
			from := func(r *http.Request) { r.Header.Set("Origin", origin) }
			v.expect(http.StatusForbidden, Status.path, v.key, from)
			v.expect(http.StatusForbidden, "/v1/enter", v.pass, from)
		}
	})
	run("policy", func(t *testing.T, v visitor) {
		for _, got := range []reply{v.expect(http.StatusOK, "/", "", nil), v.expect(http.StatusOK, Status.path, v.key, nil), v.expect(http.StatusNotFound, "/none", "", nil)} {
			policy := strings.Split(got.header.Get("Content-Security-Policy"), "; ")
			for _, want := range []string{"default-src 'none'", "script-src 'self'", "connect-src 'self'", "frame-ancestors 'none'", "require-trusted-types-for 'script'"} {
				if !slices.Contains(policy, want) {
					t.Errorf("%q lacks %q", policy, want)
				}
			}
			if h := got.header; h.Get("Referrer-Policy") != "no-referrer" || h.Get("X-Content-Type-Options") != "nosniff" || h.Get("Set-Cookie") != "" {
				t.Errorf("got %v", h)
			}
		}
	})
	run("calls", func(_ *testing.T, v visitor) {
		for _, path := range []string{Share.path, Join.path, Leave.path, Recover.path, ReplaceCommittee.path, Grant.path, RevokeEverywhere.path, Web.path} {
			v.expect(http.StatusMethodNotAllowed, path, v.key, nil)
		}
	})
	run("launcher", func(t *testing.T, _ visitor) {
		info, err := os.Stat(link.File)
		check(t, err)
		if text, _ := os.ReadFile(link.File); info.Mode().Perm() != 0o600 || !strings.Contains(string(text), link.URL) {
			t.Errorf("%s has mode %v and holds %s", link.File, info.Mode(), text)
		}
	})

	// Nothing of one run opens the next, even on the same port.
	check(t, server.Close())
	if _, err := os.Stat(link.File); err == nil {
		t.Errorf("%s outlasts the daemon", link.File)
	}
	next, err := Serve(server.page.node)
	check(t, err)
	defer next.Close()
	again, _ := visit(t, client)
	again.expect(http.StatusUnauthorized, Status.path, v.key, nil)
	again.expect(http.StatusUnauthorized, "/v1/enter", v.pass, nil)
}

// The page is not compiled, so this is what keeps its calls and the listener's in step.
func TestThePageUsesEveryCallThatItIsOfferedAndParsesNoHTML(t *testing.T) {
	var source []byte
	check(t, fs.WalkDir(pageFiles, ".", func(path string, _ fs.DirEntry, err error) error {
		text, _ := pageFiles.ReadFile(path)
		source = append(source, text...)
		return err
	}))
	var used []string
	for _, call := range regexp.MustCompile(`\bcall\((?:\w+ \? '([\w-]+)' : )?'([\w-]+)'`).FindAllStringSubmatch(string(source), -1) {
		for _, name := range call[1:] {
			if name != "" {
				used = append(used, "/v1/"+name)
			}
		}
	}
	if slices.Sort(used); !slices.Equal(slices.Compact(used), slices.Sorted(slices.Values(pageCalls))) {
		t.Errorf("it uses %q of %q", used, pageCalls)
	}
	if sink := regexp.MustCompile(`(inner|outer|insertAdjacent)HTML|document\.write|eval\(`).Find(source); sink != nil {
		t.Errorf("it uses %s", sink)
	}
}
