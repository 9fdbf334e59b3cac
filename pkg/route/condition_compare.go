package route

import (
	"regexp"
	"strings"
)

// covers reports whether every value that passes have passes want. Gateways differ on whether a pattern
// must match the whole value or a part, so this and excludes say yes only where both readings agree.
func covers(want, have Condition) bool {
	if want.Type == have.Type && want.Value == have.Value {
		return true
	}
	whole, err := regexp.MatchString("^(?:"+want.Value+")$", have.Value)
	return want.isRegex() && !have.isRegex() && err == nil && whole
}

// excludes reports whether no value passes both.
func excludes(a, b Condition) bool {
	if b.isRegex() {
		a, b = b, a
	}
	if !a.isRegex() {
		return a.Value != b.Value
	}
	part, err := regexp.MatchString(a.Value, b.Value)
	return !b.isRegex() && err == nil && !part
}

// The cookie pattern spans the whole header, so it means the same to gateways that match all of a value or a part.
const (
	cookieBefore = `^(?:.*;\s*)?`
	cookieAfter  = `(?:;.*)?$`
	cookieAny    = `[^;]*`
)

// lower turns a cookie into a pattern on the Cookie header.
func lower(c Condition) Condition {
	if c.Type != Cookie {
		return c
	}
	value := regexp.QuoteMeta(c.Value)
	if value == "" {
		value = cookieAny
	}
	return Condition{HeaderRegex, "Cookie", cookieBefore + regexp.QuoteMeta(c.Name) + "=" + value + cookieAfter}
}

// raise is the inverse of lower.
func raise(c Condition) Condition {
	body := strings.TrimSuffix(strings.TrimPrefix(c.Value, cookieBefore), cookieAfter)
	body = regexp.MustCompile(`\\(.)`).ReplaceAllString(strings.TrimSuffix(body, cookieAny), "$1")
	name, value, _ := strings.Cut(body, "=")
	if cookie := (Condition{Cookie, name, value}); lower(cookie) == c {
		return cookie
	}
	return c
}

// underPrefix reports whether a path begins with the whole segments of a prefix.
func underPrefix(path, prefix string) bool {
	return strings.HasPrefix(path+"/", strings.TrimSuffix(prefix, "/")+"/")
}
