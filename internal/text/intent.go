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

// Decides reports whether saved changes every passage in which current differs from
// rival. Typing beside one does not, nor does a change of spacing or line ends.
func Decides(saved, current, rival string) bool {
	runes := []rune(current)
	made := slices.DeleteFunc(diff(current, saved), func(s splice) bool {
		return slices.Equal(strings.Fields(string(runes[s.start:s.end])), strings.Fields(s.text))
	})
	for _, contested := range diff(current, rival) {
		// Where only the rival has something, the passage is the point between two characters.
		start, end := contested.start, contested.end
		if start == end {
			start, end = start-1, end+1
		}
		for len(made) > 0 && made[0].end <= start {
			made = made[1:]
		}
		if len(made) == 0 || made[0].start >= end {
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
