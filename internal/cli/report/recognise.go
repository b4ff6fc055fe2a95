package report

import "regexp"

// OpeningBytes is how much of a file Recognise needs.
const OpeningBytes = 512

// opening matches the start of a report in text or Markdown, JSON, JUnit and Prometheus.
var opening = regexp.MustCompile(`(?s)^(` +
	`(## )?(PASS|FAIL|UNKNOWN)[ :] [a-z]` +
	`|\{\s*"schema": ?\d+,\s*"command":` +
	`|<\?xml .*<testsuite name="routegate ` +
	`|# HELP routegate_)`)

// Recognise reports whether a file that starts with these bytes is a report, in any format.
func Recognise(start []byte) bool { return opening.Match(start) }
