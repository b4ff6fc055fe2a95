package e2e_test

import "testing"

func TestAPasswordMeantForTLSIsNotSentWithoutIt(t *testing.T) {
	t.Parallel()
	w := standalone(t)
	production := variables{"REDIS_TLS_ENABLED": "true", "REDIS_PASSWORD": "hunter2"}
	throwaway := "redis://" + w.server.Addr
	run(t, production, "pin", "--redis", throwaway).exits(0)

	w.server.Do("CONFIG", "SET", "requirepass", "hunter2")
	run(t, production, "pin", "--redis", throwaway).exits(3).says("No password was sent")
	run(t, variables{"REDIS_PASSWORD": "hunter2"}, "pin", "--redis", throwaway).exits(0)
}
