package finding

// Causes that lie with a prune or a restore.
const (
	PruneOwnerAlive Code = "prune-owner-alive" // an owner that counted as gone has shown life
	PruneKept       Code = "prune-kept"        // records were left, because they are not known to be orphans
	PruneUnrecorded Code = "prune-unrecorded"  // the history lacks what was done
	BackupFailed    Code = "backup-failed"     // the backup could not be written or read
	BackupForeign   Code = "backup-foreign"    // the backup is from another Redis, environment or prefix
	BackupTorn      Code = "backup-torn"       // the backup's last line is cut short
)
