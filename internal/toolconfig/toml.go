package toolconfig

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// A tomlTable is a document whose keys are not known in advance, in the form that the library gives it.
type tomlTable = map[string]any

// decodeTOML returns an error that quotes nothing from the file, which may hold a secret.
func decodeTOML[T any](path, text string, into *T) error {
	err := toml.Unmarshal([]byte(strings.TrimPrefix(text, "\ufeff")), into)
	if syntax, found := errors.AsType[*toml.DecodeError](err); found {
		line, _ := syntax.Position()
		return fmt.Errorf("line %d of %s cannot be parsed", line, path)
	}
	if err != nil {
		return fmt.Errorf("%s cannot be parsed", path)
	}
	return nil
}

// encodeTOML returns the text of a table that was decoded. It has lost its comments, where old passwords linger.
func encodeTOML(table tomlTable) string {
	text, err := toml.Marshal(table)
	if err != nil {
		return unreadable(err)
	}
	return string(text)
}

// A tomlEdit returns what becomes of a string, given the keys that lead to it. Arrays add no key.
type tomlEdit func(keys []string, value string) (_ string, keep bool)

// editTOML applies an edit to each string in a table.
func editTOML(table tomlTable, edit tomlEdit) { editTOMLValue(nil, table, edit) }

func editTOMLValue(keys []string, value any, edit tomlEdit) (_ any, keep bool) {
	switch value := value.(type) {
	case string:
		return edit(keys, value)
	case []any:
		for i := range value {
			if value[i], keep = editTOMLValue(keys, value[i], edit); !keep {
				return nil, false
			}
		}
	case tomlTable:
		for key := range value {
			if value[key], keep = editTOMLValue(append(slices.Clip(keys), key), value[key], edit); !keep {
				delete(value, key)
			}
		}
	}
	return value, true
}

// mergeTOML lays one table over another, as Cargo does: tables merge, arrays add up, and other values replace.
func mergeTOML(lower, upper tomlTable) {
	for key, value := range upper {
		lowerTable, _ := lower[key].(tomlTable)
		lowerArray, _ := lower[key].([]any)
		upperTable, isTable := value.(tomlTable)
		upperArray, isArray := value.([]any)
		switch {
		case isTable && lowerTable != nil:
			mergeTOML(lowerTable, upperTable)
		case isArray:
			lower[key] = append(lowerArray, upperArray...)
		default:
			lower[key] = value
		}
	}
}

// cleanTOML returns the edited text of a file.
func cleanTOML(path, text string, edit tomlEdit) string {
	table := tomlTable{}
	if err := decodeTOML(path, text, &table); err != nil {
		return unreadable(err)
	}
	editTOML(table, edit)
	return encodeTOML(table)
}
