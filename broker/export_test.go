package broker

// HasSeenServer reports whether the lookout knows that a port is the session's own.
func (b *Broker) HasSeenServer(port uint16) bool {
	b.lookout.mu.Lock()
	defer b.lookout.mu.Unlock()
	return b.lookout.served[port]
}
