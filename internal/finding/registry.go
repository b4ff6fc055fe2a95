package finding

// area is a group of codes with related causes, and one table in docs/findings.md.
type area struct {
	title   string
	entries []entry
}

// entry is what the manual says of one code. Its text is Markdown, with links relative to docs/.
type entry struct {
	code                      Code
	levels, meaning, nextStep string
}

// add registers a code, and returns it.
func (a *area) add(code Code, levels, meaning, nextStep string) Code {
	a.entries = append(a.entries, entry{code, levels, meaning, nextStep})
	return code
}

// The registry. After a change below, run: go test ./internal/finding -update
var (
	redis      = &area{title: "Redis"}
	records    = &area{title: "Records"}
	scripts    = &area{title: "Scripts"}
	publishers = &area{title: "Publishers"}
	roster     = &area{title: "Inventory, roster and waivers"}
	gate       = &area{title: "Gate"}
	fence      = &area{title: "Fence"}
	prune      = &area{title: "Prune and restore"}
	command    = &area{title: "Any command"}

	areas = []*area{redis, records, scripts, publishers, roster, gate, fence, prune, command}
)

// Redis.
var (
	RedisUnreachable = redis.add("redis-unreachable", "unknown",
		"A node gave no answer",
		"Check the address, and that this machine can reach the node")
	RedisTLS = redis.add("redis-tls", "unknown",
		"The handshake or the certificate failed",
		"Check that the node speaks TLS, and the CA, server name and client certificate under `redis.tls`")
	RedisAuth = redis.add("redis-auth", "unknown",
		"Redis or Sentinel rejected the login",
		"Check the user and the password. Sentinel has its own login, under `redis.sentinel`")
	RedisDenied = redis.add("redis-denied", "unknown",
		"The user lacks a [permission](redis.md#the-least-acl)",
		"Grant the permission on that node")
	RedisUnavailable = redis.add("redis-unavailable", "unknown",
		"`LOADING`, `BUSY`, `CLUSTERDOWN` and the like",
		"Run the command again once the node has recovered")
	RedisOutOfMemory = redis.add("redis-out-of-memory", "unknown",
		"A write was refused, or a node lacks the room for a [scan](records.md) or a [proof](scripts.md#near-maxmemory)",
		"Free some memory or raise `maxmemory`, and run the command again")
	RedisUnsettled = redis.add("redis-unsettled", "unknown",
		"A failover, restart or slot move is under way or disturbed three tries; or one address leads to [several servers](redis.md#load-balancers); or the [addresses](redis.md#addresses) disagree",
		"Run the command again once the failover or resharding has ended. List only addresses of one deployment")
	RedisMismatch = redis.add("redis-mismatch", "unknown",
		"An address leads to something other than was expected",
		"Check the address, `redis.address_map` and any port forwards. Connect to Redis itself, not to a proxy")
	RedisError = redis.add("redis-error", "unknown",
		"Any other error from a node",
		"Check the address, the database number and the node's log")
	RedisUnseen = redis.add("redis-unseen", "warn or unknown",
		"Redis did not show its replicas, its replication ID, its clients or its writes. Unknown if `prune` missed writes",
		"Grant the [optional commands](redis.md#optional-commands) if the service allows it, and keep the inventory complete")
)

// Records.
var (
	RecordsNone = records.add("records-none", "unknown or warn",
		"No key has the prefix",
		"Check the prefix, the database and the cluster. If no records are expected, set `records.allow_empty`")
	RecordsLegacy = records.add("records-legacy", "fail",
		"More legacy records than the limit",
		"Once no publisher writes them, wait for them to expire with `--wait`")
	RecordsUnverifiable = records.add("records-unverifiable", "warn or fail",
		"There are unverifiable records; fails over `max_unverifiable`",
		"Look at one with `routegate explain`")
	RecordsOrphaned = records.add("records-orphaned", "fail or unknown",
		"More orphans than `max_orphaned`. Unknown while a publisher that has just gone silent could take them over it",
		"List them with `routegate list --orphaned`, and remove them with `routegate prune`")
	RecordsLegacyNoExpiry = records.add("records-legacy-no-expiry", "warn",
		"Legacy records that will never expire",
		"Have their publisher delete them. If it is gone, run `routegate prune`")
	RecordsWithoutOwner = records.add("records-without-owner", "warn",
		"Legacy records that name no publisher",
		"Make sure that the inventory lists their publisher")
	RecordsLegacyAfterOpen = records.add("records-legacy-after-open", "fail",
		"An owner writes legacy records although the gate is open",
		"Upgrade or stop the publisher that writes them")
	RecordsEvicted = records.add("records-evicted", "warn",
		"A node evicted keys while routegate was connected, or is full and evicting",
		"Raise the node's `maxmemory`, or free some memory")
	RecordsOverLimit = records.add("records-over-limit", "unknown",
		"Too many owners or keys",
		"Check that the prefix matches route records only")
	RecordAbsent = records.add("record-absent", "fail",
		"`explain` found no record, or the `--owner` of a restore matches none",
		"Check the ID and the prefix. If the sandbox still runs, look for an old publisher with `routegate verify`")
)

// Scripts.
var (
	ScriptBroken = scripts.add("script-broken", "fail",
		"The script does not compile, or breaks its contract",
		"Fix the script and its pin, or check that the plan names the right contract")
	ScriptUnsafe = scripts.add("script-unsafe", "fail",
		"The script is [unsafe to try](scripts.md#scripts-that-are-unsafe-to-try) on a live node",
		"Remove the part that the message names, and update the pin")
	ScriptUnproven = scripts.add("script-unproven", "warn or unknown",
		"The script [needs a server](scripts.md#scripts-that-need-a-server), and this run was read-only",
		"Run `routegate pin`, which proves it on Redis and then loads it")
	ScriptMissing = scripts.add("script-missing", "fail or warn",
		"A node lacks a script. `preflight` only warns while the gate is closed, because `apply` will load it",
		"Run `routegate pin`")
	ScriptEvictions = scripts.add("script-evictions", "warn",
		"A node has evicted scripts. A pinned script can be evicted too, if `EVAL` cached it first",
		"Find the client that floods `EVAL`, and keep `routegate watch --repin` running")
	ScriptUnused = scripts.add("script-unused", "warn",
		"No publisher seems to run the scripts that the plan pins",
		"Pin the release's own scripts with `routegate init --from-go FILE`")
)

// Publishers.
var (
	PublisherOutdated = publishers.add("publisher-outdated", "fail",
		"It answers with an old version, an unlisted commit or another script",
		"Upgrade it, or wait for the deploy with `--wait`")
	PublisherUndecided = publishers.add("publisher-undecided", "unknown",
		"The version or commit is missing, unreadable or cannot be ordered, or its legacy records contradict it",
		"Check the fields that the probe reads. If the build has the fix, list its commit under `commits`")
	PublisherUnreachable = publishers.add("publisher-unreachable", "unknown",
		"No answer, or its name does not resolve",
		"Check its name and the probe's settings. If it is gone for good, add a [waiver](publishers.md#waivers)")
	PublisherUnreadable = publishers.add("publisher-unreadable", "unknown",
		"Its reply or its heartbeat cannot be read",
		"Check the probe's type, port, path, token and TLS settings. For a heartbeat of a newer format, upgrade routegate")
	PublisherUnchecked = publishers.add("publisher-unchecked", "unknown",
		"The round ended first, or this machine could not dial",
		"Allow more time or more open files, and run the command again")
	PublisherNotDialled = publishers.add("publisher-not-dialled", "unknown",
		"An owner is in neither the inventory nor `owner_networks`",
		"Add it to the inventory, or its network to `owner_networks`")
	PublisherNoAddress = publishers.add("publisher-no-address", "unknown",
		"A workload or owner has no usable address, or an address has no port",
		"Set the probe's port, or add the host to the inventory. If it is gone for good, add a waiver")
	PublisherNoHeartbeat = publishers.add("publisher-no-heartbeat", "unknown",
		"Under the `heartbeat` probe, a member or owner has no live one",
		"Upgrade it to a build that sends heartbeats. If it is gone for good, add a waiver")
	PublisherSilent = publishers.add("publisher-silent", "unknown or warn",
		"Its heartbeat has stopped. It only warns if the publisher was current",
		"Check that it is meant to be down. If it blocks and is gone for good, add a waiver")
	PublisherAmbiguous = publishers.add("publisher-ambiguous", "unknown",
		"Another instance answers at an owner's address, but that [does not show](publishers.md#states) that the owner is gone",
		"Give the plan each publisher's own address. If the owner is gone for good, add a waiver for its instance ID")
	PublisherSharedAddress = publishers.add("publisher-shared-address", "unknown",
		"More pods or allocations than answers at one address",
		"Wait for the old one to end, or narrow the selector or job prefix")
	PublisherDuplicate = publishers.add("publisher-duplicate", "warn",
		"Several addresses answer as one instance",
		"If a load balancer answers there, list each publisher's own address instead")
	PublisherReplaced = publishers.add("publisher-replaced", "warn",
		"An owner is gone, and its records are orphans",
		"Remove its records with `routegate prune`")
	PublisherWaived = publishers.add("publisher-waived", "warn",
		"A waiver excuses it",
		"Remove the waiver once it is no longer needed")
	PublisherStillWriting = publishers.add("publisher-still-writing", "unknown",
		"It seems to be gone, but it wrote a record or its host sent a command in the last minute",
		"If it has just stopped, wait a minute. Otherwise stop it, or let the probe reach it")
	PublisherRefused = publishers.add("publisher-refused", "warn, fail or unknown",
		"The fence refused its host's deletes. It fails if a current publisher was running there, and is unknown if that cannot be told",
		"Stop an old build, and then run `routegate prune`. For a current one, add its script to the plan and run `routegate apply`")
)

// Inventory, roster and waivers.
var (
	InventoryNone = roster.add("inventory-none", "unknown",
		"The plan has no inventory, and connections were not searched",
		"Add an inventory to the plan, or [search connections](publishers.md#connections)")
	InventoryFailed = roster.add("inventory-failed", "unknown",
		"A source gave an error or timed out",
		"Fix the source, and run the command again")
	InventoryEmpty = roster.add("inventory-empty", "unknown",
		"A source lists nobody",
		"Check its selector, prefix, namespace or contents, or remove it from the plan")
	RosterEmpty = roster.add("roster-empty", "unknown",
		"Nothing names a publisher",
		"Add an inventory to the plan, and check the Redis address and the record prefix")
	RosterTooFew = roster.add("roster-too-few", "fail or unknown",
		"Fewer current publishers than `at_least`. It is unknown if the unchecked ones could make up the number, or if `at_least` is 1",
		"Upgrade or start more publishers, complete the inventory, or run from a machine that can reach them")
	RosterTooLarge = roster.add("roster-too-large", "unknown",
		"More than 50,000 addresses",
		"Narrow the inventory and `owner_networks` to the publishers that share this Redis")
	RosterNoMatch = roster.add("roster-no-match", "unknown",
		"A value of `--only` matches nobody",
		"Correct the value, or add the publisher to the inventory")
	RosterIncomplete = roster.add("roster-incomplete", "unknown",
		"A timeout or an interrupt ended the round",
		"Run the command again, with a longer `--timeout` if that ended it")
	RosterWrongPrefix = roster.add("roster-wrong-prefix", "unknown",
		"The prefix covers or lies within `sandbox:catalog:`, whose records E2B's API service writes and deletes. It applies under the gRPC probe, and to `prune` and `list --orphaned` under any",
		"Set `records.prefix` to `sandbox:routing:`")
	WaiverExpired = roster.add("waiver-expired", "warn",
		"Its date has passed",
		"Remove it from the plan, or extend it if the publisher is still gone")
	WaiverUnused = roster.add("waiver-unused", "warn",
		"It names nobody who needs it, or a publisher that was not dialled",
		"Remove it from the plan")
)

// Gate.
var (
	GateUnreadable = gate.add("gate-unreadable", "unknown or warn",
		"The gate, history or heartbeats are damaged. One damaged history entry only warns",
		"Find out what wrote the key. `routegate rollback` replaces a damaged gate with a closed one")
	GateNewer = gate.add("gate-newer-format", "unknown",
		"A later release of routegate wrote the gate",
		"Use the release of routegate that wrote it")
	GateRolledBack = gate.add("gate-rolled-back", "fail or warn",
		"The gate was rolled back. `rollback` itself warns that old deletes can remove routes again",
		"Once the reason is resolved, run `routegate apply --after-rollback`")
	GateContended = gate.add("gate-contended", "unknown or fail",
		"The fleet or the gate kept changing, or someone else changed the gate right after this run",
		"Check `routegate status`. If the fleet kept changing, run `routegate apply` again with `--wait`")
	GateUnconfirmed = gate.add("gate-unconfirmed", "unknown",
		"The node failed during the write, so the gate may or may not have changed",
		"Check `routegate status`, or run the command again")
	GateUnreplicated = gate.add("gate-unreplicated", "warn",
		"Replicas did not confirm the change",
		"Check their replication, and run `routegate status` after any failover")
	GateUnacknowledged = gate.add("gate-unacknowledged", "unknown or warn",
		"A publisher has not applied the change. Under an open gate, a live one has ten seconds",
		"Check its log, and follow it with `routegate status`")
	GateEvictable = gate.add("gate-evictable", "warn",
		"The eviction policy lets Redis drop the gate",
		"Use `noeviction` or a `volatile-*` policy, or keep `routegate watch` running")
	GateVanished = gate.add("gate-vanished", "warn or fail",
		"Redis lost a change of the gate that the history or a heartbeat shows. A lost rollback still holds",
		"Run `routegate apply` or `routegate rollback` again, whichever was last")
	GateOtherEnvironment = gate.add("gate-other-environment", "fail",
		"This Redis belongs to another environment than the plan's",
		"Check the Redis address and the plan's `environment`")
	GateOtherPlan = gate.add("gate-other-plan", "warn or fail",
		"The open gate's requirement is not the plan's. It fails if the plan asks for less",
		"Check that the plan is up to date, and run `routegate apply`. Add `--downgrade` to ask for less on purpose")
)

// Fence.
var (
	FenceMissing = fence.add("fence-missing", "fail",
		"A node has no fence for a user, or one with other pins than the gate's. Or a publisher logs in as a user that is not fenced",
		"Name the publishers' user in `fence.users`, and run `routegate apply`")
	FenceImpossible = fence.add("fence-impossible", "fail",
		"The user is missing or [refused](fence.md#users-that-are-refused), the server has no selectors, or the plan is [one that would do harm](fence.md)",
		"Change the user's rules or the plan, as the message says")
	FenceStale = fence.add("fence-stale", "warn",
		"The fence holds, but the user's keys have changed since, so other scripts may be refused on the new ones",
		"Run `routegate apply`")
	FenceLeft = fence.add("fence-left", "unknown or warn",
		"The fence could not be lifted on a node. It warns if the fence is up under a closed gate, or if rules that routegate did not write still allow only the pinned scripts",
		"Run `routegate rollback` again when the node answers. Change other rules where they were set")
	FenceRecord = fence.add("fence-record", "unknown",
		"`routegate:{gate}:fence` is unreadable, has a newer format, or was changed by another run",
		"Run the command again once the other run has ended. Upgrade routegate for a newer format, and delete the key if it is unreadable")
	FenceLogUnseen = fence.add("fence-log-unseen", "warn",
		"`ACL LOG` cannot be read, so refused deletes go unseen",
		"Grant `+acl|log`, if the service allows it")
)

// Prune and restore.
var (
	PruneKept = prune.add("prune-kept", "warn, unknown or fail",
		"Records were left out, because they are not known to be orphans or are too large",
		"Check the plan against the Redis address. If the owners are really gone, name them with `--owner`")
	PruneOwnerAlive = prune.add("prune-owner-alive", "fail or unknown",
		"An owner showed life during the run",
		"If it runs, put its records back with `routegate prune --restore FILE --owner ID`")
	PruneUnrecorded = prune.add("prune-unrecorded", "unknown",
		"The history lacks the final count",
		"Keep the report and the backup in its place")
	BackupFailed = prune.add("backup-failed", "unknown",
		"The backup could not be written, or read a second time",
		"Run the command again with `--backup FILE`, in a folder that can be written and has room")
	BackupForeign = prune.add("backup-foreign", "fail",
		"The backup is from another Redis, environment or prefix",
		"Check the Redis address and the plan. If the records do belong in this Redis, add `--other-redis`")
	BackupTorn = prune.add("backup-torn", "warn",
		"The closing line is missing or has another count. After a kill, the file still holds every record that was deleted",
		"If the file is a copy, compare it with the original")
)

// Any command.
var (
	BadInput = command.add("bad-input", "unknown",
		"The command exited 2, and overwrote an earlier report. In `watch`: an edited file cannot be used",
		"Correct the flag or the file that the message names")
	CutShort = command.add("cut-short", "unknown",
		"`--timeout` or a signal ended the command",
		"Run the command again, with a longer `--timeout` if that ended it")
)
