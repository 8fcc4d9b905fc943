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
	PF_KTHREAD = 0x200000,
	IFF_LOOPBACK = 0x8,
	MAX_PID_NS_LEVEL = 32,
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

struct mm_struct {
	unsigned long start_stack;
};

struct cfs_rq {
	int throttle_count;
};

struct sched_entity {
	struct cfs_rq *cfs_rq;
};

struct thread_struct {
	unsigned long fsbase;
};

struct thread_info {
	uint32_t cpu;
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
	unsigned int in_iowait : 1;
	int pid;
	struct task_struct *group_leader;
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

/* Hides a value from the compiler, so that the bounds check that follows is one that the verifier can see. */
#define OPAQUE(value) asm volatile("" : "+r"(value))

static __always_inline struct pt_regs *user_registers(struct task_struct *task)
{
	return (struct pt_regs *)bpf_task_pt_regs(task);
}
