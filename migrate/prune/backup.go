package prune

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/prose"
	"example.com/routegate/internal/smallfile"
	"example.com/routegate/migrate/scan"
)

// longestLine has room for the largest record, with every byte escaped.
const longestLine = 8 * scan.MaxValue

// Backup is a file that has been read to its end, and found sound.
type Backup struct {
	Path    string
	Header  Header
	Records int
	// Torn is set if the last line is cut short. prune was stopped while
	// it wrote that line, so it had not deleted the record.
	Torn bool
	// Written is the count in the closing line, and 0 if there is no such line.
	Written int

	file *os.File
	size int64
}

// Open reads and checks a whole backup. The caller closes it.
func Open(path string) (*Backup, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a plain file: a backup is read twice, so save it first", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	b := &Backup{Path: path, file: file, size: info.Size()}
	err = b.each(func(Saved) error {
		b.Records++
		return nil
	})
	if err != nil {
		b.Close()
		return nil, err
	}
	return b, nil
}

// Warnings say why the file may not hold every record that was deleted.
func (b *Backup) Warnings() []finding.Finding {
	var what string
	switch {
	case b.Torn:
		what = "ends in a line that is cut short, and was skipped"
	case b.Written == 0:
		what = "has no closing line, so it may be cut short"
	case b.Written != b.Records:
		what = fmt.Sprintf("holds %s, and its closing line counts %d", prose.Count(b.Records, "record"), b.Written)
	default:
		return nil
	}
	return []finding.Finding{{
		Level: finding.Warn, Code: finding.BackupTorn, Subject: b.Path, Message: b.Path + " " + what,
		Hint: "If prune was stopped there, it had deleted nothing more. If this file is a copy, compare it with the original.",
	}}
}

// Close closes the file.
func (b *Backup) Close() { _ = b.file.Close() }

// each reads the file from its start, and gives visit every record.
func (b *Backup) each(visit func(Saved) error) error {
	decoded, err := smallfile.NewTextReader(io.NewSectionReader(b.file, 0, b.size))
	if err != nil {
		return fmt.Errorf("%s: %w", b.Path, err)
	}
	reader := bufio.NewReaderSize(decoded, longestLine)
	sawHeader := false
	for number, atEnd := 1, false; !atEnd; number++ {
		text, err := reader.ReadSlice('\n')
		atEnd = errors.Is(err, io.EOF)
		if errors.Is(err, bufio.ErrBufferFull) {
			return fmt.Errorf("%s:%d: the line is longer than any in a backup", b.Path, number)
		}
		if err != nil && !atEnd {
			return err
		}
		text = bytes.TrimSpace(text)
		if len(text) == 0 {
			continue
		}

		if !sawHeader {
			b.Header, err = parseHeader(text)
			if err != nil {
				return fmt.Errorf("%s:%d: %w", b.Path, number, err)
			}
			sawHeader = true
			continue
		}
		record, err := parseSaved(text)
		closes := false
		if err != nil {
			b.Written, closes = parseClosing(text)
		}
		switch {
		case err == nil:
			err = visit(record)
		case closes:
			err = nil
		case atEnd:
			b.Torn, err = true, nil
		default:
			err = fmt.Errorf("%s:%d: %w\nRestore the other records from a copy without that line", b.Path, number, err)
		}
		if err != nil {
			return err
		}
	}
	if !sawHeader {
		return fmt.Errorf("%s is empty: a prune that leaves an empty backup has deleted nothing", b.Path)
	}
	return nil
}
