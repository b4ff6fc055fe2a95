package demo

import (
	"crypto/rand"
	"fmt"
	"strings"

	"github.com/alicebob/miniredis/v2"
	"github.com/alicebob/miniredis/v2/server"

	"example.com/routegate/lua"
)

// keepNulls precedes a built-in script. miniredis decodes a null member to nil,
// where Redis keeps a value; false is the nearest that it can hold.
const keepNulls = `local cjson = {decode = function(text) return cjson.decode((text:gsub('":null', '":false'))) end}` + "\n"

// startRedis runs miniredis on loopback. The two things that routegate needs and
// miniredis lacks are added here, so that the commands make no allowance for it.
func startRedis() (*miniredis.Miniredis, error) {
	embedded, err := miniredis.Run()
	if err != nil {
		return nil, fmt.Errorf("start the embedded Redis: %w", err)
	}
	info := "run_id:" + rand.Text() + "\r\nmaster_replid:" + rand.Text() + "\r\nrole:master\r\ncluster_enabled:0\r\n"
	embedded.Server().SetPreHook(func(peer *server.Peer, command string, args ...string) bool {
		if command == "INFO" {
			peer.WriteBulk(info)
			return true
		}
		for _, script := range lua.Builtins() {
			if command == "EVALSHA" && len(args) > 0 && strings.EqualFold(args[0], script.SHA1()) {
				embedded.Server().Dispatch(peer, append([]string{"EVAL", keepNulls + script.Source}, args[1:]...))
				return true
			}
		}
		return false
	})
	return embedded, nil
}
