// Package smallfile reads plans, scripts, secrets and certificates, up to a limit.
// Its errors leave out the path, which may be a secret typed in the wrong place.
package smallfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
)

// MaxBytes is the size of the largest file that is read.
const MaxBytes = 1 << 20

// ErrTooLarge is the error for a file of more than MaxBytes.
var ErrTooLarge = fmt.Errorf("larger than the limit of %d MiB", MaxBytes>>20)

// Read returns a file's exact bytes.
func Read(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, withoutPath(err)
	}
	defer file.Close()
	return ReadAll(file)
}

// ReadAll returns a stream's exact bytes.
func ReadAll(stream io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(stream, MaxBytes+1))
	if len(data) > MaxBytes {
		return nil, ErrTooLarge
	}
	return data, withoutPath(err)
}

// ReadText returns a file as Text does.
func ReadText(path string) ([]byte, error) {
	data, err := Read(path)
	if err != nil {
		return nil, err
	}
	return Text(data)
}

func withoutPath(err error) error {
	pathErr, hasPath := errors.AsType[*fs.PathError](err)
	if hasPath {
		return pathErr.Err
	}
	return err
}
