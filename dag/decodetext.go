package dag

import (
	"encoding/binary"
	"slices"
	"sync"
	"unicode/utf8"
)

// longText is the size from which text repays decoding beside the other columns.
const longText = 16 << 10

// decodeText returns a function that the caller must call, and that gives the
// column's characters, if it is UTF-8.
func decodeText(column sealedColumn) (await func() ([]rune, bool)) {
	decode := func() ([]rune, bool) {
		r := column.open()
		return decodeRunes(r.data), r.fault == "" && utf8.Valid(r.data)
	}
	if column.size < longText {
		return decode
	}
	var text []rune
	var ok bool
	var done sync.WaitGroup
	done.Go(func() { text, ok = decode() })
	return func() ([]rune, bool) {
		done.Wait()
		return text, ok
	}
}

// shareText gives each section its characters. The last gets the spare capacity.
func (d *decoder) shareText(text []rune, ok bool) {
	for i := range d.sections {
		sec := &d.sections[i]
		if ok = ok && sec.chars <= len(text); !ok {
			break
		}
		if sec.text, text = text[:sec.chars], text[sec.chars:]; i < len(d.sections)-1 {
			sec.text = slices.Clip(sec.text)
		}
	}
	if !ok || len(text) > 0 {
		d.fail("its text is not UTF-8 of the length that its runs have")
	}
}

func decodeRunes(text []byte) []rune {
	runes := withRoom[rune](len(text))
	rest := runes
	for len(text) > 0 {
		for len(text) >= 8 && binary.LittleEndian.Uint64(text)&0x8080808080808080 == 0 {
			*(*[8]rune)(rest) = [8]rune{
				rune(text[0]), rune(text[1]), rune(text[2]), rune(text[3]), rune(text[4]), rune(text[5]), rune(text[6]), rune(text[7]),
			}
			text, rest = text[8:], rest[8:]
		}
		if char, size := utf8.DecodeRune(text); size > 0 {
			rest[0], text, rest = char, text[size:], rest[1:]
		}
	}
	return runes[:len(runes)-len(rest)]
}
