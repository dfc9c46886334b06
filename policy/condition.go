package policy

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Conditions switch rule blocks on, by the blocks' names. A block whose condition
// does not hold has no effect.
type Conditions map[string]Condition

// A Condition holds if all of its members do.
type Condition struct {
	Window *Window `json:"time_window,omitzero"`
	// Context holds if the facts have one of the values at each of its paths.
	Context Facts       `json:"context,omitzero"`
	AllOf   []Condition `json:"all_of,omitzero"`
	AnyOf   []Condition `json:"any_of,omitzero"`
	Not     *Condition  `json:"not,omitzero"`
}

const maxConditionDepth = 8

// A Window lasts from Start until just before End, both as HH:MM, or for 24 hours
// if they are equal. One that passes midnight belongs to the day on which it starts.
type Window struct {
	Start    string   `json:"start"`
	End      string   `json:"end"`
	Timezone string   `json:"timezone,omitzero"` // such as Europe/Paris or +05:30; UTC if empty
	Days     []string `json:"days,omitzero"`     // mon to sun; all if empty
}

// Facts describe the surroundings of a request, by dotted paths such as user.role.
// Each path begins with user, environment, deployment, agent, session, request or custom.
type Facts map[string][]string

var factGroups = []string{"user", "environment", "deployment", "agent", "session", "request", "custom"}

// Validate returns an error for a path that no condition could ask about.
func (f Facts) Validate() error {
	for path := range f {
		if top, _, _ := strings.Cut(path, "."); !slices.Contains(factGroups, top) {
			return fmt.Errorf("%.60q does not begin with one of %s", path, strings.Join(factGroups, ", "))
		}
	}
	return nil
}

// UnmarshalJSON reads an object. Objects within it extend the path, a list gives
// several values, and a number or boolean stands for its text.
func (f *Facts) UnmarshalJSON(text []byte) error {
	if *f = (Facts{}); text[0] != '{' {
		return errors.New("a context must be a mapping of keys to values")
	}
	return f.add("", text, 0)
}

func (f *Facts) add(path string, text json.RawMessage, depth int) (err error) {
	var members map[string]json.RawMessage
	var items []json.RawMessage
	value := string(text)
	switch {
	case depth > 2*maxConditionDepth || value == "null" || value == "[]":
		return fmt.Errorf("the context's %.60s has no value, or is nested too deep", path)
	case text[0] == '{':
		err = json.Unmarshal(text, &members)
	case text[0] == '[':
		err = json.Unmarshal(text, &items)
	case text[0] == '"':
		err = json.Unmarshal(text, &value)
		fallthrough
	default:
		(*f)[path] = append((*f)[path], value)
	}
	for key, member := range members {
		err = errors.Join(err, f.add(strings.TrimPrefix(path+"."+key, "."), member, depth+1))
	}
	for _, item := range items {
		err = errors.Join(err, f.add(path, item, depth+1))
	}
	return err
}

// A Context is what conditions are tested against.
type Context struct {
	Time  time.Time
	Facts Facts
}

// A test is a valid condition, compiled.
type test struct {
	window       *window
	facts        Facts
	allOf, anyOf []test
	not          *test
	// timed says that the answer can change during a session.
	timed bool
}

func (c Condition) compile() test {
	t := test{facts: c.Context, timed: c.Window != nil}
	inner := func(c Condition) test {
		compiled := c.compile()
		t.timed = t.timed || compiled.timed
		return compiled
	}
	if c.Window != nil {
		t.window, _ = c.Window.compile()
	}
	for _, member := range c.AllOf {
		t.allOf = append(t.allOf, inner(member))
	}
	for _, member := range c.AnyOf {
		t.anyOf = append(t.anyOf, inner(member))
	}
	if c.Not != nil {
		t.not = new(inner(*c.Not))
	}
	return t
}

func (t test) holds(c Context) bool {
	for path, wanted := range t.facts {
		if !slices.ContainsFunc(c.Facts[path], func(value string) bool { return slices.Contains(wanted, value) }) {
			return false
		}
	}
	return (t.window == nil || t.window.holds(c.Time)) && (t.not == nil || !t.not.holds(c)) &&
		!slices.ContainsFunc(t.allOf, func(u test) bool { return !u.holds(c) }) &&
		(len(t.anyOf) == 0 || slices.ContainsFunc(t.anyOf, func(u test) bool { return u.holds(c) }))
}

type window struct {
	start, end int // minutes of the day
	zone       *time.Location
	days       []time.Weekday
}

func minuteOf(t time.Time) int { return t.Hour()*60 + t.Minute() }

func (w *Window) compile() (*window, error) {
	start, startErr := time.Parse("15:04", w.Start)
	end, endErr := time.Parse("15:04", w.End)
	if startErr != nil || endErr != nil {
		return nil, errors.New(`start and end must be times from "00:00" to "23:59"`)
	}
	compiled := &window{start: minuteOf(start), end: minuteOf(end)}
	if offset, err := time.Parse("-07:00", w.Timezone); err == nil {
		_, seconds := offset.Zone()
		compiled.zone = time.FixedZone("", seconds)
	} else if compiled.zone, err = time.LoadLocation(w.Timezone); err != nil {
		return nil, fmt.Errorf("this host knows no time zone %.60q", w.Timezone)
	}
	for _, name := range w.Days {
		day := time.Sunday
		for day <= time.Saturday && !strings.EqualFold(name, day.String()) && !strings.EqualFold(name, day.String()[:3]) {
			day++
		}
		if compiled.days = append(compiled.days, day); day > time.Saturday {
			return nil, fmt.Errorf("%.20q is not a day from mon to sun", name)
		}
	}
	return compiled, nil
}

func (w *window) holds(now time.Time) bool {
	now = now.In(w.zone)
	minute, day := minuteOf(now), now.Weekday()
	if minute < w.start {
		minute, day = minute+24*60, (day+6)%7
	}
	end := w.end
	if end <= w.start {
		end += 24 * 60
	}
	return minute < end && (len(w.days) == 0 || slices.Contains(w.days, day))
}

// When returns the policy with conditions that are supplied beside it. Each takes
// the place of the policy's own for that block, and joins its hash.
func (p *Policy) When(conditions Conditions) (*Policy, error) {
	d := p.document
	fill(&d.Extensions.Chio, Chio{})
	edit(&d.Extensions.Chio, func(c *Chio) { c.Conditions = union(conditions, c.Conditions) })
	return Compile(d)
}

// active returns the blocks that have an effect in a context.
func (p *Policy) active(c Context) blocks {
	on := p.enabled
	for b, t := range p.tests {
		if !t.holds(c) {
			on &^= 1 << b
		}
	}
	return on
}
