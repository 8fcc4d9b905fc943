/* Turns hits of uprobes, and syscalls, into EVENT_MARKER. It changes nothing in the target. */
#include "capture/bpf/go/stacks.h"
#include "capture/bpf/marker_sites.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

const volatile struct marker_point points[MARKER_POINT_COUNT] = { 0 };
const volatile long begin_syscall = -1, end_syscall = -1;
const volatile Operand syscall_keys[MARKER_POINT_COUNT] = { 0 };
const volatile long least_begin_result = 0;

struct marker_site sites[MAX_MARKER_SITES] = { 0 };
bool is_confined[MAX_MARKED_FILES] = { 0 };  /* Only the probes of single processes count. */
bool has_stranger[MAX_MARKED_FILES] = { 0 }; /* A process outside the target ran into a probe. */
bool wants_forks = false;

struct call_key {
	uint64_t goroutine;
	uint32_t pid;
	uint32_t point;
};

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, MAX_GOROUTINE_CALLS);
	__type(key, struct call_key);
	__type(value, struct marker_call);
} goroutine_calls SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1 << 14);
	__type(key, struct marker_notice);
	__type(value, bool);
} known_callers SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 1 << 16);
} notices SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, uint32_t);
	__type(value, struct marker_counts);
} counts SEC(".maps");

struct hit {
	struct task_struct *task;
	struct raw_thread *thread;
	struct marker_counts *counts;
	uint64_t address;
	uint64_t time_ns;
	uint64_t goroutine;
	uint64_t stack_base; /* 0 for a stack that never moves. */
	uint64_t depth;
	uint64_t key;
	bool is_keyed;
};

static __always_inline void send_marker(const struct hit *hit, uint8_t flags, uint64_t key)
{
	struct raw_cpu *cpu = this_cpu();
	if (cpu && flags & (MARKER_BEGIN | MARKER_END))
		send_event(cpu, &(struct raw_event){ .kind = EVENT_MARKER,
		                                     .detail = flags,
		                                     .time_ns = hit->time_ns,
		                                     .thread = hit->thread->key,
		                                     .value = key,
		                                     .count = hit->task->min_flt + hit->task->maj_flt });
}

static __always_inline void send_call_marker(const struct hit *hit, uint8_t flags)
{
	send_marker(hit, flags | (hit->is_keyed || hit->goroutine ? MARKER_KEYED : 0),
	            hit->is_keyed ? hit->key : hit->goroutine);
}

static __always_inline uint64_t user_word(uint64_t address)
{
	uint64_t word = 0;
	bpf_probe_read_user(&word, sizeof word, (void *)address);
	return word;
}

static __always_inline uint64_t register_word(const struct pt_regs *registers, uint8_t index)
{
	uint64_t word = 0;
	if (index < OPERAND_NO_REGISTER)
		bpf_probe_read_kernel(&word, sizeof word, (const uint64_t *)registers + index);
	return word;
}

static __always_inline bool read_operand(const struct pt_regs *registers, const Operand *operand, uint64_t *out)
{
	uint64_t size = operand->size;
	uint64_t value = register_word(registers, operand->base) + operand->displacement +
	                 (register_word(registers, operand->index) << operand->scale_shift);
	OPAQUE(size);
	if (operand->kind == OPERAND_NONE || size > sizeof value ||
	    (operand->kind == OPERAND_MEMORY && bpf_probe_read_user(&value, size, (void *)value)))
		return false;
	uint32_t unused_bits = 64 - 8 * size;
	value <<= unused_bits;
	*out = operand->is_signed ? (uint64_t)((int64_t)value >> unused_bits) : value >> unused_bits;
	return true;
}

static __always_inline void report_caller(const struct hit *hit, uint32_t point, uint64_t return_address)
{
	struct marker_notice notice = { return_address, hit->thread->pid, point };
	if (!bpf_map_lookup_elem(&known_callers, &notice) && !bpf_ringbuf_output(&notices, &notice, sizeof notice, 0))
		bpf_map_update_elem(&known_callers, &notice, &(bool){ true }, BPF_ANY);
}

static __always_inline void end_call(const struct hit *hit, uint32_t point, struct marker_call *call, uint8_t flags)
{
	call->depth = 0;
	hit->counts->outer_calls_ns += hit->time_ns - call->since_ns;
	send_call_marker(hit, points[point].on_exit | flags);
}

/* A call that was left by longjmp lies below the new one, or its return address has been overwritten since. */
static __always_inline bool is_within(const struct hit *hit, const struct marker_call *call)
{
	return (hit->depth > call->depth || (hit->depth == call->depth && call->reenters)) &&
	       user_word(hit->stack_base - call->depth) == call->return_address;
}

static __always_inline void enter(const struct hit *hit, const struct marker_site *site, uint32_t point,
                                  struct marker_call *call)
{
	bool is_nested = call->depth && is_within(hit, call);
	hit->counts->nested_calls += is_nested;
	call->reenters = false;
	if (is_nested)
		return;
	if (call->depth)
		end_call(hit, point, call, MARKER_ABANDONED);
	call->depth = hit->depth;
	hit->counts->outer_calls++;
	call->since_ns = hit->time_ns;
	call->return_address =
		site->call_size ? hit->address + site->call_size : user_word(hit->stack_base - hit->depth);
	if (site->traits & SITE_ESCAPES)
		report_caller(hit, point, call->return_address);
	send_call_marker(hit, points[point].on_entry);
}

static __always_inline struct marker_call *find_call(const struct hit *hit, uint32_t point, bool may_add)
{
	if (!hit->goroutine)
		return &hit->thread->calls[point];
	struct call_key key = { hit->goroutine, hit->thread->pid, point };
	struct marker_call *call = bpf_map_lookup_elem(&goroutine_calls, &key);
	if (call || !may_add)
		return call;
	if (bpf_map_update_elem(&goroutine_calls, &key, &(struct marker_call){ 0 }, BPF_NOEXIST))
		hit->counts->unfollowed_calls++;
	return bpf_map_lookup_elem(&goroutine_calls, &key);
}

/* Other calls of the same caller return to the same depth. */
static __always_inline bool is_own_return(const struct hit *hit, const struct marker_site *site,
                                          const struct marker_call *call)
{
	return site->traits & SITE_PAIRED || user_word(hit->stack_base - hit->depth) == call->return_address;
}

static __always_inline void follow_call(const struct hit *hit, const struct marker_site *site, uint32_t point)
{
	struct marker_call *call = find_call(hit, point, site->role == SITE_ENTRY);
	if (!call)
		return;
	if (site->role == SITE_ENTRY)
		enter(hit, site, point, call);
	else if (!call->depth || hit->depth > call->depth)
		return;
	else if (site->role == SITE_CATCH)
		end_call(hit, point, call, 0);
	else if (hit->depth < call->depth)
		end_call(hit, point, call, MARKER_ABANDONED);
	else if (site->role == SITE_REENTRY)
		call->reenters = true;
	else
		end_call(hit, point, call, is_own_return(hit, site, call) ? 0 : MARKER_ABANDONED);
	if (hit->goroutine && !call->depth)
		bpf_map_delete_elem(&goroutine_calls, &(struct call_key){ hit->goroutine, hit->thread->pid, point });
}

static __always_inline void count_hit(struct marker_counts *count, uint64_t time_ns, bool is_stepped)
{
	if (!count->hits++)
		count->first_ns = time_ns;
	count->last_ns = time_ns;
	count->steps += is_stepped;
}

SEC("uprobe")
int on_site(struct pt_regs *registers)
{
	uint64_t cookie = bpf_get_attach_cookie(registers);
	uint32_t only_pid = cookie >> 32;
	const struct marker_site *site = &sites[cookie % MAX_MARKER_SITES];
	uint32_t file = site->file % MAX_MARKED_FILES, point = site->point % MARKER_POINT_COUNT;
	struct hit hit = { .task = bpf_get_current_task_btf() };
	hit.thread = target_thread(hit.task);
	if (!hit.thread) {
		has_stranger[file] = true;
		return 0;
	}
	hit.thread->probe_ip = hit.address = registers->ip;
	hit.thread->probe_sp = registers->sp;
	hit.counts = bpf_map_lookup_elem(&counts, &(uint32_t){ 0 });
	if (!hit.counts || only_pid != (is_confined[file] ? hit.thread->pid : 0))
		return 0;
	note_goroutine(hit.task, hit.thread);
	hit.time_ns = bpf_ktime_get_ns();
	count_hit(hit.counts, hit.time_ns, site->traits & SITE_STEPPED);
	if (!condition_holds(site->condition, registers->flags))
		return 0;

	hit.is_keyed = site->key.kind != OPERAND_NONE && read_operand(registers, &site->key, &hit.key);
	if (site->role == SITE_STATIC) {
		send_call_marker(&hit, points[point].on_entry);
		return 0;
	}
	if (site->traits & SITE_GOROUTINE) {
		/* A goroutine's descriptor begins with the two ends of its stack. */
		hit.goroutine = register_word(registers, WORD_GOROUTINE);
		hit.stack_base = user_word(hit.goroutine + sizeof(uint64_t));
	}
	hit.depth = hit.stack_base - (registers->sp + site->frame_size);
	follow_call(&hit, site, point);
	return 0;
}

static __always_inline int mark_syscall(const struct pt_regs *registers, uint32_t point, uint8_t flags)
{
	struct hit hit = { .task = bpf_get_current_task_btf() };
	hit.thread = target_thread(hit.task);
	if (hit.thread) {
		hit.time_ns = bpf_ktime_get_ns();
		hit.is_keyed = syscall_keys[point].kind != OPERAND_NONE;
		/* As a number, since the verifier allows no variable offset from this pointer. */
		hit.key = hit.is_keyed ? register_word((void *)kernel_word(&registers), syscall_keys[point].base) : 0;
		send_call_marker(&hit, flags);
	}
	return 0;
}

SEC("tp_btf/sys_exit")
int BPF_PROG(on_begin_syscall, struct pt_regs *registers, long result)
{
	return (long)registers->orig_ax == begin_syscall && result >= least_begin_result
	               ? mark_syscall(registers, 0, MARKER_BEGIN)
	               : 0;
}

SEC("tp_btf/sys_enter")
int BPF_PROG(on_end_syscall, struct pt_regs *registers)
{
	return (long)registers->orig_ax == end_syscall ? mark_syscall(registers, 1, MARKER_END) : 0;
}

static __always_inline int report_process(struct task_struct *task)
{
	const struct raw_thread *thread = target_thread(task);
	if (thread)
		bpf_ringbuf_output(&notices, &(struct marker_notice){ .pid = thread->pid },
		                   sizeof(struct marker_notice), 0);
	return 0;
}

SEC("tp_btf/sched_process_fork")
int BPF_PROG(on_fork, struct task_struct *task, struct task_struct *new_task)
{
	return wants_forks && new_task->mm != task->mm ? report_process(task) : 0;
}

SEC("tp_btf/sched_process_exec")
int BPF_PROG(on_exec, struct task_struct *task)
{
	return report_process(task);
}
