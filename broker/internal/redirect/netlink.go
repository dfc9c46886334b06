package redirect

import (
	"encoding/binary"
	"errors"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// The netlink libraries open their own socket, which without root cannot be done
// in another namespace. So the few messages are spelled out here.

type message struct {
	kind, flags uint16
	body        []byte
}

const create = unix.NLM_F_CREATE | unix.NLM_F_ACK

func attribute(kind uint16, value []byte) []byte {
	out := binary.NativeEndian.AppendUint16(nil, uint16(unix.SizeofNlAttr+len(value)))
	out = append(binary.NativeEndian.AppendUint16(out, kind), value...)
	return append(out, make([]byte, -len(out)&3)...)
}

func nested(kind uint16, members ...[]byte) []byte {
	return attribute(kind|unix.NLA_F_NESTED, slices.Concat(members...))
}

func name(kind uint16, value string) []byte { return attribute(kind, []byte(value+"\x00")) }

func number(kind uint16, value uint32) []byte {
	return attribute(kind, binary.BigEndian.AppendUint32(nil, value))
}

// exchange sends messages as one datagram, and returns the first error that the
// kernel answers with. The kernel has answered by the time the write returns.
func exchange(socket int, messages ...message) error {
	var datagram []byte
	awaited := 0
	for _, m := range messages {
		datagram = binary.NativeEndian.AppendUint32(datagram, uint32(unix.SizeofNlMsghdr+len(m.body)))
		datagram = binary.NativeEndian.AppendUint16(datagram, m.kind)
		datagram = binary.NativeEndian.AppendUint16(datagram, m.flags|unix.NLM_F_REQUEST)
		datagram = append(append(datagram, make([]byte, 8)...), m.body...)
		if m.flags&unix.NLM_F_ACK != 0 {
			awaited++
		}
	}
	if err := unix.Sendto(socket, datagram, 0, &unix.SockaddrNetlink{Family: unix.AF_NETLINK}); err != nil {
		return err
	}
	buffer := make([]byte, len(datagram)+4096)
	for awaited > 0 {
		n, _, err := unix.Recvfrom(socket, buffer, unix.MSG_DONTWAIT)
		if err != nil {
			return err
		}
		answers, err := syscall.ParseNetlinkMessage(buffer[:n])
		if err != nil {
			return err
		}
		for _, answer := range answers {
			if answer.Header.Type != unix.NLMSG_ERROR || len(answer.Data) < 4 {
				return errors.New("the kernel's answer is not an acknowledgement")
			}
			if code := int32(binary.NativeEndian.Uint32(answer.Data)); code != 0 {
				return unix.Errno(-code)
			}
			awaited--
		}
	}
	return nil
}
