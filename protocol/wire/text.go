package wire

import (
	"encoding/base32"
	"fmt"
	"strings"
)

const checksumBytes = 4

var textEncoding = base32.NewEncoding("abcdefghijklmnopqrstuvwxyz234567").WithPadding(base32.NoPadding)

// FormatText writes a valid record for people to pass on, as in "copse-token-qzqt…": one word that
// needs no quoting in a shell, and ends in a checksum.
func FormatText(r Record) string { return formatText(r.Kind(), MustEncode(r)) }

func formatText(k Kind, payload []byte) string {
	sum := DigestOf(payload)
	return "copse-" + noun(k) + "-" + textEncoding.EncodeToString(append(payload[:len(payload):len(payload)], sum[:checksumBytes]...))
}

func noun(k Kind) string { return strings.ToLower(k.String()) }

// ParseText reads what FormatText wrote, in any case and with any white space that a mail program
// put in. Its errors never repeat the text, which may hold a secret.
func ParseText[T Record](text string) (T, error) {
	var zero T
	want := noun(zero.Kind())
	text = strings.ToLower(strings.Join(strings.Fields(text), ""))
	body, ok := strings.CutPrefix(text, "copse-"+want+"-")
	if !ok {
		for k := range kinds {
			if strings.HasPrefix(text, "copse-"+noun(k)+"-") {
				return zero, fmt.Errorf("this is a %s, and a %s is needed", noun(k), want)
			}
		}
		return zero, fmt.Errorf("this is not a %s: one begins with copse-%s-", want, want)
	}
	b, err := textEncoding.DecodeString(body)
	end := len(b) - checksumBytes
	if err != nil || end < 0 || formatText(zero.Kind(), b[:end]) != text {
		return zero, fmt.Errorf("the %s is mistyped or incomplete: copy the whole of it again", want)
	}
	return Decode[T](b[:end])
}
