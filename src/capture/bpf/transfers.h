/* When the target receives and sends on a connection, and since when the bytes that it reads had been there. */
#pragma once

#include "capture/bpf/go/stacks.h"
#include "capture/bpf/objects.h"
#include "capture/bpf/payloads.h"

enum {
	ARRIVALS_IN_BUCKET = 4,         /* One cache line. */
	SLOW_ACKNOWLEDGEMENT_US = 2000, /* One that is delayed by 40 ms lifts the kernel's mean past this. */
	SRTT_FRACTION_BITS = 3,
};

/* `place` is where the reader stood in the stream. Later bytes find it unchanged, and so leave the time alone. */
struct arrival {
	uint32_t tag;
	uint32_t place;
	uint64_t time_ns; /* 0 once the bytes are read. */
};

struct arrival_bucket {
	struct arrival entries[ARRIVALS_IN_BUCKET];
};

/*
 * Bytes arrive before anything shows whose they are: the connection may not even be accepted yet. So every stream's
 * time is noted here, and leaves the kernel only when the target reads. Mappable, because that aligns it.
 */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1 << RAW_ARRIVAL_BITS);
	__type(key, uint32_t);
	__type(value, struct arrival_bucket);
} arrivals SEC(".maps");

const volatile bool records_transfers = false;

/* The verifier allows no arithmetic on a pointer, but the distance between two is a number. */
static __always_inline uint64_t socket_number(const struct sock *socket)
{
	uint64_t address = (uint64_t)socket, origin = (uint64_t)&records_transfers;
	OPAQUE(address);
	OPAQUE(origin);
	return address - origin;
}

/* The socket's entry, or else the one that can best be spared. */
static __always_inline struct arrival *arrival_of(struct sock *socket, uint32_t *tag)
{
	uint64_t hash = mix(socket_number(socket), 0);
	uint32_t index = hash >> (64 - RAW_ARRIVAL_BITS);
	struct arrival_bucket *bucket = bpf_map_lookup_elem(&arrivals, &index);
	if (!bucket)
		return 0;
	*tag = hash >> 16;
	struct arrival *oldest = bucket->entries;
#pragma unroll
	for (int i = 0; i < ARRIVALS_IN_BUCKET; i++) {
		if (bucket->entries[i].tag == *tag)
			return &bucket->entries[i];
		oldest = bucket->entries[i].time_ns < oldest->time_ns ? &bucket->entries[i] : oldest;
	}
	return oldest;
}

static __always_inline bool is_connection(struct sock *socket)
{
	return records_transfers && socket->sk_type == SOCK_STREAM && socket->__sk_common.skc_state != TCP_LISTEN;
}

static __always_inline void note_arrival(struct sock *socket)
{
	uint32_t tag = 0, place = 0;
	struct arrival *entry = is_connection(socket) ? arrival_of(socket, &tag) : 0;
	if (!entry)
		return;
	/* TCP merges what it queues. Other streams do not, but have no count of bytes. */
	bool is_first = socket->sk_receive_queue.qlen <= 1;
	if (socket->sk_protocol == IPPROTO_TCP) {
		place = READ_FIELD(struct tcp_sock, socket, copied_seq);
		is_first = entry->place != place;
	}
	if (is_first || entry->tag != tag || !entry->time_ns)
		*entry = (struct arrival){ tag, place, socket->sk_receive_queue.qlen ? bpf_ktime_get_ns() : 0 };
}

/* A read gets neither flag if its bytes came before the recording, or if their entry had to make way. */
static __always_inline void take_arrival(struct sock *socket, struct raw_event *read)
{
	uint32_t tag = 0;
	struct arrival *entry = arrival_of(socket, &tag);
	if (!entry || entry->tag != tag)
		return;
	uint64_t arrival_ns = entry->time_ns;
	if (!arrival_ns) {
		read->detail |= TRANSFER_LEFT_OVER;
		return;
	}
	if (socket->sk_protocol == IPPROTO_TCP && entry->place == READ_FIELD(struct tcp_sock, socket, copied_seq))
		return; /* It is for bytes that came during the read. */
	entry->time_ns = 0;
	uint64_t unread = (read->time_ns > arrival_ns ? read->time_ns - arrival_ns : 0) >> RAW_UNREAD_SHIFT;
	read->count = unread < UINT32_MAX ? unread : UINT32_MAX;
	read->detail |= TRANSFER_TIMED;
}

static __always_inline SocketState why_unsent(uint64_t address)
{
	struct tcp_sock *tcp = (struct tcp_sock *)address;
	uint32_t next = READ_FIELD(struct tcp_sock, tcp, snd_nxt);
	uint32_t unsent = READ_FIELD(struct tcp_sock, tcp, write_seq) - next;
	if (!unsent)
		return 0;
	uint32_t in_flight = next - BPF_CORE_READ(tcp, snd_una), segment = BPF_CORE_READ(tcp, mss_cache);
	if (BPF_CORE_READ(tcp, snd_wnd) < in_flight + (unsent < segment ? unsent : segment))
		return SOCKET_WINDOW_CLOSED;
	bool obeys_nagle = !(BPF_CORE_READ_BITFIELD_PROBED(tcp, nonagle) & TCP_NAGLE_OFF);
	return in_flight && unsent < segment && obeys_nagle ? SOCKET_NAGLE : 0;
}

/* Held bytes leave with the next acknowledgement, so they matter only where those take long. */
static __always_inline bool is_held_long(uint64_t address)
{
	return READ_FIELD(struct tcp_sock, address, srtt_us) >= SLOW_ACKNOWLEDGEMENT_US << SRTT_FRACTION_BITS &&
	       why_unsent(address) == SOCKET_NAGLE;
}

static __always_inline void send_transfer(const struct raw_thread *thread, struct sock *socket, EventKind kind,
                                          int size)
{
	struct raw_cpu *cpu = is_connection(socket) ? this_cpu() : 0;
	if (!cpu)
		return;
	note_goroutine(bpf_get_current_task_btf(), thread);
	struct raw_event event = { .kind = kind, .time_ns = bpf_ktime_get_ns(), .thread = thread->key };
	event.detail = !size ? TRANSFER_ENDS : size >= TRANSFER_LARGE_BYTES ? TRANSFER_LARGE : 0;
	if (kind == EVENT_RECEIVE)
		take_arrival(socket, &event);
	else if (size && socket->sk_protocol == IPPROTO_TCP && is_held_long((uint64_t)socket))
		event.detail |= TRANSFER_HELD;
	/* As a number, since the key is computed from it. */
	uint64_t file = READ_FIELD(struct timespec64, &socket->sk_socket->file, tv_sec);
	event.value = file_object(cpu, (struct file *)file, event.time_ns);
	if (event.value && reads_payloads && kind == EVENT_RECEIVE)
		send_with_payload(cpu, &event, size);
	else if (event.value)
		send_event(cpu, &event);
}

/* Only the thread that closes or shuts down a connection brings it into these states. */
SEC("tp_btf/inet_sock_set_state")
int BPF_PROG(on_inet_sock_set_state, struct sock *socket, int from, int to)
{
	bool closes = (to == TCP_FIN_WAIT1 || to == TCP_LAST_ACK) && socket->sk_socket;
	struct raw_thread *thread = closes ? target_thread(bpf_get_current_task_btf()) : 0;
	if (thread)
		send_transfer(thread, socket, EVENT_SEND, 0);
	return 0;
}
