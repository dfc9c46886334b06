package policy

import (
	"cmp"
	"slices"
)

// A profile is compiled.
type profile struct {
	*Profile
	under string
	hosts *hostRules
}

// compileOrigins orders the profiles so that the first which matches is the one.
func (p *Policy) compileOrigins() {
	origins := p.document.Extensions.Origins
	if origins == nil {
		return
	}
	for i := range origins.Profiles {
		written := &origins.Profiles[i]
		under := "extensions.origins.profiles." + written.ID + "."
		p.profiles = append(p.profiles, profile{written, under, compileHosts(written.Egress, under+"egress")})
	}
	slices.SortStableFunc(p.profiles, func(a, b profile) int { return b.Match.specificity() - a.Match.specificity() })
}

func (o *Origin) words() [7]string {
	return [...]string{o.Provider, o.Tenant, o.Space, o.SpaceType, o.Visibility, o.Sensitivity, o.ActorRole}
}

// specificity counts the fields, and ranks a space above any count.
func (o *Origin) specificity() int {
	count := min(len(o.Tags), 1) + 100*min(len(o.Space), 1)
	for _, word := range o.words() {
		count += min(len(word), 1)
	}
	if o.ExternalParticipants != nil {
		count++
	}
	return count
}

func (o *Origin) admits(given *Origin) bool {
	words := given.words()
	for i, wanted := range o.words() {
		if wanted != "" && wanted != words[i] {
			return false
		}
	}
	return (o.ExternalParticipants == nil || given.ExternalParticipants != nil && *o.ExternalParticipants == *given.ExternalParticipants) &&
		!slices.ContainsFunc(o.Tags, func(tag string) bool { return !slices.Contains(given.Tags, tag) })
}

// enter settles the profile, and the state unless that is given.
func (j *judgement) enter(origin *Origin, state string) {
	if i := slices.IndexFunc(j.profiles, func(p profile) bool { return p.Match.admits(origin) }); i >= 0 {
		j.profile = &j.profiles[i]
		state = cmp.Or(state, j.profile.Posture)
	} else if origins := j.document.Extensions.Origins; origins != nil && origins.DefaultBehavior != "minimal_profile" {
		j.fire(Deny, originGuard, "extensions.origins.default_behavior", "no profile matches the request's origin")
	}
	if posture := j.document.Extensions.Posture; posture != nil {
		j.state = cmp.Or(state, posture.Initial)
	}
}
