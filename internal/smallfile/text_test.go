package smallfile

import (
	"strings"
	"testing"
)

func TestLinesAreTheSameHoweverTheyWereSaved(t *testing.T) {
	for _, saved := range []string{"a\nb", "a\rb", "\ufeffa\r\n\ufeffb", "\xff\xfea\x00\r\x00\n\x00b\x00", "\xfe\xff\x00a\x00\n\x00b"} {
		if got, err := Lines([]byte(saved)); got != "a\nb" || err != nil {
			t.Errorf("%q gives %q, %v", saved, got, err)
		}
	}
}

func TestAnUnsupportedFormIsNamed(t *testing.T) {
	for saved, want := range map[string]string{
		"\x1f\x8b\x08\x00": "gzip", "PK\x03\x04": "zip", "a\x00b\x00": "UTF-16 without", "\xff\xfe\x00\x00a\x00\x00\x00": "UTF-32",
	} {
		if _, err := Text([]byte(saved)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v", saved, err)
		}
	}
}
