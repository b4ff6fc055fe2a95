package probe

import (
	"bufio"
	"encoding/binary"
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"
)

// The fields of the List reply, and of each entry, that a probe reads. An
// entry's field 1 holds the customer's secrets, and is skipped with all the others.
const (
	fieldEntry protowire.Number = 1

	fieldSandboxID   protowire.Number = 5
	fieldExecutionID protowire.Number = 7
	fieldEnded       protowire.Number = 10
)

const errMalformed = replyError("the reply is malformed")

func readSandboxes(reply *wireMessage) ([]Sandbox, error) {
	var sandboxes []Sandbox
	for reply.left > 0 {
		field, err := reply.next()
		switch {
		case err != nil:
			return nil, err
		case field.number != fieldEntry:
			if err := reply.skip(field); err != nil {
				return nil, err
			}
			continue
		case field.kind != protowire.BytesType:
			return nil, errMalformed
		case len(sandboxes) == MaxListEntries:
			return nil, replyError(fmt.Sprintf("the reply has more than %d entries", MaxListEntries))
		}
		sandbox, err := readSandbox(&wireMessage{in: reply.in, left: field.size})
		if err != nil {
			return nil, err
		}
		sandboxes = append(sandboxes, sandbox)
	}
	return sandboxes, nil
}

func readSandbox(entry *wireMessage) (Sandbox, error) {
	var sandbox Sandbox
	for entry.left > 0 {
		field, err := entry.next()
		if err != nil {
			return Sandbox{}, err
		}
		switch field.number {
		case fieldSandboxID:
			sandbox.ID, err = entry.id(field)
		case fieldExecutionID:
			sandbox.Execution, err = entry.id(field)
		case fieldEnded:
			sandbox.Ended, err = field.flag()
		default:
			err = entry.skip(field)
		}
		if err != nil {
			return Sandbox{}, err
		}
	}
	if sandbox.ID == "" {
		return Sandbox{}, replyError("an entry has no sandbox ID")
	}
	return sandbox, nil
}

// wireMessage is a protobuf message that is read as it arrives.
type wireMessage struct {
	in *bufio.Reader
	// left is how many of its bytes follow the current field.
	left int
}

// wireField is the start of a field. Its size bytes must be read or skipped before the next field.
type wireField struct {
	number protowire.Number
	kind   protowire.Type
	varint uint64
	size   int
}

func (m *wireMessage) next() (wireField, error) {
	tag, err := m.varint()
	if err != nil {
		return wireField{}, err
	}
	var field wireField
	var size uint64
	field.number, field.kind = protowire.DecodeTag(tag)
	switch field.kind {
	case protowire.VarintType:
		field.varint, err = m.varint()
	case protowire.BytesType:
		size, err = m.varint()
	case protowire.Fixed32Type:
		size = 4
	case protowire.Fixed64Type:
		size = 8
	default:
		err = errMalformed
	}
	if err != nil {
		return wireField{}, err
	}
	if !field.number.IsValid() || size > uint64(m.left) {
		return wireField{}, errMalformed
	}
	field.size = int(size)
	m.left -= field.size
	return field, nil
}

func (m *wireMessage) varint() (uint64, error) {
	ahead, err := m.in.Peek(min(m.left, binary.MaxVarintLen64))
	if err != nil {
		return 0, err
	}
	value, size := protowire.ConsumeVarint(ahead)
	if size < 0 {
		return 0, errMalformed
	}
	m.left -= size
	_, err = m.in.Discard(size)
	return value, err
}

func (m *wireMessage) skip(field wireField) error {
	_, err := m.in.Discard(field.size)
	return err
}

func (m *wireMessage) id(field wireField) (string, error) {
	if field.kind != protowire.BytesType {
		return "", errMalformed
	}
	if field.size > MaxFieldBytes {
		return "", replyError(fmt.Sprintf("an ID is longer than %d bytes", MaxFieldBytes))
	}
	text, err := m.in.Peek(field.size)
	if err != nil {
		return "", err
	}
	id := string(text)
	return id, m.skip(field)
}

func (f wireField) flag() (bool, error) {
	if f.kind != protowire.VarintType {
		return false, errMalformed
	}
	return f.varint != 0, nil
}
