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
	path := defaultPlan
	return command{
		name:    "init",
		summary: "write a starter plan",
		help: `The plan has the built-in scripts pinned. No file is overwritten.

Example:
  routegate init --plan upgrade.yaml`,
		flags: []flag{planFlag(&path, "write to `FILE`")},
		run: func(_ context.Context, in *invocation) error {
			file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
			if errors.Is(err, fs.ErrExist) {
				return fmt.Errorf("%s exists already: name another file with --plan", path)
			}
			if err != nil {
				return err
			}
			_, err = file.Write(plans.Starter())
			if err = errors.Join(err, file.Close()); err != nil {
				return errors.Join(err, os.Remove(path))
			}
			fmt.Fprintf(in.Stdout, "Wrote %s. Fill it in, then run `routegate validate`.\n", prose.Safe(path))
			return nil
		},
	}
}
