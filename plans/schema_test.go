package plans

import (
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"

	"example.com/routegate/internal/strictyaml"
)

var update = flag.Bool("update", false, "rewrite plan.schema.json from the types")

func TestSchemaMatchesTheTypes(t *testing.T) {
	definitions := map[string]*jsonschema.Schema{}
	root := objectSchema(t, reflect.TypeFor[document](), definitions)
	root.Definitions = definitions
	// A plan with a base may leave out any key that is not inside a list.
	root.If = &jsonschema.Schema{Not: &jsonschema.Schema{Required: []string{"extends"}}}
	root.Then = takeRequired(reflect.TypeFor[document](), root, definitions)
	root.Schema, root.Title = "http://json-schema.org/draft-07/schema#", "routegate plan"
	generated, err := json.MarshalIndent(root, "", "  ")
	if err != nil {
		t.Fatal(err)
	}
	generated = append(generated, '\n')
	if *update {
		if err := os.WriteFile("plan.schema.json", generated, 0o644); err != nil {
			t.Fatal(err)
		}
	} else if !bytes.Equal(generated, bytes.ReplaceAll([]byte(mustRead(t, "plan.schema.json")), []byte("\r\n"), []byte("\n"))) {
		t.Fatal("plan.schema.json has drifted from the types; run: go test ./plans -run TestSchemaMatchesTheTypes -update")
	}
}

// takeRequired moves the required keys of an object, and of the objects in it, to a
// schema of their own. It returns nil if there are none.
func takeRequired(typ reflect.Type, object *jsonschema.Schema, definitions map[string]*jsonschema.Schema) *jsonschema.Schema {
	taken := &jsonschema.Schema{Required: object.Required}
	object.Required = nil
	properties := map[string]*jsonschema.Schema{}
	for _, f := range strictyaml.Fields(typ) {
		inner := f.Type
		if inner.Kind() == reflect.Pointer {
			inner = inner.Elem()
		}
		if inner.Kind() != reflect.Struct {
			continue
		}
		required := takeRequired(inner, definitions[strings.ToLower(inner.Name())], definitions)
		if required != nil {
			properties[f.Key] = required
			taken.Properties = properties
		}
	}
	if taken.Required == nil && taken.Properties == nil {
		return nil
	}
	return taken
}

// schemaOf follows the cases by which strictyaml decodes a value.
func schemaOf(t *testing.T, typ reflect.Type, f strictyaml.Field, definitions map[string]*jsonschema.Schema) *jsonschema.Schema {
	switch {
	case typ == reflect.TypeFor[*TLS]():
		return &jsonschema.Schema{AnyOf: []*jsonschema.Schema{{Type: "boolean"}, schemaOf(t, typ.Elem(), f, definitions)}}
	case typ == reflect.TypeFor[Command]():
		return schemaOf(t, reflect.TypeFor[[]string](), f, definitions)
	case typ.Kind() == reflect.Pointer:
		return schemaOf(t, typ.Elem(), f, definitions)
	case typ.Kind() == reflect.Slice:
		return &jsonschema.Schema{AnyOf: []*jsonschema.Schema{{Type: "array", Items: schemaOf(t, typ.Elem(), f, definitions)}, schemaOf(t, typ.Elem(), f, definitions)}}
	case typ.Kind() == reflect.Map:
		return &jsonschema.Schema{Type: "object", AdditionalProperties: scalarSchema(t, f)}
	case f.Scalar != "":
		return scalarSchema(t, f)
	}
	name := strings.ToLower(typ.Name())
	definitions[name] = objectSchema(t, typ, definitions)
	// Draft 7 ignores whatever stands beside a $ref, a description included.
	return &jsonschema.Schema{AllOf: []*jsonschema.Schema{{Ref: "#/definitions/" + name}}}
}

func objectSchema(t *testing.T, typ reflect.Type, definitions map[string]*jsonschema.Schema) *jsonschema.Schema {
	object := &jsonschema.Schema{Type: "object", Properties: map[string]*jsonschema.Schema{}, AdditionalProperties: &jsonschema.Schema{Not: &jsonschema.Schema{}}}
	for _, f := range strictyaml.Fields(typ) {
		property := schemaOf(t, f.Type, f, definitions)
		if f.Blank {
			property = &jsonschema.Schema{AnyOf: []*jsonschema.Schema{property, {Type: "null"}}}
		}
		property.Description = f.Doc
		if f.Default != "" {
			property.Default = []byte(f.Default)
			if !json.Valid(property.Default) {
				property.Default = []byte(`"` + f.Default + `"`)
			}
		}
		if f.Required {
			object.Required = append(object.Required, f.Key)
		}
		object.Properties[f.Key] = property
		object.PropertyOrder = append(object.PropertyOrder, f.Key)
	}
	return object
}

func scalarSchema(t *testing.T, f strictyaml.Field) *jsonschema.Schema {
	kind, known := format.Scalars[f.Scalar]
	switch {
	case !known:
		t.Fatalf("the key %s names the unknown scalar %q", f.Key, f.Scalar)
	case f.Scalar == "switch":
		return &jsonschema.Schema{Type: "boolean"}
	case f.Scalar == "format":
		return &jsonschema.Schema{Enum: []any{1}}
	case kind.Max > 0:
		return &jsonschema.Schema{Type: "integer", Minimum: new(float64(kind.Min)), Maximum: new(float64(kind.Max))}
	case kind.Choices != nil:
		s := &jsonschema.Schema{}
		for _, choice := range kind.Choices {
			s.Enum = append(s.Enum, choice)
		}
		return s
	}
	// An editor takes 1.10 or 1234567 for a number, where the loader reads the text.
	return &jsonschema.Schema{Types: []string{"string", "number"}, Pattern: kind.Pattern}
}
