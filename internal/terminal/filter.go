package terminal

import (
	"bytes"
	"io"
	"slices"
	"sync"
)

// Control characters that matter to the parser. The C1 controls are those from 0x80 to 0x9f.
const (
	bel, can, sub, esc, del = 0x07, 0x18, 0x1a, 0x1b, 0x7f
	// c1Lead begins the UTF-8 form of a C1 control.
	c1Lead = 0xc2
	// c1Offset lies between a C1 control and the byte that follows ESC in its 7-bit form.
	c1Offset = 0x40
)

// The bytes that follow ESC in the sequences that have a body, and in the end of a string.
const (
	csi, osc, dcs, apc, pm, sos = '[', ']', 'P', '_', '^', 'X'
	st                          = '\\'
)

// Limits on a sequence, which is held back until it ends. Strings carry pictures.
const (
	maxControl = 4 << 10
	maxString  = 32 << 20
)

// A Filter stands before a terminal, and drops the escape sequences that reach beyond the screen.
//
// It writes only text, and whole sequences that it knows to be harmless. So what it drops
// cannot join the bytes around it into a new sequence. It is safe for concurrent use.
type Filter struct {
	mu     sync.Mutex
	to     io.Writer
	parser parser
}

// NewFilter returns a filter that lets a tool write the clipboard if that is granted, but never read it.
func NewFilter(to io.Writer, clipboard bool) *Filter {
	return &Filter{to: to, parser: parser{clipboard: clipboard}}
}

func (f *Filter) Write(data []byte) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.parser.feed(data)
	if err := f.flush(); err != nil {
		return 0, err
	}
	return len(data), nil
}

func (f *Filter) flush() (err error) {
	if len(f.parser.out) > 0 {
		_, err = f.to.Write(f.parser.out)
	}
	f.parser.out = f.parser.out[:0]
	return err
}

// Finish drops a sequence that has not ended, which the next program's output would complete.
// It returns the kinds of all that was dropped.
func (f *Filter) Finish() []Kind {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.parser.finish()
	_ = f.flush() // nothing but the remains of a broken sequence
	return slices.Clone(f.parser.dropped)
}

type state uint8

const (
	inText   state = iota
	inEscape       // after ESC, and any intermediate bytes
	inControl
	inString
	inStringEscape // after an ESC in a string
)

// A parser follows the terminal's own, as ECMA-48 and the DEC terminals define it, for UTF-8.
type parser struct {
	clipboard bool
	depth     int // of passthroughs around this parser
	out       []byte
	dropped   []Kind

	state state
	// The sequence so far: which it is, the bytes that began it, and those since.
	introducer    byte
	opening, body []byte
	tooLong       bool

	// leadHeld says that the last byte was c1Lead, whose meaning depends on the next.
	leadHeld bool
	// owed counts the bytes that a UTF-8 character still lacks. The next is no less than least.
	owed  int
	least byte
}

func (p *parser) feed(data []byte) {
	for len(data) > 0 {
		plain := 0
		for p.state == inText && !p.leadHeld && plain < len(data) && data[plain] != esc && data[plain] < 0x80 {
			plain++
		}
		if plain > 0 {
			p.out, p.owed, data = append(p.out, data[:plain]...), 0, data[plain:]
			continue
		}
		p.decode(data[0])
		data = data[1:]
	}
}

// decode tells the C1 controls, raw or as UTF-8, from the bytes of other characters.
func (p *parser) decode(b byte) {
	isC1 := b >= 0x80 && b <= 0x9f
	if p.leadHeld {
		p.leadHeld = false
		if isC1 {
			p.takeC1(c1Lead, b)
			return
		}
		p.take(c1Lead)
	}
	if p.owed > 0 && b >= p.least && b <= 0xbf {
		p.owed, p.least = p.owed-1, 0x80
		p.take(b)
		return
	}
	p.owed, p.least = continuation(b)
	switch {
	case b == c1Lead:
		p.leadHeld = true
	case isC1:
		p.takeC1(b)
	default:
		p.take(b)
	}
}

// continuation returns how many bytes follow the first of a character, and the least that the next may be.
func continuation(first byte) (count int, least byte) {
	switch {
	case first <= c1Lead || first > 0xf4:
		return 0, 0
	case first < 0xe0:
		return 1, 0x80
	case first == 0xe0:
		return 2, 0xa0
	case first < 0xf0:
		return 2, 0x80
	case first == 0xf0:
		return 3, 0x90
	}
	return 3, 0x80
}

func (p *parser) takeC1(spelling ...byte) {
	introducer := spelling[len(spelling)-1] - c1Offset
	if p.state == inString && introducer == st {
		// A terminal that does not know this end would take the text after it for more of the string.
		p.end(esc, st)
		return
	}
	p.abandon()
	if !p.begin(introducer, spelling...) {
		p.out = append(p.out, spelling...)
	}
}

// begin reports whether the introducer is that of a sequence with a body.
func (p *parser) begin(introducer byte, opening ...byte) bool {
	switch introducer {
	case esc:
		p.state = inEscape
	case csi:
		p.state = inControl
	case osc, dcs, apc, pm, sos:
		p.state = inString
	default:
		return false
	}
	p.introducer, p.opening, p.body, p.tooLong = introducer, append(p.opening[:0], opening...), p.body[:0], false
	return true
}

// take handles a byte that is no C1 control.
func (p *parser) take(b byte) {
	switch {
	case p.state == inStringEscape:
		p.takeAfterEscape(b)
	case p.state == inString && b == esc:
		p.state = inStringEscape
	case b == esc:
		p.begin(esc, esc)
	case p.state == inText:
		p.out = append(p.out, b)
	case b == can || b == sub:
		p.abandon()
	case p.state == inString:
		p.takeInString(b)
	default:
		p.takeInControl(b)
	}
}

// takeInControl handles a byte of an escape or a control sequence.
func (p *parser) takeInControl(b byte) {
	firstFinal := byte('0')
	if p.state == inControl {
		firstFinal = '@'
	}
	switch {
	case b < ' ':
		p.out = append(p.out, b) // a terminal obeys it, and goes on with the sequence
	case b == del:
	case b > del:
		p.abandon()
		p.out = append(p.out, b)
	case b < firstFinal:
		p.hold(maxControl, b)
	case p.state == inEscape && len(p.body) == 0 && p.begin(b, esc, b):
	default:
		p.hold(maxControl, b)
		p.end()
	}
}

func (p *parser) takeInString(b byte) {
	switch {
	case b == bel && p.introducer == osc:
		p.end(bel)
	case b == '\n' && p.opening[0] != esc:
		p.abandon()
		p.out = append(p.out, b)
	default:
		p.hold(maxString, b)
	}
}

func (p *parser) takeAfterEscape(b byte) {
	switch {
	case b == st:
		p.end(esc, st)
	case b == esc && p.introducer == dcs && bytes.HasPrefix(p.body, []byte(tmuxPassthrough)):
		p.state = inString
		p.hold(maxString, esc, esc)
	default:
		p.abandon()
		p.begin(esc, esc)
		p.take(b)
	}
}

func (p *parser) hold(limit int, data ...byte) {
	if p.tooLong = p.tooLong || len(p.body)+len(data) > limit; !p.tooLong {
		p.body = append(p.body, data...)
	}
}

// end passes the sequence on, or drops it.
func (p *parser) end(closing ...byte) {
	p.state = inText
	kind := Unknown
	if !p.tooLong {
		kind = p.judge()
	}
	if kind != harmless {
		p.drop(kind)
		return
	}
	p.out = append(append(append(p.out, p.opening...), p.body...), closing...)
}

// abandon drops a sequence that is broken off. Some terminals would obey it.
func (p *parser) abandon() {
	wasString := p.state == inString || p.state == inStringEscape
	p.state = inText
	if !wasString || len(p.body) == 0 {
		return
	}
	if kind := p.judge(); kind != harmless && kind != Unknown {
		p.drop(kind)
		return
	}
	if p.opening[0] == esc {
		p.drop(Unknown)
		return
	}
	// A C1 control is more often text in a wrong encoding than the start of a string, so what followed is shown.
	p.out = append(p.out, bytes.ReplaceAll(p.body, []byte{esc}, nil)...)
}

// finish leaves out a c1Lead that is held, which could begin a control too.
func (p *parser) finish() {
	p.leadHeld, p.owed = false, 0
	p.abandon()
}

func (p *parser) drop(kind Kind) {
	if !slices.Contains(p.dropped, kind) {
		p.dropped = append(p.dropped, kind)
	}
}
