package smallfile

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// NewTextReader drops a byte order mark, and turns the UTF-16 that one announces into
// UTF-8. Every text that routegate reads goes through it, except a script.
func NewTextReader(stream io.Reader) (io.Reader, error) {
	text := bufio.NewReader(transform.NewReader(stream, unicode.BOMOverride(transform.Nop)))
	start, err := text.Peek(4)
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return nil, err
	case bytes.HasPrefix(start, []byte("\x1f\x8b")):
		return nil, errors.New("it is compressed with gzip, and has to be unpacked")
	case bytes.HasPrefix(start, []byte("PK\x03\x04")):
		return nil, errors.New("it is a zip archive or an office document, not plain text")
	case bytes.Contains(start, []byte{0}):
		return nil, errors.New("it is UTF-32, UTF-16 without a byte order mark, or not text")
	}
	return text, nil
}

// Text decodes data as NewTextReader does.
func Text(data []byte) ([]byte, error) {
	text, err := NewTextReader(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(text)
}

// Files that were joined with cat have a byte order mark at the start of each part.
var lineBreaks = strings.NewReplacer("\r\n\ufeff", "\n", "\n\ufeff", "\n", "\r\n", "\n", "\r", "\n")

// Lines is Text for what is read line by line. Every line break becomes LF.
func Lines(data []byte) (string, error) {
	text, err := Text(data)
	return lineBreaks.Replace(string(text)), err
}
