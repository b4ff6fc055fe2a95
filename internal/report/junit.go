package report

import (
	"encoding/xml"
	"slices"
	"strings"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/prose"
	"example.com/routegate/migrate"
)

type junitSuite struct {
	Name     string      `xml:"name,attr"`
	Tests    int         `xml:"tests,attr"`
	Failures int         `xml:"failures,attr"`
	Errors   int         `xml:"errors,attr"`
	Cases    []junitCase `xml:"testcase"`
}

type junitCase struct {
	Name    string        `xml:"name,attr"`
	Class   string        `xml:"classname,attr"`
	Failure *junitProblem `xml:"failure"`
	Error   *junitProblem `xml:"error"`
	Output  string        `xml:"system-out,omitempty"`
}

type junitProblem struct {
	Message string `xml:"message,attr"`
	Type    string `xml:"type,attr"`
	Text    string `xml:",chardata"`
}

func renderJUnit(r migrate.Result) []byte {
	suite := junitSuite{Name: "routegate " + prose.Safe(title(r)), Tests: len(r.Checks)}
	for _, outcome := range r.Checks {
		var lines []string
		groups := group(outcome.Findings)
		for _, g := range groups {
			lines = append(lines, strings.ToUpper(string(g.level))+" "+g.message, g.hint)
		}
		lines = slices.DeleteFunc(lines, func(line string) bool { return line == "" })
		c := junitCase{Name: string(outcome.Check), Class: "routegate." + r.Command}
		problem := func() *junitProblem {
			return &junitProblem{groups[0].message, string(groups[0].code), strings.Join(lines, "\n")}
		}
		switch finding.Judge(outcome.Findings) {
		case finding.Failed:
			c.Failure = problem()
			suite.Failures++
		case finding.Undecided:
			c.Error = problem()
			suite.Errors++
		default:
			c.Output = strings.Join(lines, "\n")
		}
		suite.Cases = append(suite.Cases, c)
	}
	text, _ := xml.MarshalIndent(struct { // strings and numbers cannot fail
		XMLName xml.Name   `xml:"testsuites"`
		Suite   junitSuite `xml:"testsuite"`
	}{Suite: suite}, "", "  ")
	return slices.Concat([]byte(xml.Header), text, []byte("\n"))
}
