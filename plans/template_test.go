package plans

import (
	"fmt"
	"reflect"
	"testing"
)

func TestAPlaceholderIsNoValue(t *testing.T) {
	dir := t.TempDir()
	for _, left := range []string{
		"${DEPLOY_ENV}", "${env:-staging}", "$DEPLOY_ENV", "$(DEPLOY_ENV)", "${{ inputs.env }}", "$[[ inputs.env ]]", "{{ .Values.env }}",
		"{% env %}", "[[ .env ]]", "((env))", "<%= env %>", "<< parameters.env >>", "<no value>", "<nil>", "<your-env>", "#{Env}", "%{env}",
		"%(env)s", "%!s(MISSING)", "%DEPLOY_ENV%", "%env.NAME%", "@ENV@", "@deploy.env@", "__ENV__", "CHANGEME", "None", "undefined", "null",
	} {
		for _, line := range []string{
			"environment: %q", "name: %q", "records: {prefix: %q}", "redis: {username: %q}", "redis: {sentinel: {master: %q}}", "fence: {users: [%q]}",
			"  at_least: %q", "  inventory: {file: %q}", "  inventory: {kubernetes: {selector: %q}}", "  inventory: {nomad: {job_prefix: %q}}",
			"  waivers: {publisher: %q, reason: b, until: 2027-02-01}",
		} {
			wantOneProblem(t, dir, edited("", fmt.Sprintf(line, left)), "template's placeholder")
		}
	}
	for _, line := range []string{
		"environment: ${DEPLOY_ENV}", "environment: eu-$STAGE", "environment: {{ env }}", "environment: {{ env }}-eu", "environment: '{env}'",
		"records: {prefix: '${TENANT}:routing:'}", "records: {max_legacy: ${MOST}}", "{% if staging %}",
	} {
		wantOneProblem(t, dir, edited("", line), "template's placeholder")
	}
	wantOneProblem(t, dir, edited("", "redis: {password_env: $MINE}"), "without $")
}

func TestTextThatOnlyLooksLikeAPlaceholder(t *testing.T) {
	dir := t.TempDir()
	for _, line := range []string{
		"records: {prefix: '{sandbox}:routing:'}", "records: {prefix: !!str '$sys:routing:'}", "environment: none",
		"name: costs $5, see <the ticket>", "redis: {url: 'redis://j%C3%A9r%C3%B4me@localhost'}", "  inventory: {file: __tests__/hosts}",
		"  inventory: {kubernetes: {selector: 'app in (a,b)'}}", "  inventory: {command: [sh, -c, 'echo ${HOSTS}', '{{.ip}}']}",
	} {
		mustLoad(t, dir, edited("", line))
	}
	write(t, dir, "base.yaml", edited("", "environment: ${DEPLOY_ENV}"))
	if got := mustLoad(t, dir, "extends: base.yaml\nenvironment: staging").Environment; got != "staging" {
		t.Errorf("a child's value gives %q", got)
	}
}

func TestValuesAsTemplateToolsPrintThem(t *testing.T) {
	dir := t.TempDir()
	limit := func(number string) string { return edited("", "records:\n  max_legacy: "+number) }
	waiver := func(until string) string {
		return edited("", "  waivers: {publisher: a, reason: b, until: '"+until+"'}")
	}
	for printed, plain := range map[string]string{
		limit("1e+06"): limit("1000000"), limit("1.5E7"): limit("15000000"), limit("1.234567e+06"): limit("1234567"),
		limit("100.0"): limit("100"), limit("100.000000"): limit("100"), limit("1,000.00"): limit("1000"), limit("0.0"): limit("0"),
		edited("5008", "5008.0"):                basic(),
		edited("version: 1", "version: 1.0"):    basic(),
		edited("", "  stable_for: 1e+06ms"):     edited("", "  stable_for: 1000s"),
		waiver("2027-02-01 18:00:00 +0000 UTC"): waiver("2027-02-01T18:00:00Z"),
		waiver("2027-02-01 18:00:00 -0600 CST"): waiver("2027-02-02T00:00:00Z"),
	} {
		if got, want := mustLoad(t, dir, printed), mustLoad(t, dir, plain); !reflect.DeepEqual(settings(got), settings(want)) {
			t.Errorf("%s\ngives %+v", printed, got)
		}
	}
	for _, inexact := range []string{"1.5", "1e-1", "10.000", "1.0000000000000000001", "1e+10", "1e999", "1e9999999", ".inf", "NaN", "0x10", "4/2"} {
		wantOneProblem(t, dir, limit(inexact), "not a whole number")
	}
}
