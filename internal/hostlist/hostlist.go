package hostlist

import (
	"fmt"
	"strings"

	"example.com/routegate/internal/smallfile"
)

// The limits of one list.
const (
	MaxBytes = 16 << 20
	MaxAddrs = 50_000
)

// Parse reads one address a line, and returns them in order, repeats included.
// Blank lines and # comments are allowed. Any other line is an error, because a
// skipped line could be the one old publisher.
func Parse(data []byte) ([]Addr, error) {
	return parse(data, func(line string) []string { return []string{line} })
}

// ParseWords is Parse for a program's output, where tabs and spaces also separate addresses.
func ParseWords(data []byte) ([]Addr, error) { return parse(data, strings.Fields) }

func parse(data []byte, split func(line string) []string) ([]Addr, error) {
	if len(data) > MaxBytes {
		return nil, fmt.Errorf("the list is larger than %d MiB; it should hold only addresses, one a line", MaxBytes>>20)
	}
	text, err := smallfile.Lines(data)
	if err != nil {
		return nil, fmt.Errorf("%w; save the list as UTF-8", err)
	}

	var addrs []Addr
	number := 0
	for line := range strings.Lines(text) {
		number++
		line, _, _ = strings.Cut(line, "#")
		if strings.TrimSpace(line) == "" {
			continue
		}
		for _, word := range split(line) {
			addr, err := ParseAddr(word)
			if err != nil {
				return nil, fmt.Errorf("line %d: %w", number, err)
			}
			if len(addrs) == MaxAddrs {
				return nil, fmt.Errorf("line %d: the list has more than %d addresses; list only the publishers that share one Redis", number, MaxAddrs)
			}
			addrs = append(addrs, addr)
		}
	}
	return addrs, nil
}
