package e2e_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"example.com/routegate/internal/testbed/redistest"
	"example.com/routegate/internal/testbed/stockscripts"
)

// TestScripts runs the terminal sessions in testdata. Each has a Redis at $ADDR,
// and the Go files of three releases in $RELEASES.
func TestScripts(t *testing.T) {
	t.Parallel()
	lua, err := filepath.Abs("../../../lua")
	check(t, err)
	servers := map[string]*redistest.Server{}
	sessions, err := filepath.Glob("testdata/*.txtar")
	check(t, err)
	for _, path := range sessions {
		servers["script-"+strings.TrimSuffix(filepath.Base(path), ".txtar")] = redistest.Start(t)
	}
	releases := t.TempDir()
	for name, release := range map[string]stockscripts.Release{
		"old.go": stockscripts.BeforeFix(), "newest.go": stockscripts.Newest(), "three.go": stockscripts.ThreeID(),
	} {
		check(t, os.WriteFile(filepath.Join(releases, name), []byte(release.GoFile()), 0o600))
	}
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			server := servers[filepath.Base(env.WorkDir)]
			env.Setenv("PATH", filepath.Dir(plainBinary)+string(os.PathListSeparator)+env.Getenv("PATH"))
			env.Setenv("ADDR", server.Addr)
			env.Setenv("LUA", lua)
			env.Setenv("RELEASES", releases)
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
