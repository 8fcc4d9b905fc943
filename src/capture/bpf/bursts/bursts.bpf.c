/* Draws the thread for each burst, times its native work, and stops it where that is harmless. */
#include "capture/bpf/bursts/bursts.h"

/* Only visible_id() is wanted. */
#pragma clang diagnostic ignored "-Wunused-function"
#include "capture/bpf/identity.h"

#include <linux/mman.h>

char LICENSE[] SEC("license") = "Dual MIT/GPL";

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
typedef struct {
	unsigned long sig[1];
} sigset_t___bursts;

struct sched_info___bursts {
	unsigned long long run_delay;
};

struct task_struct___bursts {
	unsigned int ptrace;
	sigset_t___bursts blocked;
	struct sched_info___bursts sched_info;
};
#pragma clang attribute pop

struct burst_state state = { 0 };

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 4096);
} notices SEC(".maps");

/* For the target's threads, from their first tick on. */
struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, uint32_t);
} is_in_call SEC(".maps");

static __always_inline void set_in_call(uint32_t value)
{
	uint32_t *flag = bpf_task_storage_get(&is_in_call, bpf_get_current_task_btf(), 0, 0);
	if (flag)
		*flag = value;
}

/* A call lasts from hook to hook, as in a lead-in. So page faults are the program's own time, as they are in a burst.
 */
static __always_inline bool ticks_in_call(struct bpf_perf_event_data *context, struct task_struct *task)
{
	uint32_t seems_to = !(context->registers[WORD_CS] & 3) && (long)user_registers(task)->orig_ax >= 0;
	uint32_t *flag = bpf_task_storage_get(&is_in_call, task, &seems_to, BPF_LOCAL_STORAGE_GET_F_CREATE);
	return seems_to && (!flag || *flag);
}

static __always_inline void wake_tracer(void)
{
	uint32_t nothing = 0;
	bpf_ringbuf_output(&notices, &nothing, sizeof nothing, BPF_RB_FORCE_WAKEUP);
}

static __always_inline bool is_watched(void)
{
	return state.watch.thread.task == (uint32_t)bpf_get_current_pid_tgid();
}

SEC("perf_event")
int on_cpu_tick(struct bpf_perf_event_data *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	if (!target_thread(task) || (is_watched() && state.watch.is_caught))
		return 0;
	if (ticks_in_call(context, task)) {
		__sync_fetch_and_add(&state.call_ticks, 1);
		return 0;
	}
	uint64_t due = state.draw_at;
	if (__sync_add_and_fetch(&state.user_ticks, 1) < due || !due ||
	    __sync_val_compare_and_swap(&state.draw_at, due, 0) != due)
		return 0;
	state.drawn.tid = visible_id(task);
	state.drawn.pid = visible_id(task->group_leader);
	state.drawn.process = bpf_get_current_pid_tgid() >> 32;
	*(volatile uint32_t *)&state.drawn.task = bpf_get_current_pid_tgid();
	wake_tracer();
	return 0;
}

/* The signal is raised before the thread's next instruction, so neither its mode nor its mask can change first. */
SEC("perf_event")
int on_thread_tick(struct bpf_perf_event_data *context)
{
	struct task_struct___bursts *task = (void *)bpf_get_current_task();
	if (!state.watch.is_armed || !(context->registers[WORD_CS] & 3) || !BPF_CORE_READ(task, ptrace))
		return 0;
	uint64_t blocked = BPF_CORE_READ(task, blocked.sig[0]);
	for (int i = 0; i < BURST_SIGNAL_CHOICES && state.watch.signals[i]; i++) {
		uint32_t signal = state.watch.signals[i];
		if (blocked >> (signal - 1) & 1)
			continue;
		if (bpf_send_signal_thread(signal) == 0) {
			state.watch.sent_signal = signal;
			state.watch.is_armed = false;
		}
		break;
	}
	return 0;
}

/* A clock that stands still while the thread waits for a CPU. */
static __always_inline uint64_t running_ns(void)
{
	struct task_struct___bursts *task = (void *)bpf_get_current_task();
	return bpf_ktime_get_ns() -
	       (bpf_core_field_exists(task->sched_info) ? BPF_CORE_READ(task, sched_info.run_delay) : 0);
}

/* Called at both ends of a call, since it may have begun before the watch. */
static __always_inline void note_remap(const struct pt_regs *registers)
{
	if (is_watched() && state.watch.is_caught)
		return;
	switch (registers->orig_ax) {
	case __NR_mmap:
		if (!(registers->r10 & MAP_FIXED) && !(registers->dx & PROT_EXEC))
			return;
		break;
	case __NR_munmap:
	case __NR_mprotect:
	case __NR_pkey_mprotect:
	case __NR_mremap:
	case __NR_remap_file_pages:
	case __NR_shmat:
	case __NR_execve:
	case __NR_execveat:
		break;
	default:
		return;
	}
	__sync_fetch_and_add(&state.watch.remaps, 1);
}

static __noinline void note_ptrace_user(int32_t id)
{
	for (int i = 0; i < BURST_MAX_PTRACE_USERS; i++)
		if (state.ptrace_users[i] == id)
			return;
	state.ptrace_users[__sync_fetch_and_add(&state.ptrace_user_count, 1) % BURST_MAX_PTRACE_USERS] = id;
}

static __always_inline bool is_in_watched_process(void)
{
	return state.watch.thread.task && state.watch.thread.process == bpf_get_current_pid_tgid() >> 32;
}

SEC("tp_btf/sys_enter")
int BPF_PROG(on_call, struct pt_regs *registers, long number)
{
	set_in_call(true);
	if (number == __NR_ptrace && target_thread(bpf_get_current_task_btf())) {
		note_ptrace_user(visible_id(bpf_get_current_task_btf()->group_leader));
		note_ptrace_user(registers->si);
	}
	if (!is_in_watched_process())
		return 0;
	note_remap(registers);
	if (is_watched() && !state.watch.is_caught && state.watch.returned_ns)
		state.watch.native_ns += running_ns() - state.watch.returned_ns;
	return 0;
}

SEC("tp_btf/sys_exit")
int BPF_PROG(on_return, struct pt_regs *registers, long result)
{
	set_in_call(false);
	if (!is_in_watched_process())
		return 0;
	note_remap(registers);
	if (!is_watched() || state.watch.is_caught)
		return 0;
	if (state.watch.returned_ns && burst_call_is_work(registers->orig_ax, result) &&
	    ++state.watch.native_calls == BURST_ENOUGH_CALLS)
		wake_tracer();
	state.watch.returned_ns = running_ns();
	return 0;
}
