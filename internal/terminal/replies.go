package terminal

import (
	"strings"
	"unicode/utf8"
)

// clipboardReplies begin what a terminal types when it is asked for the clipboard.
var clipboardReplies = []string{"\x1b]52;", "\x1b]5522;", "\x9d52;", "\x9d5522;"}

// A replyCensor empties the clipboard's content out of the keys that go to a tool. The question can
// still reach the terminal by way of a pipe, as in `chio run -- tool | tee log`, where no filter is.
//
// It holds nothing back, so a lone ESC arrives at once.
type replyCensor struct {
	begun   string // the last keys, as far as they begin a reply
	inReply bool
	// owed counts the bytes that a UTF-8 character still lacks, which may look like a C1 control.
	owed int
}

// censor overwrites keys, and returns those that are left.
func (c *replyCensor) censor(keys []byte) []byte {
	kept := keys[:0]
	for _, key := range keys {
		// Any control character ends a reply, so Enter and Ctrl-C always arrive.
		if c.inReply && key >= ' ' {
			continue
		}
		kept = append(kept, key)
		c.follow(key)
	}
	return kept
}

func (c *replyCensor) follow(key byte) {
	begins := key == esc || key == osc+c1Offset && c.owed == 0
	c.inReply = false
	if c.owed > 0 && !utf8.RuneStart(key) {
		c.owed--
	} else {
		c.owed, _ = continuation(key)
	}
	if begins {
		c.begun = string([]byte{key})
		return
	}
	if c.begun == "" {
		return
	}
	begun := c.begun + string([]byte{key})
	c.begun = ""
	for _, reply := range clipboardReplies {
		if strings.HasPrefix(reply, begun) {
			c.begun, c.inReply = begun, begun == reply
		}
	}
}
