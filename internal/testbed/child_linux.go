package testbed

import "syscall"

// DieWithParent makes a child end even when the test process is killed.
func DieWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
