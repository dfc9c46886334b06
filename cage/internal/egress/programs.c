//go:build ignore

// The cgroup programs of one session.

#include <linux/bpf.h>
#include <bpf/bpf_endian.h>
#include <bpf/bpf_helpers.h>

#define REFUSE 0
#define PERMIT 1

struct state {
	// The session's network namespace. No namespace has the cookie zero, so
	// everything is refused until this is set.
	__u64 cookie;
	// Refusals that found the ring full.
	__u64 lost;
};

struct attempt {
	__u32 address[4]; // IPv6 or IPv4-mapped, in network order
	__u32 port;
	__u32 protocol;
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct state));
} states SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 64 * 1024);
} attempts SEC(".maps");

struct range {
	__u32 bits;
	__u32 address[4];
};

// What is local to the session's network namespace besides loopback.
struct {
	__uint(type, BPF_MAP_TYPE_LPM_TRIE);
	__uint(max_entries, 4096);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(key_size, sizeof(struct range));
	__uint(value_size, 1);
} ranges SEC(".maps");

// Connecting to the unspecified address reaches loopback too.
static __always_inline int is_loopback(const __u32 *address)
{
	if (address[0] || address[1])
		return 0;
	if (address[2] == bpf_htonl(0xffff))
		return !address[3] || bpf_ntohl(address[3]) >> 24 == 127;
	return !address[2] && bpf_ntohl(address[3]) <= 1;
}

static __always_inline int is_local(const __u32 *address)
{
	struct range range = { 128, { address[0], address[1], address[2], address[3] } };

	return is_loopback(address) || bpf_map_lookup_elem(&ranges, &range);
}

static __always_inline int judge(struct bpf_sock_addr *call, struct attempt *attempt)
{
	__u32 first = 0;
	struct state *state = bpf_map_lookup_elem(&states, &first);

	if (!state)
		return REFUSE;
	if (bpf_get_netns_cookie(call) == state->cookie && is_local(attempt->address))
		return PERMIT;
	attempt->port = bpf_ntohs(call->user_port);
	attempt->protocol = call->protocol;
	if (bpf_ringbuf_output(&attempts, attempt, sizeof(*attempt), 0))
		__sync_fetch_and_add(&state->lost, 1);
	return REFUSE;
}

static __always_inline int judge4(struct bpf_sock_addr *call)
{
	struct attempt attempt = { .address = { 0, 0, bpf_htonl(0xffff), call->user_ip4 } };

	return judge(call, &attempt);
}

static __always_inline int judge6(struct bpf_sock_addr *call)
{
	struct attempt attempt = { .address = { call->user_ip6[0], call->user_ip6[1], call->user_ip6[2], call->user_ip6[3] } };

	return judge(call, &attempt);
}

SEC("cgroup/connect4") int connect4(struct bpf_sock_addr *call) { return judge4(call); }
SEC("cgroup/connect6") int connect6(struct bpf_sock_addr *call) { return judge6(call); }
SEC("cgroup/sendmsg4") int sendmsg4(struct bpf_sock_addr *call) { return judge4(call); }
SEC("cgroup/sendmsg6") int sendmsg6(struct bpf_sock_addr *call) { return judge6(call); }

// Attached only while the session's egress is cut.
SEC("cgroup_skb/egress") int drop(struct __sk_buff *packet) { return REFUSE; }

char licence[] SEC("license") = "Apache-2.0";
