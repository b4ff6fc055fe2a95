package e2e_test

import (
	"regexp"
	"strings"
	"testing"
)

// repository is the root of the source tree.
const repository = "../../../"

// shellWords splits a command of the manual, whose only quotes are single ones.
func shellWords(command string) []string {
	words := regexp.MustCompile(`'[^']*'|\S+`).FindAllString(command, -1)
	for i, word := range words {
		words[i] = strings.Trim(word, "'")
	}
	return words
}

// codeBlocks returns a page's blocks in one language, without the indent that a list gives them.
func codeBlocks(page, language string) []string {
	var blocks []string
	for _, block := range regexp.MustCompile("(?s)( *)```"+language+"\n(.*?) *```").FindAllStringSubmatch(page, -1) {
		blocks = append(blocks, regexp.MustCompile("(?m)^"+block[1]).ReplaceAllString(block[2], ""))
	}
	return blocks
}

// commandsIn returns what follows "routegate" in each command of a text, whether in a block or a sentence.
func commandsIn(text string) []string {
	var commands []string
	for _, match := range regexp.MustCompile("(?m)(?:`|^ *(?:\\$ )?)routegate ([a-z][^`\n#|&]*)(`|$|[#|&])").FindAllStringSubmatchIndex(text, -1) {
		inBlock := strings.Count(text[:match[0]], "```")%2 == 1
		if inBlock || text[match[0]] == '`' {
			commands = append(commands, strings.TrimSpace(text[match[2]:match[3]]))
		}
	}
	return commands
}

// consoleStep is a command of a console block, and the lines that the page shows under it.
type consoleStep struct {
	command string
	shown   []string
}

func consoleSteps(page string) []consoleStep {
	var steps []consoleStep
	for line := range strings.Lines(strings.Join(codeBlocks(page, "console"), "")) {
		if command, ok := strings.CutPrefix(strings.TrimSpace(line), "$ "); ok {
			steps = append(steps, consoleStep{command: command})
		} else {
			last := &steps[len(steps)-1]
			last.shown = append(last.shown, strings.TrimSpace(line))
		}
	}
	return steps
}

// showsLine reports whether output has a line as the manual shows it, where "..." stands for any text.
func showsLine(output, shown string) bool {
	return regexp.MustCompile(strings.ReplaceAll(regexp.QuoteMeta(shown), `\.\.\.`, ".*")).MatchString(output)
}

// sectionOf returns the text from a heading up to the next.
func sectionOf(t testing.TB, page, heading string) string {
	t.Helper()
	_, rest, found := strings.Cut(page, "# "+heading+"\n")
	if !found {
		t.Fatalf("the page has no heading %q", heading)
	}
	section, _, _ := strings.Cut(rest, "\n#")
	return section
}

// anchorsOf returns the name by which a link refers to each heading.
func anchorsOf(page string) []string {
	var anchors []string
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)$`).FindAllStringSubmatch(withoutCodeBlocks(page), -1) {
		plain := regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(heading[1]), "")
		anchors = append(anchors, strings.ReplaceAll(plain, " ", "-"))
	}
	return anchors
}

func withoutCodeBlocks(page string) string {
	return regexp.MustCompile("(?s)```.*?```").ReplaceAllString(page, "")
}
