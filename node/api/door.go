package api

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// pagePolicy lets the page load its own files and make its own calls, and nothing else.
// Trusted Types with no policy make every sink that parses HTML throw.
const pagePolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// A door decides which requests reach the page's calls.
//
// A link holds a pass, which expires, since links stay in histories and terminals. The page
// trades it for the key, and sends that in a header: a cookie would go to every port of the
// machine. Both die with the process, so whoever takes the port next learns nothing of use.
type door struct {
	host string
	key  string
}

func newDoor(host string) *door { return &door{host, rand.Text()} }

func (d *door) origin() string { return "http://" + d.host }

func (d *door) pass(expires time.Time) string {
	mac := hmac.New(sha256.New, []byte(d.key))
	fmt.Fprint(mac, expires.Unix())
	return fmt.Sprintf("%d.%x", expires.Unix(), mac.Sum(nil)[:16])
}

func bears(r *http.Request, secret string) bool {
	return hmac.Equal([]byte(r.Header.Get("Authorization")), []byte("Bearer "+secret))
}

// enter gives the key for a pass.
func (d *door) enter(w http.ResponseWriter, r *http.Request) {
	claimed, _, _ := strings.Cut(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), ".")
	seconds, _ := strconv.ParseInt(claimed, 10, 64) // Anything else is not part of a pass.
	if expires := time.Unix(seconds, 0); !bears(r, d.pass(expires)) || time.Now().After(expires) {
		refuse(w, "this link has expired")
		return
	}
	respond(w, http.StatusOK, map[string]string{"key": d.key})
}

// locked lets only the bearer of the key through.
func (d *door) locked(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !bears(r, d.key) {
			refuse(w, "this browser has not been let in")
			return
		}
		next.ServeHTTP(w, r)
	})
}

func refuse(w http.ResponseWriter, cause string) {
	w.Header().Set("WWW-Authenticate", "Bearer")
	respond(w, http.StatusUnauthorized, callError{Message: cause + "; run `copse web` for a new link"})
}

// guard refuses what another site sends: by a name of its own that it has pointed at
// this machine, or from its own origin. It tells the browser to keep other sites away too.
func (d *door) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", pagePolicy)
		h.Set("Cross-Origin-Opener-Policy", "same-origin")
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		h.Set("Referrer-Policy", "no-referrer")
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Cache-Control", "no-store")
		if origin := r.Header.Get("Origin"); r.Host != d.host || origin != "" && origin != d.origin() {
			respond(w, http.StatusForbidden, callError{Message: "this page answers only as " + d.origin()})
			return
		}
		next.ServeHTTP(w, r)
	})
}
