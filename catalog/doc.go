// Package catalog is what a publisher imports to write and delete sandbox
// routes safely.
//
// A [Publisher] is called when a VM starts and when it stops. It can follow the
// gate, writing legacy records until the whole fleet is ready for
// lifecycle-bearing ones. A [Store] is the plain record access beneath it.
// Only the routegate command changes the gate.
//
// The caller owns the Redis client, and closes it.
package catalog
