package finding

// The causes that verifying publishers can find.
const (
	PublisherOutdated      Code = "publisher-outdated"
	PublisherUndecided     Code = "publisher-undecided"
	PublisherUnreachable   Code = "publisher-unreachable"
	PublisherUnreadable    Code = "publisher-unreadable"
	PublisherUnchecked     Code = "publisher-unchecked"
	PublisherNotDialled    Code = "publisher-not-dialled"
	PublisherNoAddress     Code = "publisher-no-address"
	PublisherNoHeartbeat   Code = "publisher-no-heartbeat"
	PublisherSilent        Code = "publisher-silent"
	PublisherAmbiguous     Code = "publisher-ambiguous"
	PublisherSharedAddress Code = "publisher-shared-address"
	PublisherDuplicate     Code = "publisher-duplicate"
	PublisherReplaced      Code = "publisher-replaced"
	PublisherWaived        Code = "publisher-waived"
	PublisherStillWriting  Code = "publisher-still-writing"
	PublisherRefused       Code = "publisher-refused"

	InventoryFailed Code = "inventory-failed"
	InventoryEmpty  Code = "inventory-empty"
	InventoryNone   Code = "inventory-none"

	RosterEmpty       Code = "roster-empty"
	RosterTooFew      Code = "roster-too-few"
	RosterTooLarge    Code = "roster-too-large"
	RosterNoMatch     Code = "roster-no-match"
	RosterIncomplete  Code = "roster-incomplete"
	RosterWrongPrefix Code = "roster-wrong-prefix"

	WaiverExpired Code = "waiver-expired"
	WaiverUnused  Code = "waiver-unused"
)
