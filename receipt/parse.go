package receipt

import (
	"encoding/json"
	"errors"

	"github.com/chio-node/chio-node/internal/canonical"
)

// MaxSize is the largest receipt, in bytes of JSON, that is signed or parsed.
const MaxSize = 16 << 20

// envelopeSize is room for what a receipt has beyond its body.
const envelopeSize = 256

var errTooLarge = errors.New("the receipt is larger than 16 MiB")

// Parse reads one receipt from JSON. It does not verify it.
func Parse(text []byte) (Receipt, error) {
	if len(text) > MaxSize {
		return Receipt{}, errTooLarge
	}
	text, err := canonical.Transform(text)
	if err != nil {
		return Receipt{}, err
	}
	var r Receipt
	if err := json.Unmarshal(text, &r); err != nil {
		return Receipt{}, err
	}
	if r.ID == "" || r.Signature == "" {
		return Receipt{}, errors.New("not a receipt: it lacks an id or a signature")
	}
	if err := canonical.Exact(text, r); err != nil {
		return Receipt{}, err
	}
	return r, nil
}
