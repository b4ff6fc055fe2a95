package cli

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"time"
)

func TestHealthFollowsProgress(t *testing.T) {
	state := newWatchState(time.Minute)
	want := func(code int) {
		t.Helper()
		reply := httptest.NewRecorder()
		state.serveHealth(reply, nil)
		if reply.Code != code {
			t.Errorf("got %d, want %d: %s", reply.Code, code, reply.Body)
		}
	}
	want(http.StatusOK)
	state.lastWork = time.Now().Add(-time.Hour)
	want(http.StatusServiceUnavailable)
	state.atWork()
	want(http.StatusOK)
}
