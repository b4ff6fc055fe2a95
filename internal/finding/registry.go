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
		"Check the address and the network")
	RedisTLS = redis.add("redis-tls", "unknown",
		"The handshake or the certificate failed",
		"Check `redis.tls`, and that the node speaks TLS")
	RedisAuth = redis.add("redis-auth", "unknown",
		"Redis or Sentinel rejected the login",
		"Check the login. Sentinel's is under `redis.sentinel`")
	RedisDenied = redis.add("redis-denied", "unknown",
		"The user lacks a [permission](redis.md#acl-users)",
		"Grant it on that node")
	RedisUnavailable = redis.add("redis-unavailable", "unknown",
		"`LOADING`, `BUSY`, `CLUSTERDOWN` and the like",
		"Wait for the node to recover")
	RedisOutOfMemory = redis.add("redis-out-of-memory", "unknown",
		"A node is [nearly full](redis.md#a-nearly-full-redis), or refused a write",
		"Free memory, or raise `maxmemory`")
	RedisUnsettled = redis.add("redis-unsettled", "unknown",
		"A failover, restart or slot move is under way, or the [addresses](redis.md#addresses) lead to several deployments",
		"Wait for it to end, or correct the addresses")
	RedisMismatch = redis.add("redis-mismatch", "unknown",
		"An address leads to an unexpected server",
		"Check `redis.address_map`, port forwards and proxies")
	RedisError = redis.add("redis-error", "unknown",
		"Any other error from a node",
		"Check the node's log and the database number")
	RedisUnseen = redis.add("redis-unseen", "warn",
		"Replicas, failovers, clients, writes or `apply`'s permissions cannot be seen",
		"Grant the [optional commands](redis.md#optional-commands), and keep the inventory complete")
)

// Records.
var (
	RecordsNone = records.add("records-none", "unknown or warn",
		"No key has the prefix",
		"Check the prefix and the database, or set `records.allow_empty`")
	RecordsLegacy = records.add("records-legacy", "fail",
		"More legacy records than the limit",
		"After the deploy, wait for them to expire")
	RecordsUnverifiable = records.add("records-unverifiable", "warn, fail or unknown",
		"There are unverifiable records. It fails over `max_unverifiable`. In `audit`, a record with no owner is unknown",
		"Look at one with `routegate explain`")
	RecordsOrphaned = records.add("records-orphaned", "fail, unknown or warn",
		"Routes of sandboxes that are gone. It fails over `max_orphaned`, and is unknown if they cannot be counted",
		"Run [`routegate prune`](routes.md#prune)")
	RecordsLegacyNoExpiry = records.add("records-legacy-no-expiry", "warn",
		"Legacy records that will never expire",
		"Prune any that outlast their sandboxes")
	RecordsWithoutOwner = records.add("records-without-owner", "warn",
		"Legacy records that name no publisher",
		"Check that the inventory lists it")
	RecordsLegacyAfterOpen = records.add("records-legacy-after-open", "fail",
		"An owner writes legacy records although the gate is open",
		"Upgrade or stop it")
	RecordsEvicted = records.add("records-evicted", "warn",
		"A node evicted keys while routegate was connected",
		"Raise its `maxmemory`, and run `routegate audit`")
	RecordsOverLimit = records.add("records-over-limit", "unknown or warn",
		"Too many owners or keys for a scan, or records for `--heal`",
		"Check that the prefix matches only routes")
	RecordAbsent = records.add("record-absent", "fail or warn",
		"A sandbox's route is missing or leads elsewhere, or a restore's `--owner` matches nothing",
		"See [On call](on-call.md#a-sandbox-gives-502)")
)

// Scripts.
var (
	ScriptBroken = scripts.add("script-broken", "fail",
		"The script does not compile, or breaks its contract",
		"Correct the script, or the contract that the plan names")
	ScriptUnsafe = scripts.add("script-unsafe", "fail",
		"The script is [unsafe to try](limitations.md#scripts) on a live node",
		"Rewrite it, and update the pin")
	ScriptUnproven = scripts.add("script-unproven", "warn or unknown",
		"The script [needs a server](limitations.md#scripts), and this run was read-only",
		"Run `routegate pin`")
	ScriptMissing = scripts.add("script-missing", "fail or warn",
		"A node lacks a script. Behind a fence, its deletes fail there",
		"Run `routegate pin` or `routegate watch --repin`")
	ScriptEvictions = scripts.add("script-evictions", "warn",
		"A node has evicted scripts, and may evict a pinned one",
		"Find the client that floods `EVAL`, and run `routegate watch --repin`")
	ScriptUnused = scripts.add("script-unused", "warn",
		"Nothing shows that publishers run the pinned scripts",
		"Check the pins with `routegate init --from-go FILE`")
)

// Publishers.
var (
	PublisherOutdated = publishers.add("publisher-outdated", "fail",
		"It answers with an old version, an unlisted commit or another script",
		"Upgrade it, or wait for the deploy")
	PublisherUndecided = publishers.add("publisher-undecided", "unknown",
		"Its build cannot be read or ordered, or its legacy records contradict it",
		"Check `min_version` and the probe's fields, or list its commit")
	PublisherUnreachable = publishers.add("publisher-unreachable", "unknown or warn",
		"No answer, or its name does not resolve",
		"Wait if it is restarting. Otherwise see [A host is lost](on-call.md#a-host-is-lost)")
	PublisherUnreadable = publishers.add("publisher-unreadable", "unknown or warn",
		"Its reply, list of sandboxes or heartbeat cannot be read, or no reply has the `instance_field`",
		"Check the probe's settings, and that the address is a publisher's")
	PublisherUnchecked = publishers.add("publisher-unchecked", "unknown",
		"The round ended first, or this machine could not dial",
		"Allow more time or more open files, and check the probe's token and certificates")
	PublisherNotDialled = publishers.add("publisher-not-dialled", "unknown",
		"An owner is in neither the inventory nor `owner_networks`",
		"Add it to either")
	PublisherNoAddress = publishers.add("publisher-no-address", "unknown",
		"A workload or owner has no usable address, or an address has no port",
		"Set the probe's port, list the host, or add a waiver")
	PublisherNoHeartbeat = publishers.add("publisher-no-heartbeat", "unknown",
		"Under the `heartbeat` probe, a member or owner has no live one",
		"Upgrade it, or waive it if it is gone")
	PublisherSilent = publishers.add("publisher-silent", "warn or unknown",
		"It does not answer, and shows no sign of an old build. Unknown if its last heartbeat was not current",
		"If it is gone, run `routegate prune --dead ID`. If it blocks, add a waiver")
	PublisherAmbiguous = publishers.add("publisher-ambiguous", "unknown",
		"Another instance answers at an owner's address, but the owner may still run",
		"List each publisher's own address. If the owner is gone, waive its instance ID")
	PublisherSharedAddress = publishers.add("publisher-shared-address", "unknown",
		"More pods or allocations than answers at one address",
		"Wait for the old one to end, or narrow the selector or job prefix")
	PublisherDuplicate = publishers.add("publisher-duplicate", "warn",
		"Several addresses answer as one instance",
		"List each publisher's own address, not a load balancer's")
	PublisherReplaced = publishers.add("publisher-replaced", "warn",
		"A later instance has its address, and its records are left",
		"Run `routegate prune`")
	PublisherWaived = publishers.add("publisher-waived", "warn",
		"A waiver excuses it",
		"Remove the waiver when you can")
	PublisherStillWriting = publishers.add("publisher-still-writing", "unknown",
		"It seems to be gone, but it wrote a record or its host sent a command in the last minute",
		"Wait a minute, stop it, or let the probe reach it")
	PublisherRefused = publishers.add("publisher-refused", "warn, fail or unknown",
		"The fence refused deletes. It fails if a current publisher sent them, and only warns of a known old build or a lost script",
		"See [On call](on-call.md#routegatefencerefusing)")
)

// Inventory, roster and waivers.
var (
	InventoryNone = roster.add("inventory-none", "unknown",
		"The plan has no inventory, and connections were not searched",
		"Add an inventory, or [search connections](publishers.md#connections)")
	InventoryFailed = roster.add("inventory-failed", "unknown",
		"A source gave an error or timed out",
		"Fix the source")
	InventoryEmpty = roster.add("inventory-empty", "unknown",
		"A source lists nobody",
		"Correct or remove the source")
	RosterEmpty = roster.add("roster-empty", "unknown",
		"Nothing names a publisher",
		"Add an inventory, and check the Redis address and the prefix")
	RosterTooFew = roster.add("roster-too-few", "fail or unknown",
		"Fewer current publishers than `at_least`, or none answers",
		"Check the inventory and the network, or start more")
	RosterTooLarge = roster.add("roster-too-large", "unknown",
		"More than 50,000 addresses",
		"Narrow the inventory and `owner_networks`")
	RosterNoMatch = roster.add("roster-no-match", "unknown",
		"A value of `--only` matches nobody",
		"Correct the value or the inventory")
	RosterIncomplete = roster.add("roster-incomplete", "unknown or warn",
		"Not every publisher was checked",
		"Run `routegate verify`, or allow more time")
	RosterWrongPrefix = roster.add("roster-wrong-prefix", "unknown",
		"The prefix overlaps `sandbox:catalog:`, which holds the records of E2B's API",
		"Set `records.prefix` to `sandbox:routing:`")
	WaiverExpired = roster.add("waiver-expired", "warn",
		"Its date has passed",
		"Remove or extend it")
	WaiverUnused = roster.add("waiver-unused", "warn",
		"It names nobody who needs it, or a publisher that was not dialled",
		"Remove it from the plan")
)

// Gate.
var (
	GateUnreadable = gate.add("gate-unreadable", "unknown or warn",
		"The gate, history or heartbeats are damaged",
		"Find out what wrote the key. `routegate rollback` replaces a damaged gate")
	GateNewer = gate.add("gate-newer-format", "unknown",
		"A later release of routegate wrote the gate",
		"Use that release")
	GateRolledBack = gate.add("gate-rolled-back", "fail or warn",
		"The gate was rolled back, so old deletes can remove routes",
		"When ready, run `routegate apply --after-rollback`")
	GateContended = gate.add("gate-contended", "unknown or fail",
		"The fleet kept changing, or another run changed the gate",
		"Check `routegate status`, and run `routegate apply` with `--wait`")
	GateUnconfirmed = gate.add("gate-unconfirmed", "unknown",
		"The node failed during the write, so the gate may have changed",
		"Check `routegate status`")
	GateUnreplicated = gate.add("gate-unreplicated", "warn",
		"Replicas did not confirm the change",
		"Check `routegate status` after any failover")
	GateUnacknowledged = gate.add("gate-unacknowledged", "unknown",
		"A library publisher has not applied the change",
		"Check its log")
	GateEvictable = gate.add("gate-evictable", "warn",
		"The eviction policy lets Redis drop the gate",
		"Use `noeviction` or a `volatile-*` policy, or keep `routegate watch` running")
	GateVanished = gate.add("gate-vanished", "warn or fail",
		"Redis lost a change of the gate",
		"Repeat the last `apply` or `rollback`")
	GateOtherEnvironment = gate.add("gate-other-environment", "fail",
		"This Redis belongs to another environment than the plan's",
		"Check the Redis address and the plan")
	GateOtherPlan = gate.add("gate-other-plan", "warn or fail",
		"The plan differs from the open gate. It fails if it asks for less, or before a deploy if the fence would refuse its script",
		"Run `routegate apply`, with `--downgrade` to ask for less on purpose")
)

// Fence.
var (
	FenceMissing = fence.add("fence-missing", "fail",
		"A node lacks the right fence, or a publisher logs in as a user that is not fenced",
		"Check `fence.users`, and run `routegate apply`")
	FenceImpossible = fence.add("fence-impossible", "fail",
		"The server cannot have a fence, the user is missing or [refused](fence.md#users-that-are-refused), or the plan [would do harm](fence.md#the-trial)",
		"Change the user's rules or the plan")
	FenceStale = fence.add("fence-stale", "warn or fail",
		"The user was changed behind the fence, so other services' scripts may be refused. It fails if the selector is gone",
		"Run `routegate apply` or `routegate watch --repin`")
	FenceLeft = fence.add("fence-left", "fail, unknown or warn",
		"A node has a fence that the gate does not ask for, or a rollback could not lift it",
		"Run `routegate watch --repin` or `routegate rollback`, and [save the ACL](fence.md#saved-acls)")
	FenceRecord = fence.add("fence-record", "unknown",
		"The [fence's record](state.md#the-fences-record) is unreadable, newer, or was changed by another run",
		"Wait for the other run, upgrade routegate, or delete an unreadable key")
	FenceLogUnseen = fence.add("fence-log-unseen", "warn",
		"`ACL LOG` cannot be read, so refused deletes go unseen",
		"Grant `+acl|log`")
)

// Prune and restore.
var (
	PruneKept = prune.add("prune-kept", "warn or unknown",
		"Records were left, because no host confirms that their sandboxes are gone",
		"Check that the plan is for this Redis. If their owner is gone, name it with `--dead`")
	PruneOwnerAlive = prune.add("prune-owner-alive", "fail or warn",
		"What was given as dead is an address, or answers or writes. Other signs of life at its host only warn",
		"Leave it out of `--dead`. Put back any deleted records with `--restore FILE --owner ID`")
	PruneUnrecorded = prune.add("prune-unrecorded", "unknown",
		"The history lacks the final count",
		"Keep the report and the backup in its place")
	BackupFailed = prune.add("backup-failed", "unknown",
		"The backup could not be written or read",
		"Check the path and the free space")
	BackupForeign = prune.add("backup-foreign", "fail",
		"The backup is from another Redis, environment or prefix",
		"If the records do belong here, add `--other-redis`")
	BackupTorn = prune.add("backup-torn", "warn",
		"The closing line is missing or wrong. After a kill, the file still holds every deleted record",
		"If the file is a copy, compare it with the original")
)

// Any command.
var (
	BadInput = command.add("bad-input", "unknown",
		"The command exited 2, and overwrote an earlier report. In `watch`: an edited file cannot be used",
		"Correct the flag or the file")
	CutShort = command.add("cut-short", "unknown",
		"`--timeout`, a signal or a local error ended the command",
		"Run it again, or allow more time")
)
