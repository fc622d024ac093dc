package text

import (
	"encoding/json"
	"encoding/xml"
	"errors"
	"io"
	"strings"
)

// keepsSyntax reports whether merged is JSON or XML if both sides were. It goes
// by content and not by name, since notebooks, drawings and settings are too.
func keepsSyntax(ours, theirs, merged string) bool {
	for _, valid := range []func(string) bool{isJSON, isXML} {
		if valid(ours) && valid(theirs) && !valid(merged) {
			return false
		}
	}
	return true
}

const byteOrderMark = "\uFEFF"

func isJSON(text string) bool {
	return json.Valid([]byte(strings.TrimPrefix(text, byteOrderMark)))
}

// isXML reports whether text is well formed, with one root element.
func isXML(text string) bool {
	text = strings.TrimSpace(strings.TrimPrefix(text, byteOrderMark))
	if !strings.HasPrefix(text, "<") {
		return false
	}
	decoder := xml.NewDecoder(strings.NewReader(text))
	// The bytes are UTF-8 whatever the declaration says.
	decoder.CharsetReader = func(_ string, r io.Reader) (io.Reader, error) { return r, nil }
	for roots := 0; ; {
		token, err := decoder.Token()
		if err != nil {
			return errors.Is(err, io.EOF) && roots == 1
		}
		if _, element := token.(xml.StartElement); element {
			if roots++; decoder.Skip() != nil {
				return false
			}
		}
	}
}
