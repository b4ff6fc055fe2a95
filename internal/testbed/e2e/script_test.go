package e2e_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"example.com/routegate/internal/testbed/redistest"
)

// TestScripts runs the terminal sessions in testdata. Each has a Redis at $ADDR.
func TestScripts(t *testing.T) {
	t.Parallel()
	lua, err := filepath.Abs("../../../lua")
	check(t, err)
	servers := map[string]*redistest.Server{}
	for _, name := range []string{"usage", "plan"} {
		servers["script-"+name] = redistest.Start(t)
	}
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			server := servers[filepath.Base(env.WorkDir)]
			env.Setenv("PATH", filepath.Dir(plainBinary)+string(os.PathListSeparator)+env.Getenv("PATH"))
			env.Setenv("ADDR", server.Addr)
			env.Setenv("LUA", lua)
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			// refused runs routegate, which must exit 2 and leave Redis alone.
			"refused": func(ts *testscript.TestScript, _ bool, args []string) {
				server := servers[filepath.Base(ts.Getenv("WORK"))]
				before := server.Info("total_connections_received")
				ts.Check(ts.Exec("sh", append([]string{"-c", `routegate "$@"; test $? = 2`, "sh"}, args...)...))
				if server.Info("total_connections_received") != before {
					ts.Fatalf("Redis was contacted")
				}
			},
		},
	})
}
