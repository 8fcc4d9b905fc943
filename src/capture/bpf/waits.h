/* Reads what a thread waits for, and on what terms, from the arguments of its syscall. */
#pragma once

#include "capture/bpf/calls.h"
#include "capture/bpf/cpython.h"
#include "capture/bpf/holders.h"
#include "capture/bpf/sockets.h"

#include <linux/futex.h>

enum {
	CLOCK_REALTIME = 0,
	CLOCK_MONOTONIC = 1,
	TIMER_ABSTIME = 1,
	P_PID = 1,
	MAX_THREAD_ID = 1 << 22,
	MAX_TIMEOUT_S = 1LL << 32,
	SELECT_WORDS = 16,
	LONG_WAIT_NS = 5000000,
	NO_DESCRIPTOR = -1,
	MANY_DESCRIPTORS = -2,
};

/* In glibc, as 32-bit words past the futex. */
enum {
	MUTEX_OWNER = 2,
	RWLOCK_WRITER_FOR_WRITERS = 3,
	RWLOCK_WRITER_FOR_READERS = 4,
	RWLOCK_WRITE_LOCKED = 3, /* The futex's value. */
};

const volatile uint32_t tick_ns = 0;

static __always_inline bool is_priority_inheriting(uint32_t command)
{
	return command == FUTEX_LOCK_PI || command == FUTEX_LOCK_PI2;
}

static __always_inline void read_futex_holder(struct user user, uint64_t address, struct raw_event *terms)
{
	uint32_t words[RWLOCK_WRITER_FOR_READERS + 1];
	read_user(user, words, sizeof words, address);
	uint32_t holder = words[MUTEX_OWNER];
	if (terms->detail & TERMS_HOLDER_CERTAIN)
		holder = words[0] & FUTEX_TID_MASK;
	else if (!holder && words[0] == RWLOCK_WRITE_LOCKED)
		holder = words[RWLOCK_WRITER_FOR_WRITERS] ?: words[RWLOCK_WRITER_FOR_READERS];
	read_gil_holder(user, address, &holder);
	terms->count = holder < MAX_THREAD_ID ? holder : 0;
}

static __always_inline uint64_t awaited_futex(struct raw_cpu *cpu, struct user user,
                                              const struct raw_arguments *arguments, const struct raw_thread *thread,
                                              struct raw_event *terms)
{
	uint64_t address = arguments->at[0], flags = arguments->at[1];
	if (thread->wait.subject == SUBJECT_FUTEX) {
		uint32_t command = flags & FUTEX_CMD_MASK;
		if (is_priority_inheriting(command))
			terms->detail = TERMS_HOLDER_CERTAIN;
		else if (command != FUTEX_WAIT && command != FUTEX_WAIT_BITSET && command != FUTEX_WAIT_REQUEUE_PI)
			return 0;
	} else if (thread->wait.subject == SUBJECT_FUTEX2) {
		flags = arguments->at[3];
	} else {
		struct futex_waitv only;
		if ((uint32_t)arguments->at[1] != 1 || !read_user(user, &only, sizeof only, address))
			return 0;
		address = only.uaddr;
		flags = only.flags;
	}
	read_futex_holder(user, address, terms);
	return futex_object(cpu, user.task, thread, address, flags & FUTEX_PRIVATE_FLAG, terms->time_ns);
}

static __always_inline uint32_t lowest_bit(uint64_t word)
{
	uint32_t index = 0;
#pragma unroll
	for (uint32_t width = 32; width; width /= 2) {
		uint32_t shift = (((word & ((1ULL << width) - 1)) - 1) >> 63) * width;
		index += shift;
		word >>= shift;
	}
	return index;
}

struct select_search {
	struct task_struct *task;
	uint64_t sets[3];
	uint64_t limit;
	int64_t descriptor;
};

static __always_inline long look_at_sets(uint32_t index, struct select_search *search, bool is_other)
{
	uint64_t all = 0, word, left = search->limit - index * 64;
#pragma unroll
	for (int set = 0; set < 3; set++)
		if (search->sets[set] && read_user((struct user){ search->task, is_other }, &word, sizeof word,
		                                   search->sets[set] + index * sizeof word))
			all |= word;
	all &= left < 64 ? (1ULL << left) - 1 : ~0ULL;
	if (!all)
		return 0;
	bool is_alone = search->descriptor == NO_DESCRIPTOR && !(all & (all - 1));
	search->descriptor = is_alone ? (int64_t)index * 64 + lowest_bit(all) : MANY_DESCRIPTORS;
	return !is_alone;
}

static long look_at_own_sets(uint32_t index, void *search)
{
	return look_at_sets(index, search, false);
}

static long look_at_other_sets(uint32_t index, void *search)
{
	return look_at_sets(index, search, true);
}

static __always_inline int32_t selected_descriptor(struct user user, const struct raw_arguments *arguments)
{
	struct select_search search = { user.task,
		                        { arguments->at[1], arguments->at[2], arguments->at[3] },
		                        (uint32_t)arguments->at[0],
		                        NO_DESCRIPTOR };
	if (search.limit > SELECT_WORDS * 64)
		return MANY_DESCRIPTORS;
	bpf_loop((search.limit + 63) / 64, user.is_other ? look_at_other_sets : look_at_own_sets, &search, 0);
	return search.descriptor;
}

static __always_inline int32_t polled_descriptor(struct user user, const struct raw_arguments *arguments)
{
	uint32_t count = arguments->at[1];
	int32_t descriptor;
	if (count != 1 || !read_user(user, &descriptor, sizeof descriptor, arguments->at[0]))
		return count ? MANY_DESCRIPTORS : NO_DESCRIPTOR;
	return descriptor < 0 ? NO_DESCRIPTOR : descriptor;
}

static __always_inline struct file *only_file_of_epoll(struct file *file)
{
	struct eventpoll *epoll = BPF_CORE_READ(file, private_data);
	struct rb_node *root = BPF_CORE_READ(epoll, rbr.rb_root.rb_node);
	if (!root || BPF_CORE_READ(root, rb_left) || BPF_CORE_READ(root, rb_right))
		return 0;
	return BPF_CORE_READ(HOLDING(root, struct epitem, rbn), ffd.file);
}

/* NULL unless the wait is on exactly one. */
static __always_inline struct file *awaited_file(struct user user, const struct raw_arguments *arguments,
                                                 struct raw_wait *wait, struct raw_event *terms)
{
	if (wait->subject == SUBJECT_POLL_LIST || wait->subject == SUBJECT_SELECT_SETS) {
		int32_t descriptor = wait->subject == SUBJECT_POLL_LIST ? polled_descriptor(user, arguments)
		                                                        : selected_descriptor(user, arguments);
		wait->is_on_many = descriptor == MANY_DESCRIPTORS;
		terms->detail = descriptor == NO_DESCRIPTOR ? TERMS_ONLY_SLEEPS : 0;
		return file_of_descriptor(user.task, descriptor);
	}
	struct file *file = wait->subject == SUBJECT_RING ? 0 : file_of_descriptor(user.task, arguments->at[0]);
	wait->file = (uint64_t)file;
	if (wait->subject == SUBJECT_EPOLL || wait->subject == SUBJECT_RING) {
		file = only_file_of_epoll(file);
		wait->is_on_many = !file;
	} else if (wait->subject == SUBJECT_LOCKED_FILE) {
		/* Unlike flock's operations, fcntl's commands that wait are 7 and 38. */
		uint32_t command = arguments->at[1];
		terms->count = file_lock_holder(wait->file, user.task->tgid, command == 1 || command == 2);
		terms->cpu = HOLDER_SOLE_THREAD;
		terms->detail = TERMS_HOLDER_CERTAIN;
	}
	return file;
}

static __always_inline uint32_t awaited_child(const struct raw_arguments *arguments, const struct raw_thread *thread)
{
	int32_t first = arguments->at[0], second = arguments->at[1];
	return thread->wait.subject == SUBJECT_CHILD_ID ? (first == P_PID ? second : 0) : first > 0 ? first : 0;
}

static __always_inline void read_timeout(struct user user, const struct raw_arguments *arguments,
                                         const volatile SyscallRow *row, struct raw_event *terms)
{
	uint64_t given = arguments->at[row->timeout_argument % RAW_ARGUMENT_SLOTS];
	uint32_t form = row->timeout, flags = arguments->at[1], command = flags & FUTEX_CMD_MASK;
	if (form == TIMEOUT_MILLISECONDS) {
		terms->value = (int32_t)given < 0 ? 0 : (uint32_t)given * 1000000ULL;
		terms->detail |= terms->value ? TERMS_HAS_TIMEOUT : 0;
		return;
	}
	uint64_t time[2];
	if (!given || is_in_32_bit_call(user.task) || !read_user(user, time, sizeof time, given) ||
	    time[0] > MAX_TIMEOUT_S)
		return;
	terms->value = time[0] * 1000000000 + time[1] * (form == TIMEOUT_TIMEVAL ? 1000 : 1);
	terms->detail |= TERMS_HAS_TIMEOUT;
	if (form == TIMEOUT_DEADLINE)
		terms->syscall = arguments->at[(row->timeout_argument + 1U) % RAW_ARGUMENT_SLOTS];
	else if (form == TIMEOUT_BY_FLAGS && flags & TIMER_ABSTIME)
		terms->syscall = arguments->at[0];
	else if (form == TIMEOUT_BY_OPERATION && command != FUTEX_WAIT)
		terms->syscall =
			flags & FUTEX_CLOCK_REALTIME || command == FUTEX_LOCK_PI ? CLOCK_REALTIME : CLOCK_MONOTONIC;
	else
		return;
	terms->detail |= TERMS_ABSOLUTE;
}

static __always_inline void read_socket_timeout(struct sock *socket, uint32_t form, struct raw_event *terms)
{
	uint64_t ticks = form == TIMEOUT_TO_RECEIVE ? READ_FIELD(struct sock, socket, sk_rcvtimeo)
	                                            : READ_FIELD(struct sock, socket, sk_sndtimeo);
	if (ticks < MAX_TIMEOUT_S) {
		terms->value = ticks * tick_ns;
		terms->detail |= TERMS_HAS_TIMEOUT;
	}
}

/* Returns the object's key, or 0. The terms come with their time, and are filled in. */
static __always_inline uint64_t read_wait(struct raw_cpu *cpu, struct user user, struct raw_thread *thread,
                                          uint16_t syscall, struct raw_scratch *scratch)
{
	struct raw_arguments *arguments = &scratch->arguments;
	struct raw_event *terms = &scratch->terms;
	const volatile SyscallRow *row = row_of(syscall);
	uint64_t key = 0, now_ns = terms->time_ns;
	uint32_t subject = row->subject, form = row->timeout;
	thread->wait = (struct raw_wait){ .subject = subject };
	read_arguments(user.task, arguments);

	if (subject == SUBJECT_FUTEX || subject == SUBJECT_FUTEX2 || subject == SUBJECT_FUTEX_LIST) {
		key = awaited_futex(cpu, user, arguments, thread, terms);
	} else if (subject == SUBJECT_CHILD_PID || subject == SUBJECT_CHILD_ID) {
		key = child_object(cpu, thread, awaited_child(arguments, thread), now_ns);
	} else if (subject == SUBJECT_NEW_CHILD) {
		key = thread->vfork_child ? child_object(cpu, thread, thread->vfork_child, now_ns) : 0;
	} else if (subject == SUBJECT_SEMAPHORE) {
		uint16_t index;
		read_user(user, &index, sizeof index, arguments->at[1]);
		key = semaphore_object(cpu, user.task, arguments->at[0], index, now_ns);
	} else if (subject != SUBJECT_NONE) {
		key = file_object(cpu, awaited_file(user, arguments, &thread->wait, terms), now_ns);
		struct sock *socket = (struct sock *)(key ? known_object(cpu, key)->socket : 0);
		if (socket && form >= TIMEOUT_TO_RECEIVE)
			read_socket_timeout(socket, form, terms);
		watch_socket(&thread->wait, thread->wait.is_on_many ? asked_socket(thread) : socket);
	}
	thread->vfork_child = 0;
	if (form != TIMEOUT_NONE && form < TIMEOUT_TO_RECEIVE)
		read_timeout(user, arguments, row, terms);
	return key;
}

/* Sends a switch or an EVENT_PRESENT that leaves the thread blocked, with its object and then its terms. */
static __always_inline void send_wait(struct raw_cpu *cpu, struct user user, struct raw_thread *thread,
                                      struct raw_event *change, struct raw_scratch *scratch)
{
	struct raw_event *terms = &scratch->terms;
	*terms = (struct raw_event){ .kind = EVENT_WAIT_TERMS, .time_ns = change->time_ns, .thread = thread->key };
	uint16_t syscall = change->detail == THREAD_STOPPED ? SYSCALL_NONE : change->syscall;
	change->value = read_wait(cpu, user, thread, syscall, scratch);
	send_event(cpu, change);
	if (terms->count || terms->detail & ~TERMS_HOLDER_CERTAIN)
		send_event(cpu, terms);
}

static __always_inline bool wakes_one_thread(struct task_struct *waker)
{
	const struct pt_regs *registers = user_registers(waker);
	uint32_t command = registers->si & FUTEX_CMD_MASK;
	return registers->orig_ax == __NR_futex && !is_in_32_bit_call(waker) && (uint32_t)registers->dx == 1 &&
	       (command == FUTEX_WAKE || command == FUTEX_WAKE_BITSET);
}

/* The file that the waker's syscall has made ready: its own pipe or eventfd, or the peer of its Unix socket. */
static __always_inline struct file *file_readied_by(struct task_struct *waker)
{
	struct file *file = file_in_use(waker, current_syscall(waker));
	if ((BPF_CORE_READ(file, f_inode, i_mode) & S_IFMT) != S_IFSOCK)
		return file;
	struct socket *outer = BPF_CORE_READ(file, private_data);
	struct sock *socket = BPF_CORE_READ(outer, sk);
	if (BPF_CORE_READ(socket, __sk_common.skc_family) != AF_UNIX || !bpf_core_type_exists(struct unix_sock))
		return 0;
	return BPF_CORE_READ((struct unix_sock *)socket, peer, sk_socket, file);
}

/* The key of what ends a wait on many descriptors, or 0. Only a waker in the target is looked at. */
static __noinline uint64_t wait_ender(struct raw_cpu *cpu, const struct raw_thread *woken, const struct raw_event *wake,
                                      bool waker_is_target)
{
	struct file *file = 0, *epoll = (struct file *)woken->wait.file;
	struct sock *receiver = (struct sock *)cpu->ready_socket;
	if ((wake->detail & WAKE_CAUSE_MASK) == WAKE_TIMER && asked_socket(woken))
		file = (struct file *)woken->asked_file;
	if (woken->wait.subject == SUBJECT_EPOLL) {
		/* The item is put on this list before the waiter is woken. */
		const void *ready =
			BPF_CORE_READ(epoll, private_data) + bpf_core_field_offset(struct eventpoll, rdllist);
		const void *first = (void *)kernel_word(ready);
		if (first != ready)
			file = BPF_CORE_READ(HOLDING(first, struct epitem, rdllink), ffd.file);
	} else if (!cpu->hard_cause && cpu->soft_cause == WAKE_NETWORK) {
		file = BPF_CORE_READ(receiver, sk_socket, file);
	} else if (waker_is_target && !cpu->soft_cause) {
		file = file_readied_by(bpf_get_current_task_btf());
	}
	return file_object(cpu, file, wake->time_ns);
}

/* What is worth finding out only about a wait that has lasted. `is_cut_short` if nothing that it was for has come. */
static __always_inline void review_wait(struct raw_cpu *cpu, struct task_struct *task, const struct raw_thread *thread,
                                        bool is_cut_short, uint64_t now_ns)
{
	if (thread->wait.socket)
		send_socket_state(cpu, thread, now_ns);
	if (!is_cut_short || thread->wait.subject != SUBJECT_DESCRIPTOR)
		return;
	/* The verifier would not pass the task itself as a number. */
	uint64_t address = kernel_word(&task);
	struct raw_event terms = { .kind = EVENT_WAIT_TERMS,
		                   .detail = TERMS_HOLDER_CERTAIN,
		                   .time_ns = thread->off_since_ns,
		                   .thread = thread->key,
		                   .count = pipe_holder(address, thread->parent_pid, thread->wait.file),
		                   .cpu = HOLDER_PROCESS };
	if (terms.count)
		send_event(cpu, &terms);
}
