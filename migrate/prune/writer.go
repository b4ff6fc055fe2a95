package prune

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

// Writer adds records to a new backup. The file is created for the first of them.
type Writer struct {
	// wanted is the operator's path, or "" for a dated name in the working folder.
	wanted string
	header Header
	file   *os.File
	buffer bytes.Buffer
	digest hash.Hash
	// records counts those on disk. failed is set once a write has failed, which may have left half a line.
	records int
	failed  bool
}

// NewWriter touches no file yet.
func NewWriter(path string, header Header) *Writer {
	header.Format, header.Version, header.CreatedAt = formatName, formatVersion, time.Now().UTC().Truncate(time.Second)
	return &Writer{wanted: path, header: header, digest: sha256.New()}
}

// Path is "" until the file exists.
func (w *Writer) Path() string {
	if w.file == nil {
		return ""
	}
	return w.file.Name()
}

// SHA256 is the digest of what has been written, or "" until the file exists.
func (w *Writer) SHA256() string {
	if w.file == nil {
		return ""
	}
	return hex.EncodeToString(w.digest.Sum(nil))
}

// Save returns nil only once the records are on disk, and the file is still in its place.
func (w *Writer) Save(records []Saved) error {
	w.buffer.Reset()
	encoder := json.NewEncoder(&w.buffer)
	encoder.SetEscapeHTML(false)
	first := w.file == nil
	if first {
		if err := encoder.Encode(w.header); err != nil {
			return err
		}
	}
	for _, record := range records {
		if err := encoder.Encode(record.line()); err != nil {
			return err
		}
	}
	if first {
		if err := w.create(); err != nil {
			return err
		}
	}

	if err := w.append(w.buffer.Bytes()); err != nil {
		return err
	}
	w.records += len(records)
	if first {
		return syncFolderOf(w.Path())
	}
	return nil
}

// finish writes the closing line, if there is a sound file to close.
func (w *Writer) finish() error {
	if w.file == nil || w.failed {
		return nil
	}
	text, err := json.Marshal(closing{Records: &w.records})
	if err != nil {
		return err
	}
	return w.append(append(text, '\n'))
}

func (w *Writer) append(text []byte) error {
	written, err := w.file.Write(text)
	w.digest.Write(text[:written])
	err = cmp.Or(err, w.file.Sync(), w.checkInPlace())
	w.failed = err != nil
	return err
}

// Lost reports whether the file was created, and is no longer in its place.
func (w *Writer) Lost() bool { return w.file != nil && w.checkInPlace() != nil }

// Close loses nothing, since Save has synced every record.
func (w *Writer) Close() {
	if w.file != nil {
		_ = w.file.Close()
	}
}

func (w *Writer) create() (err error) {
	if w.wanted != "" {
		w.file, err = createNew(w.wanted)
		return err
	}
	stem := "routegate-prune-" + w.header.CreatedAt.Format("20060102T150405Z")
	w.file, err = createNew(stem + ".jsonl")
	for n := 2; errors.Is(err, fs.ErrExist); n++ {
		w.file, err = createNew(fmt.Sprintf("%s-%d.jsonl", stem, n))
	}
	return err
}

// createNew fails if anything has the name, even a link that leads nowhere.
func createNew(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
}

// syncFolderOf makes a new file's name survive a power cut.
func syncFolderOf(path string) error {
	dir, _ := filepath.Split(path) // not cleaned: ".." after a link leaves the link's target
	folder, err := os.Open(dir + ".")
	if err != nil {
		return err
	}
	defer folder.Close()
	return folder.Sync()
}

// checkInPlace notices a file that has been removed: writing to it still succeeds, and saves nothing.
func (w *Writer) checkInPlace() error {
	open, err := w.file.Stat()
	if err != nil {
		return err
	}
	named, err := os.Stat(w.Path())
	if err != nil || !os.SameFile(open, named) {
		return fmt.Errorf("%s has been moved, replaced or removed", w.Path())
	}
	return nil
}
