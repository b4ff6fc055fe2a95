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
)

var update = flag.Bool("update", false, "rewrite plan.schema.json from the types")

func TestSchemaMatchesTheTypes(t *testing.T) {
	definitions := map[string]*jsonschema.Schema{}
	root := objectSchema(t, reflect.TypeFor[document](), definitions)
	root.Definitions = definitions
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
	} else if !bytes.Equal(generated, bytes.ReplaceAll(Schema(), []byte("\r\n"), []byte("\n"))) {
		t.Fatal("plan.schema.json has drifted from the types; run: go test ./plans -run TestSchemaMatchesTheTypes -update")
	}
}

// schemaOf follows the cases of decoder.value.
func schemaOf(t *testing.T, typ reflect.Type, f field, definitions map[string]*jsonschema.Schema) *jsonschema.Schema {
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
	case f.scalar != "":
		return scalarSchema(t, f)
	}
	name := strings.ToLower(typ.Name())
	definitions[name] = objectSchema(t, typ, definitions)
	// Draft 7 ignores whatever stands beside a $ref, a description included.
	return &jsonschema.Schema{AllOf: []*jsonschema.Schema{{Ref: "#/definitions/" + name}}}
}

func objectSchema(t *testing.T, typ reflect.Type, definitions map[string]*jsonschema.Schema) *jsonschema.Schema {
	object := &jsonschema.Schema{Type: "object", Properties: map[string]*jsonschema.Schema{}, AdditionalProperties: &jsonschema.Schema{Not: &jsonschema.Schema{}}}
	for _, f := range fieldsOf(typ) {
		property := schemaOf(t, f.typ, f, definitions)
		if f.blank {
			property = &jsonschema.Schema{AnyOf: []*jsonschema.Schema{property, {Type: "null"}}}
		}
		property.Description = f.doc
		if f.fallback != "" {
			if property.Default = []byte(f.fallback); !json.Valid(property.Default) {
				property.Default = []byte(`"` + f.fallback + `"`)
			}
		}
		if f.required {
			object.Required = append(object.Required, f.key)
		}
		object.Properties[f.key] = property
		object.PropertyOrder = append(object.PropertyOrder, f.key)
	}
	return object
}

func scalarSchema(t *testing.T, f field) *jsonschema.Schema {
	kind, known := scalars("")[f.scalar]
	switch {
	case !known:
		t.Fatalf("the key %s names the unknown scalar %q", f.key, f.scalar)
	case f.scalar == "switch":
		return &jsonschema.Schema{Type: "boolean"}
	case f.scalar == "format":
		return &jsonschema.Schema{Enum: []any{1}}
	case kind.max > 0:
		return &jsonschema.Schema{Type: "integer", Minimum: new(float64(kind.min)), Maximum: new(float64(kind.max))}
	case kind.choices != nil:
		s := &jsonschema.Schema{}
		for _, choice := range kind.choices {
			s.Enum = append(s.Enum, choice)
		}
		return s
	}
	// An editor takes 1.10 or 1234567 for a number, where the loader reads the text.
	return &jsonschema.Schema{Types: []string{"string", "number"}, Pattern: kind.pattern}
}
