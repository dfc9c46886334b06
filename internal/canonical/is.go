package canonical

import (
	"bytes"
	"unicode/utf8"
)

// Is reports whether text is canonical JSON. That is quicker to see than to make.
func Is(text []byte) bool {
	rest, ok := skipValue(text, 0)
	return ok && len(rest) == 0 && utf8.Valid(text)
}

// skipValue returns what follows a canonical value.
func skipValue(text []byte, depth int) (rest []byte, ok bool) {
	if len(text) == 0 {
		return nil, false
	}
	switch text[0] {
	case '{', '[':
		return skipList(text, depth)
	case '"':
		if run := 1 + plainRun(text[1:]); run < len(text) && text[run] == '"' {
			return text[run+1:], true
		}
		return settled(text, stringLength(text))
	}
	length := 0
	for length < len(text) && text[length] != ',' && text[length] != '}' && text[length] != ']' {
		length++
	}
	const safeDigits = 18
	literal := text[:length]
	if word := string(literal); word == "true" || word == "false" || word == "null" || word == "0" ||
		length > 0 && length <= safeDigits && literal[0] != '0' && len(bytes.TrimLeft(literal, "0123456789")) == 0 {
		return text[length:], true
	}
	return settled(text, length)
}

// settled leaves an unusual string or number to [Transform].
func settled(text []byte, length int) (rest []byte, ok bool) {
	form, err := Transform(text[:length])
	return text[length:], err == nil && bytes.Equal(form, text[:length])
}

func stringLength(text []byte) int {
	for i := 1; i < len(text); i++ {
		switch text[i] {
		case '"':
			return i + 1
		case '\\':
			i++
		}
	}
	return len(text)
}

func skipList(text []byte, depth int) (rest []byte, ok bool) {
	object, closing := text[0] == '{', text[0]+2 // as in ASCII
	if rest = text[1:]; depth == maxDepth {
		return nil, false
	} else if len(rest) > 0 && rest[0] == closing {
		return rest[1:], true
	}
	var last []byte
	for first := true; ; first = false {
		if object {
			start := rest
			if rest, ok = skipValue(start, maxDepth); !ok || start[0] != '"' || len(rest) == 0 || rest[0] != ':' {
				return nil, false
			}
			key := start[1 : len(start)-len(rest)-1]
			if bytes.IndexByte(key, '\\') >= 0 {
				key, _ = (&reader{rest: start}).text() // it is well formed
			}
			if !first && compareUTF16(last, key) >= 0 {
				return nil, false
			}
			last, rest = key, rest[1:]
		}
		if rest, ok = skipValue(rest, depth+1); !ok || len(rest) == 0 {
			return nil, false
		} else if rest[0] != ',' {
			return rest[1:], rest[0] == closing
		}
		rest = rest[1:]
	}
}
