/* The kernel's types, reduced to the fields that we use. libbpf finds their real offsets at load time. */
#pragma once

#include "arch/x86_64/kernel_words.h"

#include <linux/bpf.h>
#include <stdbool.h>
#include <stdint.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

enum {
	TASK_UNINTERRUPTIBLE = 0x2,
	TASK_STOPPED_OR_TRACED = 0x4 | 0x8,
	TASK_DEAD = 0x80,
	PF_EXITING = 0x4,
	PF_IO_WORKER = 0x10,
	PF_KTHREAD = 0x200000,
	TS_COMPAT = 0x2,
	NICE_0_PRIORITY = 120,
	IFF_LOOPBACK = 0x8,
};

enum {
	TIMER_SOFTIRQ = 1,
	NET_TX_SOFTIRQ,
	NET_RX_SOFTIRQ,
	BLOCK_SOFTIRQ,
	HRTIMER_SOFTIRQ = 8
};

struct bpf_perf_event_data {
	uint64_t registers[KERNEL_WORD_COUNT];
	uint64_t sample_period;
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct pt_regs {
	unsigned long r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di, orig_ax, ip, flags, sp;
};

struct ns_common {
	unsigned int inum;
};

struct pid_namespace {
	struct ns_common ns;
};

struct upid {
	int nr;
	struct pid_namespace *ns;
};

struct pid {
	unsigned int level;
	struct upid numbers[1];
};

struct list_head {
	struct list_head *next, *prev;
};

struct mm_struct {
	unsigned long start_code, end_code, start_data, end_data, start_stack, arg_start, arg_end;
	struct {
		uint64_t ctx_id;
		void *vdso;
	} context;
	struct {
		void *ma_root;
	} mm_mt;
};

struct cfs_rq {
	int throttle_count;
};

struct sched_entity {
	struct cfs_rq *cfs_rq;
	uint64_t sum_exec_runtime;
};

struct thread_struct {
	unsigned long fsbase;
};

struct thread_info {
	uint32_t status;
	uint32_t cpu;
};

struct task_io_accounting {
	uint64_t rchar, wchar, syscr, syscw;
};

typedef struct {
	unsigned long sig[1];
} sigset_t;

struct sigpending {
	sigset_t signal;
};

struct signal_struct {
	struct sigpending shared_pending;
};

struct nsproxy {
	struct ipc_namespace *ipc_ns;
};

struct task_struct {
	struct thread_info thread_info;
	unsigned int __state;
	unsigned int flags;
	int on_cpu;
	struct sched_entity se;
	bool throttled;
	struct mm_struct *mm;
	int exit_state;
	unsigned int in_execve : 1;
	unsigned int in_iowait : 1;
	int pid, tgid;
	int static_prio, nr_cpus_allowed;
	struct task_struct *group_leader, *real_parent;
	struct list_head children, sibling;
	int *clear_child_tid;
	struct fs_struct *fs;
	struct files_struct *files;
	void *perf_event_ctxp;
	struct nsproxy *nsproxy;
	struct signal_struct *signal;
	sigset_t blocked;
	struct sigpending pending;
	struct task_io_accounting ioac;
	struct pid *thread_pid;
	unsigned long nvcsw, nivcsw;
	uint64_t start_time;
	unsigned long min_flt, maj_flt;
	char comm[16];
	unsigned long sas_ss_sp;
	unsigned long sas_ss_size;
	struct thread_struct thread;
};

struct net_device {
	unsigned int flags;
};

struct sk_buff {
	struct net_device *dev;
};

struct gendisk {
	int major;
	int first_minor;
};

struct block_device {
	struct gendisk *bd_disk;
};

struct bio {
	struct bio *bi_next;
	struct block_device *bi_bdev;
};

struct request {
	struct bio *bio;
};

struct bpf_iter__task {
	struct task_struct *task;
};

#pragma clang attribute pop

#define UNUSED __attribute__((unused))

/* Hides a value from the compiler, so that the bounds check that follows is one that the verifier can see. */
#define OPAQUE(value) asm volatile("" : "+r"(value))

static __always_inline struct pt_regs *user_registers(struct task_struct *task)
{
	return (struct pt_regs *)bpf_task_pt_regs(task);
}

/* The structure of `type` whose `member` lies at `address`. */
#define HOLDING(address, type, member) ((type *)((uint64_t)(address)-bpf_core_field_offset(type, member)))

static __always_inline uint64_t kernel_word(const void *address)
{
	uint64_t word;
	bpf_probe_read_kernel(&word, sizeof word, address);
	return word;
}

/* A task whose memory is to be read. `is_other` must be a constant, and true only in a program that may sleep. */
struct user {
	struct task_struct *task;
	bool is_other;
};

/* A failure gives zeros. */
static __always_inline bool read_user(struct user user, void *out, uint32_t size, uint64_t address)
{
	return !(user.is_other ? bpf_copy_from_user_task(out, size, (void *)address, user.task, 0)
	                       : bpf_probe_read_user(out, size, (void *)address));
}
