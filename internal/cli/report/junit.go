package report

import (
	"encoding/xml"
	"slices"
	"strings"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/prose"
)

type junitSuite struct {
	Name       string           `xml:"name,attr"`
	Tests      int              `xml:"tests,attr"`
	Failures   int              `xml:"failures,attr"`
	Errors     int              `xml:"errors,attr"`
	Properties *junitProperties `xml:"properties"`
	Cases      []junitCase      `xml:"testcase"`
}

type junitProperties struct {
	List []junitProperty `xml:"property"`
}

type junitProperty struct {
	Name  string `xml:"name,attr"`
	Value string `xml:"value,attr"`
}

// junitTarget is nil for a report without a target, since the schema allows no empty list.
func junitTarget(r Report) *junitProperties {
	var list []junitProperty
	for _, s := range target(r) {
		list = append(list, junitProperty{strings.ToLower(s.label), strings.Join(s.lines, "; ")})
	}
	if list == nil {
		return nil
	}
	return &junitProperties{list}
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

func renderJUnit(r Report, style Style) []byte {
	suite := junitSuite{Name: "routegate " + prose.Safe(title(r)), Tests: len(r.Checks), Properties: junitTarget(r)}
	for _, outcome := range r.Checks {
		var lines []string
		groups := group(outcome.Findings, style)
		for _, g := range groups {
			lines = append(lines, strings.ToUpper(string(g.level))+" "+g.message, g.hint)
		}
		lines = slices.DeleteFunc(lines, func(line string) bool { return line == "" })
		c := junitCase{Name: prose.Safe(string(outcome.Check)), Class: "routegate." + r.Command}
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
