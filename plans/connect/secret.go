package connect

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"

	"example.com/routegate/internal/secret"
	"example.com/routegate/internal/smallfile"
	"example.com/routegate/plans"
)

// usualVariable matches names like E2B_REDIS_PASSWORD_2. Other text may be the
// secret itself, typed where its variable's name belongs.
var usualVariable = regexp.MustCompile(`^([A-Z]{1,16}|[A-Z]\d[A-Z])(_+([A-Z]{1,16}|[A-Z]\d[A-Z]|\d{1,2}))*$`)

// ReadSecret returns the secret, or "" if the plan names none. Its errors hold
// neither the secret nor a name that might be one.
func ReadSecret(s plans.Secret, getenv func(string) string) (secret.Value, error) {
	switch {
	case s.Env != "":
		value := secret.Clean(getenv(s.Env))
		if value != "" {
			return value, nil
		}
		if usualVariable.MatchString(s.Env) {
			return "", fmt.Errorf("the environment variable %s is empty or not set; export it, or change the plan", s.Env)
		}
		return "", errors.New("the environment variable that the plan names is empty or not set; export it, and check that the plan holds its name and not its value")
	case s.File != "":
		return readSecretFile(s)
	}
	return "", nil
}

func readSecretFile(s plans.Secret) (secret.Value, error) {
	path := s.File
	data, err := smallfile.ReadText(path)
	if err != nil {
		// Any other path may be the secret itself, typed where its file's name belongs.
		name, dir := "the file that the plan names", filepath.Dir(path)
		if s.PlainlyPath || exists(path) {
			name = path
		} else if exists(dir) {
			name += " in " + dir
		}
		return "", fmt.Errorf("cannot read %s: %w; give the path of a file that holds only the secret", name, err)
	}
	value := secret.Clean(string(data))
	if value == "" {
		return "", fmt.Errorf("%s is empty; write the secret into it", path)
	}
	return value, nil
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
