package strictyaml

import (
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"unicode"

	"example.com/routegate/internal/mistake"
)

// Scalar reads one kind of value. A parse function's errors must not repeat text
// that could be a misplaced secret.
type Scalar struct {
	// AllowBlank lets the text be empty.
	AllowBlank bool
	// A template's placeholder is refused anywhere in the text. Prose is refused
	// only if it is nothing else, and Verbatim text never is.
	Prose, Verbatim bool
	// What a schema can say about the value.
	Pattern  string
	Choices  []string
	Min, Max int

	read   func(text, dir string) (reflect.Value, error)
	typ    reflect.Type
	isPath bool
}

// Exact reads the text as it is.
func Exact[T any](parse func(string) (T, error)) Scalar {
	return Scalar{typ: reflect.TypeFor[T](), read: func(text, _ string) (reflect.Value, error) {
		value, err := parse(text)
		return reflect.ValueOf(value), err
	}}
}

// Line reads one line of printable text, without the space around it.
func Line[T any](parse func(string) (T, error)) Scalar {
	return Exact(func(text string) (value T, err error) {
		text = strings.TrimSpace(text)
		if err := CheckPrintable(text); err != nil {
			return value, err
		}
		return parse(text)
	})
}

// Matching reads a Line that matches a regular expression.
func Matching(pattern string, parse func(string) (string, error), cause, fix string) Scalar {
	form := regexp.MustCompile(pattern)
	s := Line(func(text string) (string, error) {
		if !form.MatchString(text) {
			return "", mistake.New(cause, fix)
		}
		return parse(text)
	})
	s.Pattern = pattern
	return s
}

// OneOf reads one of two or more names, in any case and with any separators, as the value at the same index.
func OneOf[Name ~string, T any](names []Name, values []T) Scalar {
	var choices []string
	for _, name := range names {
		choices = append(choices, string(name))
	}
	s := Line(func(text string) (value T, err error) {
		for i, choice := range choices {
			if fold(text) == fold(choice) {
				return values[i], nil
			}
		}
		last := len(choices) - 1
		return value, mistake.New("not a known value", "write "+strings.Join(choices[:last], ", ")+" or "+choices[last])
	})
	s.Choices = choices
	return s
}

// Path reads a path, relative to the folder of the file that holds it.
func Path() Scalar {
	return Scalar{typ: reflect.TypeFor[string](), isPath: true, read: func(text, dir string) (reflect.Value, error) {
		path, err := ResolvePath(dir, text)
		return reflect.ValueOf(path), err
	}}
}

// ResolvePath joins a relative path to dir, and one that starts with ~/ to the home folder.
func ResolvePath(dir, path string) (string, error) {
	if strings.Contains(path, "-----BEGIN") {
		return "", mistake.New("holds PEM data, not a path", "save it as a file and name that")
	}
	path = strings.TrimSpace(path)
	if err := CheckPrintable(path); err != nil {
		return "", err
	}
	if filepath.IsAbs(path) {
		return path, nil
	}
	rest, inHome := strings.CutPrefix(path, "~/")
	if !inHome {
		return filepath.Join(dir, path), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", mistake.New(err.Error(), "write the path without ~")
	}
	return filepath.Join(home, rest), nil
}

// CheckPrintable refuses text that is not one line of plain UTF-8.
func CheckPrintable(text string) error {
	if strings.Contains(text, "\ufffd") {
		return mistake.New("not valid UTF-8", "save the file as UTF-8")
	}
	if strings.ContainsFunc(text, func(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Bidi_Control) }) {
		return mistake.New("holds a line break or a control character", "write one line of plain text")
	}
	return nil
}

// ParseSwitch reads true, yes, on, 1 and their opposites, in any case.
func ParseSwitch(text string) (bool, error) {
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "true", "t", "yes", "y", "on", "1":
		return true, nil
	case "false", "f", "no", "n", "off", "0":
		return false, nil
	}
	return false, mistake.New("neither true nor false", "write one of the two")
}
