package feed

import "context"

// Follow follows every write from now on, for a caller that needs no count. It does nothing while the feed is sound.
func (f *Feed) Follow(ctx context.Context) {
	if f.following == nil || f.following.life.Err() != nil {
		f.Close()
		f.following, f.unfollowed = f.follow(ctx)
	}
}

// Follows reports whether the feed has started. CatchUp tells whether it has broken since.
func (f *Feed) Follows() bool { return f.following != nil }
