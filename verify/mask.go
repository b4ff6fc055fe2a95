package verify

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"example.com/routegate/internal/secret"
)

// How much foreign text a result carries, in bytes.
const (
	maxNote    = 80
	maxName    = 260
	maxMessage = 600
)

// mask holds the secrets in every spelling that they can take on their way
// through an address parser or an error, longest first.
type mask []secret.Value

func newMask(secrets []secret.Value) mask {
	var m mask
	for _, s := range secrets {
		quoted := strconv.Quote(string(s))
		m = append(m, s, secret.Value(strings.ToLower(string(s))), secret.Value(quoted[1:len(quoted)-1]))
	}
	slices.SortFunc(m, func(a, b secret.Value) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) })
	return slices.Compact(m)
}

// clean makes foreign text fit for a result: without secrets, then cut to a limit.
func (m mask) clean(text string, limit int) string {
	if text = secret.Scrub(text, m...); len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "..."
}

func (m mask) name(text string) string { return m.clean(text, maxName) }

func (m mask) names(texts []string) []string {
	var names []string
	for _, text := range texts {
		names = append(names, m.name(text))
	}
	slices.Sort(names)
	return slices.Compact(names)
}
