//go:build !linux

package testbed

import "syscall"

// DieWithParent has no equivalent here; test cleanups end the children.
func DieWithParent() *syscall.SysProcAttr { return nil }
