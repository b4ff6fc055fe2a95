package e2e_test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"example.com/routegate/internal/gate"
	"example.com/routegate/internal/testbed/stockfleet"
)

// incident is a fleet of two current publishers under an open gate, and the part of docs/on-call.md that is being followed.
type incident struct {
	*stockWorld
	host, other *stockfleet.Publisher
	// vm runs on host.
	vm stockfleet.VM
	// commands are those of the part, and ran those of them that have been run.
	commands, ran []string
	dir           string
}

// incidents has a case for each part of the page that gives a command.
var incidents = map[string]func(*incident){
	"A sandbox gives 502": func(i *incident) {
		i.follow("explain").exits(0).says("The route is right")

		i.server.Do("DEL", i.vm.Key())
		i.follow("explain").exits(1).says("has no route")
		i.follow("verify").exits(0)
		i.follow("audit").exits(1).says(i.vm.Sandbox)

		i.host.Write(i.vm, longAgo)
		i.host.Leave(i.vm)
		i.follow("explain").exits(1).says("is an orphan")
		i.follow("prune --yes").exits(0)
		i.follow("explain").exits(1).says("There is no such route")

		i.host.Write(i.vm, longAgo)
		i.host.Die()
		i.follow("explain").exits(3).says("It is not known")
	},
	"A host is lost": func(i *incident) {
		i.follow("prune --dead").exits(1)
		i.host.Die()
		i.follow("preflight").exits(0)
		i.follow("audit").exits(3).says("--dead " + i.host.Instance)
		i.follow("prune --yes").exits(0)
		i.hasRoute(true)
		i.follow("prune --dead").exits(0)
		i.hasRoute(false)
		i.follow("prune --restore").exits(0)
		i.hasRoute(true)

		i.host.Replace(stockfleet.Fixed).Write(stockfleet.NewVM(), longAgo)
		i.follow("prune --yes").exits(0)
		i.hasRoute(false)
	},
	"Current publishers cannot delete": func(i *incident) {
		fenced := i.raiseFence(i.other)
		i.server.Do("SCRIPT", "FLUSH")
		i.stopsWithoutDelete(fenced)
		i.follow("preflight").exits(1).says("routegate pin")
		i.follow("pin").exits(0)
		i.follow("preflight").exits(0)

		pins := i.scripts
		i.scripts = strings.Replace(pins, scriptWithFix.SHA1(), "FILL_IN", 1)
		i.follow("rollback").exits(0)
		i.scripts = pins
		i.follow("prune --yes").exits(0)
		i.hasRoute(false)
	},
	"RoutegateGuaranteeBroken": func(i *incident) {
		old := i.stock.Publisher(insideHost(2), stockfleet.Old)
		i.follow("preflight").exits(1).says(old.Endpoint.Addr(), "its guarantee does not hold")
		old.Die()
		i.follow("audit").exits(0)

		i.server.Do("SCRIPT", "FLUSH")
		i.follow("preflight").exits(1).says("its guarantee does not hold")
		i.follow("apply").exits(0)
		i.follow("preflight").exits(0)
	},
	"RoutegateGateVanished": func(i *incident) {
		i.server.Do("DEL", gate.StateKey, i.vm.Key())
		i.follow("status").exits(0).says("WARN", "opened")
		i.follow("apply").exits(0).says("open, epoch")
		i.follow("audit").exits(1).says(i.vm.Sandbox)
	},
	"RoutegateRoutesMissing": func(i *incident) {
		i.server.Do("DEL", i.vm.Key())
		i.follow("audit").exits(1).says(i.vm.Sandbox)
	},
	"RoutegateCheckFails": func(i *incident) {
		i.minVersion = "0.18.0"
		i.follow("preflight").exits(1).says(i.host.Endpoint.Addr(), "its guarantee holds")
	},
	"RoutegateCannotCheck": func(i *incident) {
		old := i.stock.Publisher(insideHost(2), stockfleet.Old)
		old.Write(stockfleet.NewVM(), longAgo)
		old.ClosePort()
		i.follow("preflight").exits(3).says(insideHost(2))
	},
	"RoutegateFenceMissing": func(i *incident) {
		fenced := i.raiseFence(i.other)
		i.server.Do("ACL", "SETUSER", "default", "reset", "on", "nopass", "~*", "&*", "+@all")
		stopDeleting := keepDeleting(i.t, i.other)
		i.follow("apply").exits(0)
		stopDeleting()
		if fenced {
			stockFleet{i.world}.requireFence(true, i.server)
		}
	},
	"RoutegateFenceRefusing": func(i *incident) {
		fenced := i.raiseFence(i.other)
		i.host, i.vm = i.stock.Publisher(insideHost(2), stockfleet.Old), stockfleet.NewVM()
		i.host.Write(i.vm, longAgo)
		i.stopsWithoutDelete(fenced)
		if o := i.follow("preflight").exits(1); fenced {
			o.says("the fence refused 1 delete from " + insideHost(2))
		}
		i.follow("prune --yes").exits(0)
		i.hasRoute(false)
	},
	"RoutegateOrphansNeverExpire": func(i *incident) {
		i.vm.MaxHours = 0
		i.host.Write(i.vm, longAgo)
		i.host.Leave(i.vm)
		i.follow("prune --yes").exits(0)
		i.hasRoute(false)
	},
	"RoutegateWatchStopped": func(i *incident) {
		i.server.Do("DEL", i.vm.Key())
		i.follow("preflight").exits(0)
		i.follow("audit").exits(1).says(i.vm.Sandbox)
	},
	"RoutegateWatchMissing": func(i *incident) {
		i.follow("audit").exits(0)
	},
}

func TestTheOnCallPagesCommandsRun(t *testing.T) {
	t.Parallel()
	page := read(t, repository+"docs/on-call.md")
	for _, heading := range captures(t, `(?m)^##+ (.*)$`, page) {
		commands := commandsIn(sectionOf(t, page, heading))
		if len(commands) == 0 && incidents[heading] == nil {
			continue
		}
		t.Run(heading, func(t *testing.T) {
			t.Parallel()
			if incidents[heading] == nil {
				t.Fatalf("no case runs %q", commands)
			}
			i := newIncident(t, commands)
			incidents[heading](i)
			for _, command := range commands {
				if !slices.Contains(i.ran, command) {
					t.Errorf("the case does not run routegate %s", command)
				}
			}
		})
	}
}

func newIncident(t *testing.T, commands []string) *incident {
	i := &incident{vm: stockfleet.NewVM(), commands: commands, dir: t.TempDir()}
	i.stockWorld, i.other = upgraded(t)
	i.publisherKeys = []string{"owner_networks: [127.0.5.0/24]"}
	i.host = i.stock.Publisher(insideHost(1), stockfleet.Fixed)
	i.host.Write(i.vm, longAgo)
	i.list(i.host)
	i.run("apply").exits(0)
	return i
}

// follow runs the part's first command that begins as given.
func (i *incident) follow(beginning string) outcome {
	i.t.Helper()
	at := slices.IndexFunc(i.commands, func(command string) bool { return strings.HasPrefix(command, beginning) })
	if at < 0 {
		i.t.Fatalf("the page has no routegate %s, only %q", beginning, i.commands)
	}
	i.ran = append(i.ran, i.commands[at])
	local := strings.NewReplacer("SANDBOX", i.vm.Sandbox, "INSTANCE.jsonl", filepath.Join(i.dir, "lost-host.jsonl"), "INSTANCE", i.host.Instance)
	args := shellWords(local.Replace(i.commands[at]))
	if beginning == "prune --yes" {
		// The dated backup would go into the source tree.
		args = append(args, "--backup", filepath.Join(i.t.TempDir(), "pruned.jsonl"))
	}
	o := i.run(append(args, "--format", "text")...)
	i.t.Logf("$ routegate %s\n%s", i.commands[at], o.stdout)
	return o
}

func (i *incident) hasRoute(want bool) {
	i.t.Helper()
	if has := i.server.Do("EXISTS", i.vm.Key()) == "1"; has != want {
		i.t.Fatalf("the sandbox has a route: %t", has)
	}
}

// raiseFence reports false on Redis 6.2, which can have none.
func (w *stockWorld) raiseFence(deleter *stockfleet.Publisher) bool {
	if ancient(w.server) {
		return false
	}
	stopDeleting := keepDeleting(w.t, deleter)
	w.topKeys = append(w.topKeys, "fence: {users: [default]}")
	w.run("apply").exits(0)
	stopDeleting()
	return true
}

// stopsWithoutDelete ends the sandbox, and leaves its route: the fence refuses the delete, or else it is lost.
func (i *incident) stopsWithoutDelete(fenced bool) {
	i.t.Helper()
	i.host.Leave(i.vm)
	if !fenced {
		return
	}
	if _, err := i.host.DeleteRoute(i.vm); err == nil || !strings.Contains(err.Error(), "NOPERM") {
		i.t.Fatalf("want a refusal, got %v", err)
	}
}
