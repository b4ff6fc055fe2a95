package plans

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"example.com/routegate/internal/secret"
)

// usualVariable matches names like E2B_REDIS_PASSWORD_2. Other text may be the
// secret itself, typed where its variable's name belongs.
var usualVariable = regexp.MustCompile(`^([A-Z]{1,16}|[A-Z]\d[A-Z])(_+([A-Z]{1,16}|[A-Z]\d[A-Z]|\d{1,2}))*$`)

// Read returns the secret, or "" if the plan names none. Its errors hold
// neither the secret nor a name that might be one.
func (s Secret) Read(getenv func(string) string) (secret.Value, error) {
	switch {
	case s.Env != "":
		if value := getenv(s.Env); value != "" {
			return secret.Value(value), nil
		}
		if usualVariable.MatchString(s.Env) {
			return "", fmt.Errorf("the environment variable %s is empty or not set; export it, or change the plan", s.Env)
		}
		return "", errors.New("the environment variable that the plan names is empty or not set; export it, and check that the plan holds its name and not its value")
	case s.File != "":
		return readSecretFile(s.File)
	}
	return "", nil
}

func readSecretFile(path string) (secret.Value, error) {
	data, err := readText(path)
	if err != nil {
		// Only a path that exists is known not to be the secret itself.
		name := "the file that the plan names"
		if exists(path) {
			name = path
		} else if dir := filepath.Dir(path); exists(dir) {
			name += " in " + dir
		}
		return "", fmt.Errorf("cannot read %s: %w; give the path of a file that holds only the secret", name, err)
	}
	value := strings.TrimSuffix(strings.TrimSuffix(string(data), "\n"), "\r")
	if value == "" {
		return "", fmt.Errorf("%s is empty; write the secret into it", path)
	}
	return secret.Value(value), nil
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
