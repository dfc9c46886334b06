package policy

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A review collects what is wrong with a document, and what its author should know.
type review struct {
	*Document
	faults   []error
	warnings []string
}

// A place is the keys and indexes that lead to a value.
type place []string

func (p place) key(more ...string) place { return slices.Concat(p, more) }
func (p place) item(i int) place         { return p.key(strconv.Itoa(i)) }

// place returns an error at the line of the file that gave the value.
func (d *Document) place(at place, message string) error {
	err := fmt.Errorf("%.200s: %s", strings.Join(at, "."), message)
	for depth := len(at); depth >= 0; depth-- {
		for _, tree := range d.trees {
			if value, found := tree.At(at[:depth]...); found {
				return value.Fault(err)
			}
		}
	}
	return err
}

// maxRemarks bounds the faults that are told, and the warnings.
const maxRemarks = 50

func (r *review) fault(at place, format string, args ...any) {
	if len(r.faults) < maxRemarks {
		r.faults = append(r.faults, r.place(at, fmt.Sprintf(format, args...)))
	}
}

func (r *review) warn(at place, format string, args ...any) {
	if len(r.warnings) < maxRemarks {
		r.warnings = append(r.warnings, r.place(at, fmt.Sprintf(format, args...)).Error())
	}
}

func (r *review) unenforced(at place, present bool) {
	if present {
		r.warn(at, "this is read, but not enforced")
	}
}

func (r *review) require(at place, present bool) {
	if !present {
		r.fault(at, "this is required")
	}
}

// oneOf lets the value be absent.
func (r *review) oneOf(at place, value string, choices ...string) {
	if value != "" && !slices.Contains(choices, value) {
		r.fault(at, "%.60q is not one of %s", value, strings.Join(choices, ", "))
	}
}

func (r *review) positive(at place, value *uint64) {
	if value != nil && *value == 0 {
		r.fault(at, "this must be at least 1")
	}
}

func (r *review) percentage(at place, value *uint64) {
	if value != nil && *value > 100 {
		r.fault(at, "this must be from 0 to 100")
	}
}

// Limits on a list, and on each text in it.
const (
	maxItems       = 5000
	maxPatternSize = 4096
)

// each reviews the texts of a list.
func (r *review) each(at place, list []string, check func(place, string)) {
	if len(list) > maxItems {
		r.fault(at, "a list may have %d items at most", maxItems)
		return
	}
	for i, text := range list {
		if text == "" || len(text) > maxPatternSize {
			r.fault(at.item(i), "this must have from 1 to %d bytes", maxPatternSize)
		} else if check != nil {
			check(at.item(i), text)
		}
	}
}

func (r *review) expression(at place, text string) {
	if len(text) > maxPatternSize {
		r.fault(at, "this may have %d bytes at most", maxPatternSize)
	} else if _, err := regexp.Compile(text); err != nil {
		r.fault(at, "%.300s", strings.Replace(err.Error(), "error parsing regexp", "bad regular expression", 1))
	}
}

// Validate returns each fault of a document. The names of posture states are
// checked only if it has no base, or has been merged with that.
func (d Document) Validate() error { return errors.Join(d.review().faults...) }

func (d *Document) review() *review {
	r := &review{Document: d}
	parts := strings.Split(d.Version, ".")
	if r.require(place{"hushspec"}, d.Version != ""); d.Version != "" &&
		(len(parts) != 3 || parts[0] != "0" || slices.Contains(parts, "") || strings.Trim(d.Version, ".0123456789") != "") {
		r.fault(place{"hushspec"}, `%.60q is not a version such as "0.1.0"`, d.Version)
	}
	r.oneOf(place{"merge_strategy"}, d.MergeStrategy, "deep_merge", "merge", "replace")
	if m, at := d.Metadata, (place{"metadata"}); m != nil {
		r.oneOf(at.key("classification"), m.Classification, "public", "internal", "confidential", "restricted")
		r.oneOf(at.key("lifecycle_state"), m.LifecycleState, "draft", "review", "approved", "deployed", "deprecated", "archived")
		r.positive(at.key("policy_version"), m.PolicyVersion)
	}
	for _, part := range []func(){r.paths, r.content, r.calls, r.desktop, r.pace, r.posture, r.origins, r.detection, r.chio} {
		part()
	}
	return r
}
