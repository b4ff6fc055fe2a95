package strictyaml

import (
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"
)

var (
	yamlError     = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)`)
	unknownAnchor = regexp.MustCompile(`^unknown anchor '(.*)' referenced`)
)

// pastingFaults are hard to see, and the parser's own errors do not name them.
// The first group of each pattern is the fault.
var pastingFaults = []struct {
	pattern      *regexp.Regexp
	message, fix string
}{
	{regexp.MustCompile(`(?m)^ *(\t)[ \t]*[^\s#]`), "this line is indented with a tab", "indent with spaces"},
	{regexp.MustCompile(`(?m)^[^#\n]*?(\x{a0})`), "this is a no-break space", "type a plain space in its place"},
	{regexp.MustCompile("(?m)^(```)"), "this is a Markdown code fence", "remove the fence lines"},
	{regexp.MustCompile(`(?m)^[^#"'\n]*?(\{\{|\{%|<%|\$\{)`), "this is a template's placeholder", "render the template with every variable set"},
	{regexp.MustCompile(`([\x00-\x08\x0b\x0c\x0e-\x1f\x7f])`), "this is a control character", "save the file as plain text in UTF-8"},
}

// syntaxProblem locates a parser error, which has a line at best.
func syntaxProblem(err error, text string) *Problem {
	const invalid = "not valid YAML: "
	parts := yamlError.FindStringSubmatch(err.Error())
	anchor := unknownAnchor.FindStringSubmatch(parts[2])
	if anchor != nil {
		// The name is left out: it may be a password that starts with *.
		before, _, _ := strings.Cut(text, "*"+anchor[1])
		return problemAfter(before, "this alias names no anchor", "define the anchor above it, or quote a value that starts with *")
	}
	for _, fault := range pastingFaults {
		match := fault.pattern.FindStringSubmatchIndex(text)
		if match != nil {
			return problemAfter(text[:match[2]], invalid+fault.message, fault.fix)
		}
	}

	fix := "check the indentation, quotes and brackets from this line on"
	if strings.HasPrefix(parts[2], "mapping values are not allowed") {
		fix = `check this line's indentation, and quote a value that ends in a colon or holds ": "`
	} else if strings.HasPrefix(parts[2], "did not find expected alphabetic") {
		fix = `quote a value that starts with * or &, as in "*"`
	}
	line, _ := strconv.Atoi(parts[1])
	return &Problem{Line: max(line, 1), Column: 1, Message: invalid + parts[2], Fix: fix}
}

// problemAfter places a problem just after the given start of the file.
func problemAfter(before, message, fix string) *Problem {
	lastLine := before[strings.LastIndex(before, "\n")+1:]
	return &Problem{Line: strings.Count(before, "\n") + 1, Column: utf8.RuneCountInString(lastLine) + 1, Message: message, Fix: fix}
}
