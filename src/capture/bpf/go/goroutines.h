/*
 * Presents each goroutine as a thread. While a thread runs one, it goes by the goroutine's key, so every other hook
 * credits the goroutine. The probes only read: they lie at entries, since Go moves stacks under a return probe.
 */
#pragma once

#include "capture/bpf/go/sites.h"
#include "capture/bpf/lifecycle.h"

enum {
	BELOW_OR_EQUAL = 0x41, /* The carry and zero flags. */
	NEWBORN_DEPTH = 64,    /* A goroutine that has run has more on its stack. */
	POLL_DESCRIPTOR_FD = 1,
};

struct go_address {
	uint64_t space_id, address;
};

struct goroutine {
	uint32_t key;         /* 0 until it is met. */
	uint8_t state;        /* ThreadState */
	uint8_t subject_site; /* GoSite */
	bool needs_stack;
	bool polls, writes;
	uint64_t since_ns;
	/* The last function that might have parked it, and that function's argument. */
	uint64_t subject, subject_start, subject_size;
	uint64_t socket; /* The struct sock that it polls, or 0. */
};

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, MAX_GOROUTINES);
	__type(key, struct go_address);
	__type(value, struct goroutine);
} goroutines SEC(".maps");

/* Who waits on each of the poller's descriptors, with one added for a writer. In space 0, who reads each socket. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, MAX_GOROUTINES);
	__type(key, struct go_address);
	__type(value, struct go_address);
} go_pollers SEC(".maps");

static const struct goroutine UNMET = { 0 };

struct go_hit {
	struct raw_cpu *cpu;
	struct task_struct *task;
	struct raw_thread *thread;
	struct raw_event *event; /* Room for each in turn. */
	uint64_t now_ns;
};

static __always_inline uint64_t own_word(uint64_t structure, uint64_t index)
{
	return go_word((struct user){ 0, false }, structure, index);
}

static __always_inline struct raw_event *go_event(struct go_hit *hit, uint8_t kind, uint32_t thread, uint32_t other)
{
	*hit->event = (struct raw_event){ .kind = kind, .time_ns = hit->now_ns, .thread = thread, .other = other };
	return hit->event;
}

static __always_inline struct goroutine *goroutine_at(const struct go_hit *hit, uint64_t g)
{
	struct go_address address = { hit->thread->space_id, g };
	struct goroutine *known = bpf_map_lookup_elem(&goroutines, &address);
	if (known)
		return known;
	bpf_map_update_elem(&goroutines, &address, &UNMET, BPF_NOEXIST);
	return bpf_map_lookup_elem(&goroutines, &address);
}

/* `creator` is 0 for one that was there before the probes. */
static __always_inline void meet_goroutine(struct go_hit *hit, struct goroutine *goroutine, uint32_t creator)
{
	goroutine->key = __sync_fetch_and_add(&last_key, 1) + 1;
	goroutine->state = THREAD_PREEMPTED;
	goroutine->since_ns = hit->now_ns;
	goroutine->needs_stack = !creator;
	send_event(hit->cpu,
	           go_event(hit, RAW_GOROUTINE, goroutine->key, hit->thread->carrier_key ?: hit->thread->key));
	go_event(hit, creator ? EVENT_FORK : EVENT_PRESENT, goroutine->key, creator)->detail =
		creator ? 0 : THREAD_PREEMPTED;
	send_event(hit->cpu, hit->event);
}

/* The key changes first. If the thread is preempted in between, a switch comes twice, and none is missed. */
static __always_inline struct raw_event *hand_over(struct go_hit *hit, uint32_t key, ThreadState left_as)
{
	uint32_t left = hit->thread->key;
	hit->thread->key = key;
	hit->now_ns = bpf_ktime_get_ns();
	struct raw_event *change = go_event(hit, EVENT_SWITCH, left, key);
	change->detail = left_as;
	change->cpu = bpf_get_smp_processor_id();
	return change;
}

static __always_inline void take_up(struct go_hit *hit, struct goroutine *goroutine)
{
	hit->thread->carrier_key = hit->thread->key;
	goroutine->state = THREAD_RUNNING;
	send_event(hit->cpu, hand_over(hit, goroutine->key, RAW_THREAD_LENT));
}

/* Returns the switch, still to be sent. */
static __always_inline struct raw_event *put_down(struct go_hit *hit, ThreadState state)
{
	struct raw_event *change = hand_over(hit, hit->thread->carrier_key, state);
	hit->thread->carrier_key = 0;
	return change;
}

/* An iterator's coroutine takes over a thread unseen. It then parks under the key of the goroutine that called it. */
static __always_inline struct raw_event *suspend(struct go_hit *hit, struct goroutine *goroutine, ThreadState state)
{
	if (!hit->thread->carrier_key) {
		if (!goroutine->key)
			meet_goroutine(hit, goroutine, 0);
		take_up(hit, goroutine);
	}
	goroutine->key = hit->thread->key;
	goroutine->state = state;
	goroutine->needs_stack = true;
	goroutine->polls = false;
	struct raw_event *change = put_down(hit, state);
	goroutine->since_ns = hit->now_ns;
	return change;
}

/* The stack of the goroutine's present wait. Returns its size. */
static __noinline uint32_t send_goroutine_stack(struct go_hit *hit, struct goroutine *goroutine, uint64_t g,
                                                uint64_t ip, uint64_t sp)
{
	uint64_t top = own_word(g, G_STACK_TOP);
	struct taken_stack taken = { .size = sizeof *taken.record + copy_size(sp, top) };
	struct raw_stack *record = taken.record =
		ring_reserve(&stack_rings, &hit->cpu->stacks, settings.stack_ring_size, taken.size, &taken.stamp);
	if (record) {
		__builtin_memset(&record->pid, 0,
		                 __builtin_offsetof(struct raw_stack, kernel_frames) - sizeof record->event);
		record->pid = hit->thread->pid;
		record->registers[WORD_IP] = ip;
		record->registers[WORD_SP] = sp;
		record->registers[WORD_ORIG_AX] = -1;
		copy_stack(record, &record->copies[0], hit->task, sp, top, 0, TAKE_USER);
	}
	goroutine->needs_stack = false;
	return send_stack(hit->cpu, taken, hit->event);
}

/* As for threads: see budget.h. */
static __always_inline void send_deferred_stack(struct go_hit *hit, struct goroutine *goroutine, uint64_t g)
{
	uint64_t length_ns = hit->now_ns - goroutine->since_ns;
	uint32_t quantum_ns = current_quantum_ns(hit->cpu, hit->now_ns);
	bool is_certain = length_ns >= quantum_ns || budget_allows(hit->cpu, hit->cpu->eager_spent_ns, hit->now_ns);
	if (!is_certain && bpf_get_prandom_u32() % quantum_ns >= length_ns) {
		hit->cpu->losses[LOSS_THINNED]++;
		return;
	}
	go_event(hit, EVENT_WAIT_STACK, goroutine->key, 0)->value = goroutine->since_ns;
	hit->event->count = is_certain ? 0 : quantum_ns;
	uint32_t size = send_goroutine_stack(hit, goroutine, g, own_word(g, G_SAVED_IP), own_word(g, G_SAVED_SP));
	if (is_certain && length_ns < quantum_ns)
		charge_eager(hit->cpu, hit->now_ns, size);
	else
		charge_deferred(hit->cpu, hit->now_ns, size);
}

static __always_inline void on_go_runs(struct go_hit *hit, uint64_t g)
{
	struct goroutine *goroutine = goroutine_at(hit, g);
	if (hit->thread->carrier_key)
		send_event(hit->cpu, put_down(hit, THREAD_PREEMPTED));
	if (!goroutine)
		return;
	if (!goroutine->key)
		meet_goroutine(hit, goroutine, 0);
	take_up(hit, goroutine);
	if (goroutine->needs_stack && settings.schedule_stacks)
		send_deferred_stack(hit, goroutine, g);
}

/* A wait is given the syscall in which a thread would have made it. */
static __always_inline void describe_poll(struct go_hit *hit, struct goroutine *goroutine, uint64_t g)
{
	struct go_address descriptor = { hit->thread->space_id, goroutine->subject + goroutine->writes };
	struct go_address waiter = { hit->thread->space_id, g };
	bpf_map_update_elem(&go_pollers, &descriptor, &waiter, BPF_ANY);
	struct file *file = file_of_descriptor(hit->task, own_word(goroutine->subject, POLL_DESCRIPTOR_FD));
	uint64_t key = hit->event->value = file_object(hit->cpu, file, hit->now_ns);
	struct sock *socket = (struct sock *)(key ? known_object(hit->cpu, key)->socket : 0);
	uint8_t state = socket ? BPF_CORE_READ(socket, __sk_common.skc_state) : 0;
	goroutine->polls = true;
	goroutine->socket = (uint64_t)socket;
	descriptor = (struct go_address){ 0, goroutine->socket };
	if (socket && !goroutine->writes)
		bpf_map_update_elem(&go_pollers, &descriptor, &waiter, BPF_ANY);
	hit->event->syscall = state == TCP_LISTEN     ? SYSCALL_ID(__NR_accept4)
	                      : state == TCP_SYN_SENT ? SYSCALL_ID(__NR_connect)
	                      : goroutine->writes     ? SYSCALL_ID(__NR_write)
	                                              : SYSCALL_ID(__NR_read);
}

static __always_inline void on_go_parks(struct go_hit *hit, const struct pt_regs *registers)
{
	uint64_t g = registers->r14;
	struct goroutine *goroutine = goroutine_at(hit, g);
	if (!goroutine)
		return;
	bool has_subject = own_word(registers->sp, 0) - goroutine->subject_start < goroutine->subject_size;
	GoSite site = has_subject ? goroutine->subject_site : GO_PARKS;
	struct raw_event *change = suspend(hit, goroutine, THREAD_SLEEPING);
	/* A channel is known by its lock. A select has none, and stands for itself. */
	uint64_t address = has_subject ? goroutine->subject : registers->bx ?: g;
	change->syscall = site == GO_SLEEPS ? SYSCALL_ID(__NR_nanosleep) : SYSCALL_ID(__NR_futex);
	if (site == GO_POLLS)
		describe_poll(hit, goroutine, g);
	else if (site != GO_SLEEPS)
		change->value = futex_object(hit->cpu, hit->task, hit->thread, address, true, hit->now_ns);
	send_event(hit->cpu, change);
	if (site == GO_SLEEPS) {
		go_event(hit, EVENT_WAIT_TERMS, goroutine->key, 0)->value = goroutine->subject;
		hit->event->detail = TERMS_HAS_TIMEOUT;
		send_event(hit->cpu, hit->event);
	}
	if (!settings.schedule_stacks || !budget_allows(hit->cpu, hit->cpu->eager_spent_ns, hit->now_ns))
		return;
	go_event(hit, EVENT_WAIT_STACK, goroutine->key, 0)->value = hit->now_ns;
	charge_eager(hit->cpu, hit->now_ns, send_goroutine_stack(hit, goroutine, g, registers->ip, registers->sp));
}

static __always_inline void on_go_queues(struct go_hit *hit, uint64_t g)
{
	struct goroutine *goroutine = goroutine_at(hit, g);
	if (!goroutine)
		return;
	uint32_t waker = hit->thread->key;
	uint64_t waited_ns = hit->now_ns - goroutine->since_ns;
	if (own_word(g, G_STACK_TOP) - own_word(g, G_SAVED_SP) <= NEWBORN_DEPTH &&
	    goroutine->state != THREAD_PREEMPTED) {
		meet_goroutine(hit, goroutine, waker);
		waited_ns = 0;
	} else if (!goroutine->key) {
		meet_goroutine(hit, goroutine, 0);
		return;
	} else if (goroutine->state == THREAD_SLEEPING) {
		/* Between goroutines, the scheduler readies one only by running a timer. */
		bool is_timer = !hit->thread->carrier_key;
		goroutine->state = THREAD_PREEMPTED;
		go_event(hit, EVENT_WAKE, goroutine->key, is_timer ? 0 : waker)->detail =
			is_timer ? WAKE_TIMER : WAKE_THREAD;
		send_event(hit->cpu, hit->event);
		if (is_timer)
			return;
	} else {
		return;
	}
	bool is_eager = budget_allows(hit->cpu, hit->cpu->eager_spent_ns, hit->now_ns);
	if (!settings.schedule_stacks || (!is_eager && waited_ns < current_quantum_ns(hit->cpu, hit->now_ns)))
		return;
	uint32_t size = send_own_stack(hit->cpu, hit->task, hit->thread,
	                               go_event(hit, EVENT_WAKER_STACK, waker, goroutine->key));
	if (is_eager)
		charge_eager(hit->cpu, hit->now_ns, size);
	else
		charge_deferred(hit->cpu, hit->now_ns, size);
}

/* The one that waited there last may have stopped at a deadline, and now poll something else. */
static __always_inline struct goroutine *last_poller(struct go_address polled)
{
	const struct go_address *waiter = bpf_map_lookup_elem(&go_pollers, &polled);
	struct goroutine *goroutine = waiter ? bpf_map_lookup_elem(&goroutines, waiter) : 0;
	return goroutine && goroutine->state == THREAD_SLEEPING && goroutine->polls ? goroutine : 0;
}

static __always_inline void wake_poller(struct go_hit *hit, uint64_t descriptor)
{
	struct goroutine *goroutine = last_poller((struct go_address){ hit->thread->space_id, descriptor });
	if (!goroutine || goroutine->subject + goroutine->writes != descriptor)
		return;
	goroutine->state = THREAD_PREEMPTED;
	go_event(hit, EVENT_WAKE, goroutine->key, 0)->detail = goroutine->socket ? WAKE_NETWORK : WAKE_UNKNOWN;
	send_event(hit->cpu, hit->event);
}

static __always_inline void note_subject(struct go_hit *hit, const struct pt_regs *registers, uint64_t cookie)
{
	struct goroutine *goroutine = goroutine_at(hit, registers->r14);
	if (!goroutine)
		return;
	goroutine->subject_site = cookie & GO_SITE_MASK;
	goroutine->subject = registers->ax;
	goroutine->writes = (uint32_t)registers->bx == 'w';
	goroutine->subject_start = registers->ip;
	goroutine->subject_size = cookie >> GO_SIZE_SHIFT;
}

static __always_inline void on_go_leaves(struct go_hit *hit, uint64_t g, ThreadState state)
{
	struct goroutine *goroutine = goroutine_at(hit, g);
	if (goroutine)
		send_event(hit->cpu, suspend(hit, goroutine, state));
	if (goroutine && state == THREAD_DEAD)
		goroutine->key = 0;
}

static __always_inline bool begin_go_hit(struct go_hit *hit)
{
	hit->task = bpf_get_current_task_btf();
	hit->thread = target_thread(hit->task);
	if (!hit->thread)
		return false;
	hit->cpu = this_cpu();
	hit->event = &hit->thread->go_event;
	hit->now_ns = bpf_ktime_get_ns();
	return hit->cpu != 0;
}

SEC("uprobe")
int on_go_site(struct pt_regs *registers)
{
	uint64_t cookie = bpf_get_attach_cookie(registers);
	struct go_hit hit;
	if (!begin_go_hit(&hit))
		return 0;
	hit.thread->probe_ip = registers->ip;
	hit.thread->probe_sp = registers->sp;
	if (cookie & GO_AT_STACK_CHECK && registers->flags & BELOW_OR_EQUAL)
		return 0;
	GoSite site = cookie & GO_SITE_MASK;
	if (site == GO_RUNS) {
		on_go_runs(&hit, registers->ax);
	} else if (site == GO_PARKS) {
		on_go_parks(&hit, registers);
	} else if (site == GO_YIELDS || site == GO_ENDS) {
		on_go_leaves(&hit, registers->ax, site == GO_ENDS ? THREAD_DEAD : THREAD_PREEMPTED);
	} else if (site == GO_QUEUES) {
		on_go_queues(&hit, registers->bx);
	} else if (site == GO_POLLED) {
		if ((uint32_t)registers->cx != 'w')
			wake_poller(&hit, registers->bx);
		if ((uint32_t)registers->cx != 'r')
			wake_poller(&hit, registers->bx + 1);
	} else {
		note_subject(&hit, registers, cookie);
	}
	return 0;
}

SEC("tp_btf/sched_process_exit")
int BPF_PROG(on_carrier_exit)
{
	struct go_hit hit;
	if (begin_go_hit(&hit) && hit.thread->carrier_key)
		send_event(hit.cpu, put_down(&hit, THREAD_DEAD));
	return 0;
}

/* A reader is runnable once its bytes have come, however late the scheduler polls. Only now is their sender known. */
static __always_inline int wake_reader(struct sock *socket)
{
	uint64_t address = kernel_word(&socket);
	struct goroutine *goroutine = last_poller((struct go_address){ 0, address });
	struct raw_cpu *cpu = this_cpu();
	if (!cpu || !goroutine || goroutine->socket != address || goroutine->writes)
		return 0;
	goroutine->state = THREAD_PREEMPTED;
	struct raw_event event = { .kind = EVENT_WAKE, .time_ns = bpf_ktime_get_ns(), .thread = goroutine->key };
	struct task_struct *current = bpf_get_current_task_btf();
	event.detail = wake_cause(cpu, current, &event.other);
	if (event.detail == WAKE_THREAD && !event.other) {
		const struct raw_thread *sender = target_thread(current);
		event.other = sender ? sender->key : outsider_key(cpu, current, event.time_ns);
	}
	send_event(cpu, &event);
	return 0;
}

SEC("tp_btf/sk_data_ready")
int BPF_PROG(on_go_data_ready, struct sock *socket)
{
	return wake_reader(socket);
}

SEC("fentry/sock_def_readable")
int BPF_PROG(on_go_readable, struct sock *socket)
{
	return wake_reader(socket);
}
