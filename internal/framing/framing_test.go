package framing

import (
	"bytes"
	"crypto/ed25519"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/chio-node/chio-node/capability"
	"github.com/chio-node/chio-node/internal/canonical"
	"github.com/chio-node/chio-node/internal/testhost"
)

func request(t testing.TB) AgentMessage {
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	token, err := capability.Issue(key, capability.KeyOf(key), capability.Scope{}, time.Unix(1, 0), time.Unix(2, 0))
	testhost.Must(t, err)
	return AgentMessage{Type: ToolCallRequest, ID: "r1", Token: &token, Server: "s", Tool: "t", Params: []byte(`{}`)}
}

func TestFramesSurviveAnyReadsAndNoCutPassesForAnEnd(t *testing.T) {
	random, call := rand.New(rand.NewPCG(13, 1)), request(t)
	for range 200 {
		var sent []AgentMessage
		var stream []byte
		borders := map[int]int{0: 0}
		for range 1 + random.IntN(4) {
			call.ID = fmt.Sprint("é\n", random.Uint64())
			call.Params = fmt.Appendf(nil, `{"a":%d,"b":%q}`, random.Int64(), strings.Repeat("<", random.IntN(2000)))
			m := []AgentMessage{call, call, {Type: Heartbeat}, {Type: ListCapabilities}}[random.IntN(4)]
			frame, err := Encode(m)
			testhost.Must(t, err)
			sent, stream = append(sent, m), append(stream, frame...)
			borders[len(stream)] = len(sent)
		}
		for _, cut := range []int{len(stream), random.IntN(len(stream)), random.IntN(headerSize + 1)} {
			from, count := iotest.HalfReader(bytes.NewReader(stream[:cut])), 0
			text, err := ReadFrame(from)
			for ; err == nil; text, err = ReadFrame(from) {
				if m, err := ParseAgent(text); err != nil || !reflect.DeepEqual(m, sent[count]) {
					t.Fatalf("%s was read as %+v, %v", text, m, err)
				}
				count++
			}
			if whole, atBorder := borders[cut]; atBorder && (count != whole || !errors.Is(err, io.EOF)) || !atBorder && !errors.Is(err, io.ErrUnexpectedEOF) {
				t.Fatalf("cut at %d of %v: %d messages, then %v", cut, borders, count, err)
			}
		}
	}
}

func TestTheLimitIsExact(t *testing.T) {
	m := KernelMessage{Type: CapabilityRevoked, ID: "a"}
	short, _ := Encode(m)
	m.ID += strings.Repeat("a", MaxFrame+headerSize-len(short))
	frame, err := Encode(m)
	testhost.Must(t, err)
	if text, err := ReadFrame(bytes.NewReader(frame)); len(text) != 16777216 || err != nil {
		t.Errorf("read %d bytes, %v", len(text), err)
	}
	frame[headerSize-1]++
	if _, err := ReadFrame(bytes.NewReader(append(frame, ' '))); !errors.Is(err, ErrTooLarge) {
		t.Errorf("reading one more byte: %v", err)
	}
	m.Type += "s"
	if _, err := Encode(m); !errors.Is(err, ErrTooLarge) {
		t.Errorf("writing one more byte: %v", err)
	}
}

func TestAStatedLengthTakesNoMemory(t *testing.T) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := ReadFrame(bytes.NewReader(append(binary.BigEndian.AppendUint32(nil, MaxFrame), '{')))
	runtime.ReadMemStats(&after)
	if taken := after.TotalAlloc - before.TotalAlloc; taken > 1<<20 || !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("it took %d bytes, and gave %v", taken, err)
	}
}

func TestParseAgent(t *testing.T) {
	frame, err := Encode(request(t))
	testhost.Must(t, err)
	valid := string(frame[headerSize:])
	for _, c := range []struct{ old, new, refusal string }{
		{`"tool":"t"`, ` "tool" : "t", "Tool":"u", "approval_token":{}`, ""},
		{`"tool":"t"`, `"tool":"t","tool":"u"`, "repeats"},
		{`"tool":"t"`, `"Tool":"t"`, "tool must be"},
		{`"tool":"t"`, "\"tool\":\"\xff\"", "UTF-8"},
		{`"id":"r1"`, `"id":1`, "id must be"},
		{`"id":"r1"`, `"id":"` + strings.Repeat("a", maxName+1) + `"`, "id must be"},
		{`"server_id":"s"`, `"server_id":""`, "server_id must be"},
		{`"params":{},`, ``, "no params"},
		{`"capability_token"`, `"token"`, "not a capability token"},
		{`"tool_call_request"`, `"tool_call_response"`, "no message of the type"},
		{valid, `[]`, "no type"},
		{valid, ``, "end of JSON"},
	} {
		m, err := ParseAgent([]byte(strings.Replace(valid, c.old, c.new, 1)))
		if c.refusal == "" && (err != nil || m.Tool != "t") || c.refusal != "" && (err == nil || !strings.Contains(err.Error(), c.refusal)) {
			t.Errorf("with %.40s: %+v, %v", c.new, m, err)
		}
	}
}

func FuzzAgentFrame(f *testing.F) {
	for _, m := range []AgentMessage{request(f), {Type: Heartbeat}, {Type: "other"}} {
		frame, _ := Encode(m)
		f.Add(frame)
	}
	f.Fuzz(func(t *testing.T, stream []byte) {
		text, err := ReadFrame(bytes.NewReader(stream))
		if err != nil {
			text = stream
		} else if !bytes.HasPrefix(stream[headerSize:], text) || int(binary.BigEndian.Uint32(stream)) != len(text) {
			t.Fatalf("the frame is %q", text)
		}
		m, err := ParseAgent(text)
		if err != nil {
			return
		}
		frame, err := Encode(m)
		testhost.Must(t, err)
		again, err := ParseAgent(frame[headerSize:])
		if text, _ := canonical.Marshal(again); err != nil || !bytes.Equal(text, frame[headerSize:]) {
			t.Fatalf("%s became %s, %v", frame[headerSize:], text, err)
		}
	})
}
