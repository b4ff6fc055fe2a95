package probe

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"
)

func TestGRPCAgainstBytesWrittenOut(t *testing.T) {
	const wire = "\x0a\x01n" + "\x12\x02id" + "\x1a\x060.16.1" + "\x22\x079f3c2ab" + // fields 1 to 4
		"\x2a\x03abc" + "\xa1\x03\x00\x00\x00\x00\x00\x00\x00\x00" + // fields 5 and 52, to be ignored
		"\x98\x03\x09" // field 51, with a status that is not known yet
	addr := serveGRPC(t, func(_ any, stream grpc.ServerStream) error {
		if method, _ := grpc.MethodFromServerStream(stream); method != "/InfoService/ServiceInfo" {
			t.Errorf("called %s", method)
		}
		if !slices.Equal(metadata.ValueFromIncomingContext(stream.Context(), "authorization"), []string{"Bearer token"}) {
			return status.Error(codes.Unauthenticated, "who is it?")
		}
		var reply emptypb.Empty
		reply.ProtoReflect().SetUnknown([]byte(wire))
		return stream.SendMsg(&reply)
	})

	if got := ask(t, grpcPlan, "token", addr); got.Answer != (Answer{Instance: "id", Version: "0.16.1", Commit: "9f3c2ab", Status: "status 9"}) {
		t.Errorf("%+v", got)
	}
	expect(t, ask(t, grpcPlan, "", addr), Garbled, "gRPC Unauthenticated: who is it?")
}

func TestHTTPFields(t *testing.T) {
	plan := httpPlan
	plan.Path, plan.VersionField, plan.CommitField, plan.InstanceField = "/info?full=1", "build.app.version", "git.commit", "id"
	for body, want := range map[string]Answer{
		`{"build": {"app": {"version": "1.2.3"}}, "git": {"commit": "abc"}, "id": "a", "status": "ok"}`: {Instance: "a", Version: "1.2.3", Commit: "abc", Status: "ok"},
		`{"build": {"app": {"version": 1.10}}, "git.commit": "abc", "id": 7}`:                           {Instance: "7", Version: "1.10", Commit: "abc"},
		`{"build": {"app": "1.2.3"}, "git": {"commit": ["abc"]}, "id": null, "ID": "a", "": "b"}`:       {},

		"\ufeff" + `{"id": "a"}`: {Instance: "a"},
		"\xff\xfe" + strings.Join(strings.Split(`{"id": "a"}`, ""), "\x00") + "\x00": {Instance: "a"},
	} {
		got := ask(t, plan, "token", serve(t, func(w http.ResponseWriter, r *http.Request) {
			if r.RequestURI != plan.Path || r.Header.Get("Authorization") != "Bearer token" {
				t.Errorf("asked for %s with %v", r.RequestURI, r.Header)
			}
			fmt.Fprint(w, body)
		}))
		if got.Outcome != Answered || got.Answer != want {
			t.Errorf("%s: %+v", body, got)
		}
	}
}

func TestHTTPRepliesThatAreNoAnswer(t *testing.T) {
	const good = `{"version": "9f3c2ab"}`
	elsewhere := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("followed a redirect") })
	for _, c := range []struct {
		code          int
		body, problem string
	}{
		{302, good, "HTTP 302"}, {401, good, "HTTP 401"}, {404, good, "HTTP 404"}, {500, good, "HTTP 500"},
		{503, "<html>", "not a JSON object"}, {200, "[]", "not a JSON object"}, {200, good + good, "not a JSON object"}, {200, "", "not a JSON object"},
	} {
		expect(t, ask(t, httpPlan, "", serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", "http://"+elsewhere)
			w.WriteHeader(c.code)
			fmt.Fprint(w, c.body)
		})), Garbled, c.problem)
	}
}
