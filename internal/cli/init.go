package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"example.com/routegate/internal/prose"
	"example.com/routegate/plans"
)

func initCommand() command {
	path, goFile := defaultPlan, ""
	return command{
		name:    "init",
		summary: "write a starter plan",
		help: `The plan pins the built-in delete scripts, or with --from-go those of the
release that you deploy. No file is overwritten.

Examples:
  routegate init --plan upgrade.yaml
  routegate init --from-go catalog_redis.go`,
		flags: []flag{
			planFlag(&path, "write to `FILE`"),
			fileFlag(&goFile, "from-go", "pin the delete scripts in this Go `FILE`"),
		},
		run: func(_ context.Context, in *invocation) error { return writeStarter(in, path, goFile) },
	}
}

func writeStarter(in *invocation, path, goFile string) error {
	if path == "-" {
		return errors.New("init writes a file, not standard output: name one with --plan")
	}
	var found release
	var err error
	if goFile != "" {
		found, err = readRelease(goFile, path)
	}
	if err != nil {
		return err
	}
	if err := createFile(path, plans.Starter(found.pins...)); err != nil {
		return err
	}
	for _, line := range found.summary {
		fmt.Fprintln(in.Stdout, prose.Safe(line))
	}
	next := "routegate validate"
	if path != defaultPlan {
		next += " " + prose.Safe(path)
	}
	fmt.Fprintf(in.Stdout, "Wrote %s. Fill it in, then run `%s`.\n", prose.Safe(path), next)
	return nil
}

// createFile writes a new file, and leaves none behind if it fails.
func createFile(path string, data []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists already: name another file with --plan", path)
	}
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	err = errors.Join(err, file.Close())
	if err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}
