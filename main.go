// Routegate rolls out lifecycle-bearing route records across a mixed-version fleet.
package main

import (
	"context"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"
	"time"

	"example.com/routegate/internal/cli"
)

func main() {
	ctx, _ := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	go func() {
		<-ctx.Done()
		// Nothing interrupts the opening of a pipe, or a read from a hung file system.
		time.Sleep(900 * time.Millisecond)
		os.Exit(cli.ExitInterrupted)
	}()
	env := cli.Env{Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, Getenv: os.Getenv, SetGCPercent: debug.SetGCPercent}
	os.Exit(cli.Run(ctx, os.Args[1:], env))
}
