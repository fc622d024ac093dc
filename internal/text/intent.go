package text

import (
	"slices"
	"strings"
	"unicode/utf8"
)

// Undoes reports whether saved looks like an editor's buffer that still held
// earlier when the file had become current: it takes those edits back exactly,
// but for any that the user's own typing touches.
func Undoes(saved, current, earlier string) bool {
	back, made := diff(current, earlier), diff(current, saved)
	undone := 0
	for _, s := range back {
		if i, found := slices.BinarySearchFunc(made, s, byStart); found && made[i] == s {
			undone++
		}
	}
	return undone > 0 && (undone == len(back) || size(diff(earlier, saved)) < size(made))
}

// Decides reports whether saved deals with every passage in which current differs from
// rival, by taking something out of it or by putting the rival's words there. Typing
// in or beside one does not, nor does a change of spacing or line ends.
func Decides(saved, current, rival string) bool {
	runes := []rune(current)
	made := diff(current, saved)
	for _, contested := range diff(current, rival) {
		for len(made) > 0 && made[0].end < contested.start {
			made = made[1:]
		}
		near := 0
		for near < len(made) && made[near].start <= contested.end {
			near++
		}
		theirs := strings.TrimSpace(contested.text)
		if !slices.ContainsFunc(made[:near], func(s splice) bool {
			from, to := max(s.start, contested.start), min(s.end, contested.end)
			return strings.TrimSpace(string(runes[from:to])) != "" || theirs != "" && strings.Contains(s.text, theirs)
		}) {
			return false
		}
	}
	return true
}

// Resembles reports whether two texts have most of the longer one in common.
func Resembles(a, b string) bool {
	kept := utf8.RuneCountInString(a)
	for _, s := range diff(a, b) {
		kept -= s.end - s.start
	}
	return 2*kept > max(utf8.RuneCountInString(a), utf8.RuneCountInString(b))
}

func byStart(a, b splice) int { return a.start - b.start }

func size(splices []splice) (n int) {
	for _, s := range splices {
		n += s.end - s.start + utf8.RuneCountInString(s.text)
	}
	return n
}
