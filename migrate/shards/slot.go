package shards

import "strings"

const slotCount = 16384

// crcTables drive CRC-16/XMODEM, which Redis Cluster hashes keys with, eight
// bytes at a step: crcTables[n] is the CRC of a byte followed by n zeros.
var crcTables = func() (tables [8][256]uint16) {
	for b := range 256 {
		crc := uint16(b) << 8
		for n := range tables {
			for range 8 {
				crc = crc<<1 ^ 0x1021*(crc>>15)
			}
			tables[n][b] = crc
		}
	}
	return tables
}()

// Slot is the cluster slot of a key.
func Slot(key string) int {
	if open := strings.IndexByte(key, '{'); open >= 0 {
		if tag, _, ok := strings.Cut(key[open+1:], "}"); ok && tag != "" {
			key = tag
		}
	}
	var crc uint16
	t := &crcTables
	for ; len(key) >= 8; key = key[8:] {
		crc = t[7][key[0]^byte(crc>>8)] ^ t[6][key[1]^byte(crc)] ^
			t[5][key[2]] ^ t[4][key[3]] ^ t[3][key[4]] ^ t[2][key[5]] ^ t[1][key[6]] ^ t[0][key[7]]
	}
	for i := range len(key) {
		crc = crc<<8 ^ t[0][key[i]^byte(crc>>8)]
	}
	return int(crc % slotCount)
}
