package route

import (
	"encoding/binary"
	"encoding/json"
	"math/bits"
	"strconv"
	"strings"
	"unicode/utf16"
)

// maxDepth is how deep cjson nests.
const maxDepth = 1000

// parser validates JSON and picks out a record's fields in one pass, with no
// allocation unless a wanted string has escapes. General parsers differ from
// cjson on duplicates, surrogates and depth, and need a second pass to validate.
//
// Its methods take the offset of a token and return the offset after it, or -1.
type parser struct {
	text   string
	record Record
	// beyondLua is set by strict JSON that cjson rejects.
	beyondLua bool
	// escaped tells whether the last string had escapes.
	escaped bool
}

// at returns the byte at i, or 0 at the end.
func (p *parser) at(i int) byte {
	if uint(i) < uint(len(p.text)) {
		return p.text[i]
	}
	return 0
}

func (p *parser) space(i int) int {
	for c := p.at(i); c <= ' ' && (c == ' ' || c == '\n' || c == '\t' || c == '\r'); c = p.at(i) {
		i++
	}
	return i
}

func (p *parser) value(i, depth int) int {
	switch c := p.at(i); c {
	case '"':
		return p.string(i)
	case '{', '[':
		if depth == maxDepth {
			p.beyondLua = true
		}
		if depth == 10*maxDepth { // bounds the stack
			return -1
		}
		return p.container(i, depth+1)
	case 't':
		return p.word(i, "true")
	case 'f':
		return p.word(i, "false")
	case 'n':
		return p.word(i, "null")
	default:
		return p.number(i)
	}
}

func (p *parser) container(i, depth int) int {
	object, closer := p.at(i) == '{', p.at(i)+2 // ASCII puts each closing bracket two after its opener
	if i = p.space(i + 1); p.at(i) == closer {
		return i + 1
	}
	for {
		if object {
			i = p.member(i, depth)
		} else {
			i = p.value(i, depth)
		}
		switch i = p.space(i); p.at(i) {
		case ',':
			i = p.space(i + 1)
		case closer:
			return i + 1
		default:
			return -1
		}
	}
}

func (p *parser) member(i, depth int) int {
	if p.at(i) != '"' {
		return -1
	}
	end := p.string(i)
	colon := p.space(end)
	if p.at(colon) != ':' {
		return -1
	}
	name := ""
	if depth == 1 {
		name = p.unquote(i, end)
	}
	start := p.space(colon + 1)
	end = p.value(start, depth)
	if end >= 0 {
		p.keep(name, start, end)
	}
	return end
}

// unquote returns the text of the string that was read last.
func (p *parser) unquote(start, end int) string {
	if !p.escaped {
		return p.text[start+1 : end-1]
	}
	var text string
	_ = json.Unmarshal([]byte(p.text[start:end]), &text) // validated already
	return text
}

func (p *parser) string(i int) int {
	p.escaped = false
	for i++; i > 0; i = p.escape(i) {
		if i = skipPlain(p.text, i); p.at(i) == '"' {
			return i + 1
		}
	}
	return -1
}

// skipPlain returns the offset of the first quote, backslash or control byte from i on.
func skipPlain(text string, i int) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	for ; i+8 <= len(text); i += 8 {
		word := binary.LittleEndian.Uint64([]byte(text[i : i+8]))
		// Each subtraction borrows, and sets the high bit, first at a byte that is sought.
		if found := (((word ^ ones*'"') - ones) | ((word ^ ones*'\\') - ones) | (word - ones*' ')) &^ word & highs; found != 0 {
			return i + bits.TrailingZeros64(found)/8
		}
	}
	for i < len(text) && text[i] >= ' ' && text[i] != '"' && text[i] != '\\' {
		i++
	}
	return i
}

func (p *parser) escape(i int) int {
	p.escaped = true
	if p.at(i) == '\\' && strings.IndexByte(`"\/bfnrt`, p.at(i+1)) >= 0 {
		return i + 2
	}
	unit := p.codeUnit(i)
	if unit < 0 {
		return -1
	}
	if utf16.IsSurrogate(unit) {
		if utf16.DecodeRune(unit, p.codeUnit(i+6)) > 0xFFFF {
			return i + 12
		}
		p.beyondLua = true
	}
	return i + 6
}

// codeUnit reads \uXXXX, or returns -1.
func (p *parser) codeUnit(i int) rune {
	if i+6 > len(p.text) || p.text[i:i+2] != `\u` {
		return -1
	}
	unit, err := strconv.ParseUint(p.text[i+2:i+6], 16, 16)
	if err != nil {
		return -1
	}
	return rune(unit)
}

func (p *parser) word(i int, word string) int {
	if !strings.HasPrefix(p.text[i:], word) {
		return -1
	}
	return i + len(word)
}

func (p *parser) number(i int) int {
	if p.at(i) == '-' {
		i++
	}
	if p.at(i) == '0' {
		i++
	} else {
		i = p.digits(i)
	}
	if p.at(i) == '.' {
		i = p.digits(i + 1)
	}
	if p.at(i)|0x20 == 'e' {
		if i++; p.at(i) == '+' || p.at(i) == '-' {
			i++
		}
		i = p.digits(i)
	}
	return i
}

func (p *parser) digits(i int) int {
	start := i
	for p.at(i)-'0' <= 9 {
		i++
	}
	if i == start {
		return -1
	}
	return i
}
