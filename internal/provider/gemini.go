package provider

import (
	"cmp"
	"encoding/json"
	"fmt"
)

// gemini is its generateContent, also as its SDK for Python spells that.
type gemini struct{}

type geminiCall struct {
	ID, Name string
	Args     json.RawMessage
	// These are of a piece of a stream.
	PartialArgs  json.RawMessage
	WillContinue bool
}

func (gemini) lift(text []byte) (t Turn, _ error) {
	var response struct {
		ResponseID, ModelVersion string
		Candidates               []struct {
			finish
			Content struct {
				Parts []struct {
					FunctionCall *geminiCall
					SnakeCall    *geminiCall `json:"function_call"`
				}
			}
		}
	}
	if err := json.Unmarshal(text, &response); err != nil {
		return t, err
	}
	candidate, err := only(response.Candidates, "candidates")
	t.id, t.model = response.ResponseID, response.ModelVersion
	for _, part := range candidate.Content.Parts {
		call := cmp.Or(part.FunctionCall, part.SnakeCall)
		if call == nil {
			continue
		} else if call.WillContinue || present(call.PartialArgs) {
			return t, lacks("whole call")
		}
		madeUp := "gemini_" + call.Name + "_call"
		if len(t.Calls) > 0 {
			madeUp += fmt.Sprint("_", len(t.Calls))
		}
		t.add(call.ID, madeUp, call.Name, call.Args)
	}
	if len(t.Calls) > 0 || isAmong(candidate.reason(), "MALFORMED_FUNCTION_CALL") {
		t.requireReason(candidate.reason(), "STOP")
	}
	return t, err
}

func (gemini) lower(turn *Turn, results []Result) []json.RawMessage {
	return fromUser("parts", each(turn.Calls, func(i int, call Invocation) object {
		key := "output"
		if results[i].Failed {
			key = "error"
		}
		response := object{"name": encode(call.Tool), "response": encode(object{key: results[i].Output})}
		if call.givenID != "" {
			response["id"] = encode(call.givenID)
		}
		return object{"functionResponse": encode(response)}
	}))
}

// export uses parametersJsonSchema, since parameters takes only a part of JSON Schema.
func (gemini) export(tools []Tool) []json.RawMessage {
	return []json.RawMessage{encode(object{"functionDeclarations": encode(each(tools, func(_ int, tool Tool) object {
		return object{"name": encode(tool.Name), "description": encode(tool.Description), "parametersJsonSchema": tool.Parameters}
	}))})}
}
