package edit

import (
	"strconv"
	"strings"

	"github.com/canary-step/canary-step/internal/router"
)

// Where a route has no sticky sessions of its own, each side sets a cookie in its answers, and copies of the rule send
// the requests that bring it back. The cookie's name marks all of that as ours, so no marker is needed to remove it.

// SetCookie is the header that sets a cookie.
const SetCookie = "Set-Cookie"

// cookieName differs by namespace too, since Services of several may share a host.
func cookieName(s router.Split) string {
	return "canary-step-" + Digest(s.Namespace+"/"+s.Stable)
}

// The stable side's value has the weight, so that a higher one can tell who has been drawn for it.
func stableValue(t router.Traffic, weight int) string {
	return t.Sticky.ID + "-" + strconv.Itoa(weight)
}
func canaryValue(t router.Traffic) string { return t.Sticky.ID + "-new" }

// Cookies returns the value of SetCookie for each side. It lasts a day from the last answer.
func Cookies(s router.Split, t router.Traffic) (stable, canary string) {
	const attributes = "; Path=/; Max-Age=86400; HttpOnly"
	name := cookieName(s) + "="
	return name + stableValue(t, t.Weight) + attributes, name + canaryValue(t) + attributes
}

// SetsOurCookie reports whether a value of SetCookie is one of Cookies.
func SetsOurCookie(s router.Split, value string) bool {
	return strings.HasPrefix(value, cookieName(s)+"=")
}

// TestsOurCookie reports whether a pattern is that of a CookieRule.
func TestsOurCookie(s router.Split, pattern string) bool {
	return strings.HasPrefix(pattern, cookieBefore+cookieName(s)+"=")
}

// CookieRule says what percentage of the requests with one cookie goes to the canary.
type CookieRule struct {
	Match  router.Match
	Weight int64
}

// CookieRules returns none unless t is sticky. Of the browsers that the weight before left on the stable side, just so
// many move that the canary has t.Weight of all. A plain second draw would give it more with every step.
func CookieRules(s router.Split, t router.Traffic) []CookieRule {
	if t.Sticky == nil {
		return nil
	}
	with := func(value string) router.Match {
		return router.Match{{Type: router.Cookie, Name: cookieName(s), Value: value}}
	}
	rules := []CookieRule{{with(canaryValue(t)), 100}, {with(stableValue(t, t.Weight)), 0}}
	if from := t.Sticky.From; from > 0 {
		rules = append(rules, CookieRule{with(stableValue(t, from)), Percent(int64(t.Weight-from), int64(100-from))})
	}
	return rules
}
