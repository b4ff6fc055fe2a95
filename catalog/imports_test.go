package catalog_test

import (
	"go/build"
	"slices"
	"strings"
	"testing"

	"example.com/routegate/internal/testbed/expect"
)

func TestImportsStaySmall(t *testing.T) {
	allowed := []string{
		"example.com/routegate/internal/gate",
		"example.com/routegate/internal/rediscall",
		"example.com/routegate/internal/route",
		"example.com/routegate/lua",
		"github.com/redis/go-redis/v9",
		"go.opentelemetry.io/otel/attribute",
		"go.opentelemetry.io/otel/metric",
		"go.opentelemetry.io/otel/metric/noop",
	}
	for _, dir := range []string{".", "../lua", "../internal/route", "../internal/gate", "../internal/rediscall"} {
		pkg, err := build.ImportDir(dir, 0)
		expect.NoError(t, err)
		for _, path := range pkg.Imports {
			if root, _, _ := strings.Cut(path, "/"); strings.Contains(root, ".") && !slices.Contains(allowed, path) {
				t.Errorf("%s imports %s", pkg.Name, path)
			}
		}
	}
}
