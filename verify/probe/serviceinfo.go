package probe

import (
	"fmt"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"
)

// The fields of the ServiceInfo reply that a probe reads.
const (
	fieldServiceID protowire.Number = 2
	fieldVersion   protowire.Number = 3
	fieldCommit    protowire.Number = 4
	fieldStatus    protowire.Number = 51
	fieldRoles     protowire.Number = 52
	fieldStartup   protowire.Number = 53
)

const roleTemplateBuilder = 0

func readServiceInfo(wire []byte) (Answer, error) {
	answer := Answer{Status: statusName(0)}
	texts := map[protowire.Number]*string{fieldServiceID: &answer.Instance, fieldVersion: &answer.Version, fieldCommit: &answer.Commit}
	var roles []byte // varints
	for len(wire) > 0 {
		number, kind, size := protowire.ConsumeField(wire)
		if size < 0 {
			return Answer{}, protowire.ParseError(size)
		}
		_, _, tagSize := protowire.ConsumeTag(wire)
		value := wire[tagSize:size]
		switch {
		case texts[number] != nil && kind == protowire.BytesType:
			*texts[number], _ = protowire.ConsumeString(value)
		case number == fieldStatus && kind == protowire.VarintType:
			code, _ := protowire.ConsumeVarint(value)
			answer.Status = statusName(code)
		case number == fieldRoles && kind == protowire.VarintType:
			roles = append(roles, value...)
		case number == fieldRoles && kind == protowire.BytesType:
			packed, _ := protowire.ConsumeBytes(value)
			roles = append(roles, packed...)
		case number == fieldStartup && kind == protowire.BytesType:
			message, _ := protowire.ConsumeBytes(value)
			var started timestamppb.Timestamp
			if proto.Unmarshal(message, &started) == nil && started.GetSeconds() > 0 {
				answer.Started = started.AsTime()
			}
		}
		wire = wire[size:]
	}
	hasOtherRole := slices.ContainsFunc(roles, func(b byte) bool { return b != roleTemplateBuilder })
	answer.BuildsOnly = len(roles) > 0 && !hasOtherRole
	return answer, nil
}

func statusName(code uint64) string {
	names := [...]string{"healthy", "draining", "unhealthy", "standby", "shutting down", "not ready"}
	if code < uint64(len(names)) {
		return names[code]
	}
	return fmt.Sprintf("status %d", code)
}
