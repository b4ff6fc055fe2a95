package cli

import (
	"context"
	"errors"
	"slices"

	"example.com/routegate/internal/cli/report"
	"example.com/routegate/internal/finding"
	"example.com/routegate/migrate"
)

func validateCommand() command {
	s := &session{view: report.Validate}
	return command{
		name:    "validate",
		summary: "check plans and their scripts offline",
		args:    "[PLAN...]",
		help: `Contacts nothing, runs no inventory command, and needs no secret. Several
plans give one report, which passes only if they all do.

Examples:
  routegate validate
  routegate validate staging.yaml production.yaml`,
		flags:  s.flags(),
		output: &s.output,
		run: func(_ context.Context, in *invocation) error {
			files, err := plansToValidate(s.planPath, in.args)
			if err != nil {
				return err
			}
			results, err := validateEach(in, files)
			err = errors.Join(err, s.output.check(in))
			if err != nil {
				return err
			}
			s.output.finish(in, validationReport(files, results))
			return nil
		},
	}
}

func plansToValidate(flagged string, args []string) ([]string, error) {
	switch {
	case flagged != "" && len(args) > 0:
		return nil, errors.New("validate was given both --plan and arguments: name every plan as an argument")
	case slices.Contains(args, ""):
		return nil, errors.New("validate was given an empty argument\nIf it comes from a variable, check that the variable is set")
	case len(args) > 0:
		return args, nil
	case flagged != "":
		return []string{flagged}, nil
	case hasDefaultPlan():
		return []string{defaultPlan}, nil
	default:
		return nil, noPlan("validate")
	}
}

// validateEach returns a result for each file, or the problems of all that do not load.
func validateEach(in *invocation, files []string) ([]migrate.Result, error) {
	var results []migrate.Result
	var errs []error
	for _, file := range files {
		plan, err := in.readPlan(file)
		if err != nil {
			errs = append(errs, err)
			continue
		}
		rollout := migrate.Rollout{Plan: plan}
		results = append(results, rollout.Validate())
	}
	return results, errors.Join(errs...)
}

// validationReport is one report with one verdict, so that no reader can take the last plan's for all.
func validationReport(files []string, results []migrate.Result) report.Report {
	r := report.Report{Result: results[0], View: report.Validate}
	if len(results) > 1 {
		r.Result = combined(files, results)
	}
	for i, result := range results {
		r.Plans = append(r.Plans, report.Plan{File: files[i], Name: result.Plan, Environment: result.Environment, Verdict: result.Verdict})
	}
	return r
}

// combined has a check for each plan, and findings that name their plan's file.
func combined(files []string, results []migrate.Result) migrate.Result {
	first := results[0]
	all := migrate.Result{Schema: first.Schema, Command: first.Command, At: first.At, Findings: []finding.Finding{}}
	for i, result := range results {
		outcome := migrate.Outcome{Check: migrate.Check(files[i])}
		for _, f := range result.Findings {
			f.Message, f.Group = files[i]+": "+f.Message, ""
			outcome.Findings = append(outcome.Findings, f)
		}
		all.Checks = append(all.Checks, outcome)
		all.Findings = append(all.Findings, outcome.Findings...)
	}
	finding.Sort(all.Findings)
	all.Verdict = finding.Judge(all.Findings)
	return all
}
