package simfleet

import (
	"time"

	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
)

// wireCodec ignores requests, and sends replies that are already encoded.
type wireCodec struct{}

func (wireCodec) Name() string                               { return "proto" }
func (wireCodec) Marshal(reply any) (mem.BufferSlice, error) { return reply.(mem.BufferSlice), nil }
func (wireCodec) Unmarshal(mem.BufferSlice, any) error       { return nil }

func appendMessage(wire []byte, number protowire.Number, message []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(wire, number, protowire.BytesType), message)
}

// The functions below leave out a zero value, as protobuf does.

func appendText(wire []byte, number protowire.Number, text string) []byte {
	if text == "" {
		return wire
	}
	return protowire.AppendString(protowire.AppendTag(wire, number, protowire.BytesType), text)
}

func appendNumber(wire []byte, number protowire.Number, value uint64) []byte {
	if value == 0 {
		return wire
	}
	return protowire.AppendVarint(protowire.AppendTag(wire, number, protowire.VarintType), value)
}

func appendTime(wire []byte, number protowire.Number, at time.Time) []byte {
	if at.IsZero() {
		return wire
	}
	seconds := appendNumber(make([]byte, 0, 24), 1, uint64(at.Unix()))
	return appendMessage(wire, number, appendNumber(seconds, 2, uint64(at.Nanosecond())))
}
