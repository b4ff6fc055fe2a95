package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/urfave/cli/v2"

	"example.com/routegate/internal/prose"
	"example.com/routegate/plans"
)

func (in *invocation) init() *cli.Command {
	return &cli.Command{
		Name:  "init",
		Usage: "write a starter plan",
		Description: `The plan has the built-in scripts pinned. No file is overwritten.

Example:
  routegate init --plan upgrade.yaml`,
		Flags: []cli.Flag{planFlag("write to `FILE` (default: " + defaultPlan + ")")},
		Action: func(c *cli.Context) error {
			path := cmp.Or(c.String("plan"), defaultPlan)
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
