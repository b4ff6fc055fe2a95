package strictyaml

import (
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"strings"

	"example.com/routegate/internal/mistake"
)

var (
	// grouped matches 10,000 and 10_000.
	grouped = regexp.MustCompile(`^[1-9]\d{0,2}([,_]\d{3})+(\.0+)?$`)
	// dotGrouped matches 1.000, which could be one or a thousand.
	dotGrouped = regexp.MustCompile(`^\+?[1-9]\d{0,2}\.\d{3}$`)
	// decimal also matches 5008.0 and 1e+06, as tools that hold every number as a float print them.
	decimal = regexp.MustCompile(`^[+-]?\d{1,40}(\.\d{0,40})?([eE][+-]?\d{1,3})?$`)
)

// ParseWhole reads a decimal number whose value is exactly a whole one.
func ParseWhole(text string) (n int, ok bool) {
	if grouped.MatchString(text) {
		text = strings.NewReplacer(",", "", "_", "").Replace(text)
	}
	if !decimal.MatchString(text) || dotGrouped.MatchString(text) {
		return 0, false
	}
	exact, ok := new(big.Rat).SetString(text)
	if !ok {
		return 0, false
	}
	n, err := strconv.Atoi(exact.RatString())
	return n, err == nil
}

// Between reads a whole number.
func Between(least, most int) Scalar {
	s := Line(func(text string) (int, error) {
		n, ok := ParseWhole(text)
		if !ok || n < least || n > most {
			return 0, mistake.New("not a whole number in range", fmt.Sprintf("write digits only, from %d to %d", least, most))
		}
		return n, nil
	})
	s.Min, s.Max = least, most
	return s
}
