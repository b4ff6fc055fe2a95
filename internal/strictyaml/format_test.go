package strictyaml_test

import (
	"errors"
	"reflect"
	"slices"
	"testing"

	"example.com/routegate/internal/mistake"
	"example.com/routegate/internal/strictyaml"
)

type recipe struct {
	Title string   `key:"title,required" as:"word" doc:"a title"`
	Steps []string `key:"steps" as:"path" doc:"files of steps"`
	Oven  *oven    `key:"oven,switch" doc:"the oven's settings"`
}

type oven struct {
	Celsius int `key:"celsius" as:"number" group:"heat" doc:"degrees"`
	GasMark int `key:"gas_mark" as:"number" group:"heat" doc:"a gas mark"`
	Minutes int `key:"minutes" as:"number" default:"30" doc:"a time"`
}

var recipes = &strictyaml.Format{Noun: "recipe", Scalars: map[string]strictyaml.Scalar{
	"path":   strictyaml.Path(),
	"number": strictyaml.Between(1, 300),
	"word": strictyaml.Line(func(text string) (string, error) {
		return text, map[string]error{"typed": mistake.New("a; b", "c; d"), "plain": errors.New("a; b")}[text]
	}),
}}

// decode reads each text as a file named a, b, c and so on, in a folder of the same name.
func decode(t *testing.T, texts ...string) (recipe, []string, strictyaml.Problems) {
	t.Helper()
	var files []*strictyaml.File
	for i, text := range texts {
		name := string(rune('a' + i))
		file, problems := recipes.Parse(name, "/"+name, []byte(text))
		if problems != nil {
			t.Fatal(problems)
		}
		files = append(files, file)
	}
	var r recipe
	paths, problems := recipes.Decode(&r, files...)
	return r, paths, problems
}

func TestFilesOverrideThoseAfterThem(t *testing.T) {
	got, paths, problems := decode(t, "oven: {gas_mark: 4}", "steps: [mix]\noven: true", "title: bread\nsteps: [x, y]\noven: {celsius: 200, minutes: 45}")
	want := recipe{Title: "bread", Steps: []string{"/b/mix"}, Oven: &oven{GasMark: 4, Minutes: 45}}
	if problems != nil || !reflect.DeepEqual(got, want) || !slices.Equal(paths, want.Steps) {
		t.Errorf("got %+v with %+v, %v, %v", got, got.Oven, paths, problems)
	}
	got, _, _ = decode(t, "oven: {}", "oven: false", "title: bread\noven: {minutes: 45}")
	if got.Oven.Minutes != 30 {
		t.Errorf("a mapping inherits past a false: %+v", got.Oven)
	}
}

func TestCauseAndFixAreKeptWhole(t *testing.T) {
	for text, want := range map[string]string{
		"title: typed": "a:1:8: title: a; b\n    c; d",
		"title: plain": "a:1:8: title: a; b\n    give a title",
	} {
		_, _, problems := decode(t, text)
		if problems.Error() != want {
			t.Errorf("got %q, want %q", problems.Error(), want)
		}
	}
}
