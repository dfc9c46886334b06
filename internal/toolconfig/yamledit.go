package toolconfig

import (
	"errors"
	"slices"

	"go.yaml.in/yaml/v3"
)

// maxYAMLNodes bounds a file once its aliases are written out, and maxYAMLDepth its nesting.
const maxYAMLNodes, maxYAMLDepth = 100_000, 50

var errYAMLSize = errors.New("it is nested too deeply, or has too many values")

// editYAML returns a YAML file with its settings edited, and without its comments.
func editYAML(text string, edit editor) (string, error) {
	var document yaml.Node
	if yaml.Unmarshal([]byte(text), &document) != nil {
		return "", errors.New("it is not valid YAML") // the parser's error could quote a secret
	}
	if len(document.Content) == 0 {
		return "", nil
	}
	copier := yamlCopier{edit: edit}
	top := copier.copy(document.Content[0], nil, 0)
	if copier.nodes > maxYAMLNodes {
		return "", errYAMLSize
	}
	if top == nil || top.Kind == yaml.MappingNode && len(top.Content) == 0 || top.ShortTag() == "!!null" {
		return "", nil
	}
	if top.Kind != yaml.MappingNode {
		return "", errors.New("it is not a YAML mapping")
	}
	top.Style = 0 // so that more settings can be appended as lines
	edited, err := yaml.Marshal(top)
	return string(edited), err
}

type yamlCopier struct {
	edit  editor
	nodes int
}

// copy returns an edited copy of a node, or nil if the node is left out.
func (c *yamlCopier) copy(node *yaml.Node, keys []string, depth int) *yaml.Node {
	c.nodes++
	if depth > maxYAMLDepth {
		c.nodes += maxYAMLNodes
	}
	if c.nodes > maxYAMLNodes {
		return nil
	}
	copied := &yaml.Node{Kind: node.Kind, Style: node.Style &^ yaml.TaggedStyle}
	switch node.Kind {
	case yaml.AliasNode:
		return c.copy(node.Alias, keys, depth+1)
	case yaml.MappingNode:
		for pair := range slices.Chunk(node.Content, 2) {
			key := &yaml.Node{Kind: yaml.ScalarNode, Style: pair[0].Style, Value: WithoutPasswords(pair[0].Value)}
			if value := c.copy(pair[1], append(slices.Clip(keys), pair[0].Value), depth+1); value != nil {
				copied.Content = append(copied.Content, key, value)
			}
		}
	case yaml.SequenceNode:
		for _, item := range node.Content {
			if value := c.copy(item, keys, depth+1); value != nil {
				copied.Content = append(copied.Content, value)
			}
		}
	default:
		value, keep := node.Value, true
		if len(keys) > 0 {
			value, keep = c.edit(keys, node.Value)
		}
		if !keep {
			return nil
		}
		copied.Value = value
	}
	return copied
}
