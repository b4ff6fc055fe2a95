package migrate

// Pruning is prune's section of a result.
type Pruning struct{}
