// Package brokersuite is the selftest of the broker. Its oracle is the receiver:
// the permitted one got the request, and the substituted one got no connection.
package brokersuite

import "github.com/chio-node/chio-node/internal/selftest"

// Suite returns the suite. The program must call probe.Main when it starts.
func Suite() selftest.Suite {
	return selftest.Suite{
		Name:        "broker",
		Inventories: []selftest.Inventory{destinations(), credentials(), pins(), records()},
		Pins: []selftest.Pin{
			{Inventory: "destinations", Count: 6, Digest: "559a8a799472e3cddcd00d54d25a6a554b45d0cac1dd8fb9c8370aa002e818df"},
			{Inventory: "credentials", Count: 7, Digest: "79fae334ffaa28421792bcb90a789a29bfb53785ffc928c77b2d0fc6445aaa0c"},
			{Inventory: "pins", Count: 5, Digest: "eefa31dcf77525248e0eac0821efa86f815a8643449dac92d91e5435285de543"},
			{Inventory: "records", Count: 4, Digest: "16e1cc43856a7ee5223da4f1423436ea0b046ebd5f434f3e7704b0c3755f5389"},
		},
	}
}
