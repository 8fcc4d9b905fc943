/* Records who had requests at a disk, but only around the times at which the target uses one. */
#pragma once

#include "capture/bpf/identity.h"

enum {
	DISK_INTEREST_NS = 2000000000,
	MAX_BIOS_PER_REQUEST = 32,
};

struct submission {
	uint64_t time_ns;
	uint32_t key;
	uint32_t device;
};

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 8192);
	__type(key, uint64_t);
	__type(value, struct submission);
} submissions SEC(".maps");

uint64_t disk_used_ns = 0;

/* Writes seldom, because all CPUs share the variable. */
static __always_inline void note_disk_use(uint64_t now_ns)
{
	if (now_ns > disk_used_ns + DISK_INTEREST_NS / 16)
		disk_used_ns = now_ns;
}

SEC("tp_btf/block_bio_queue")
int BPF_PROG(on_block_bio_queue, struct bio *bio)
{
	struct raw_cpu *cpu = this_cpu();
	struct task_struct *task = bpf_get_current_task_btf();
	struct raw_thread *thread = target_thread(task);
	uint64_t now_ns = bpf_ktime_get_ns(), address = (uint64_t)bio;
	if (thread)
		note_disk_use(now_ns);
	if (!cpu || now_ns > disk_used_ns + DISK_INTEREST_NS)
		return 0;

	struct gendisk *disk = bio->bi_bdev->bd_disk;
	struct submission submission = { now_ns, thread ? thread->key : outsider_key(cpu, task, now_ns),
		                         disk->major << MINOR_BITS | disk->first_minor };
	bpf_map_update_elem(&submissions, &address, &submission, BPF_ANY);
	return 0;
}

SEC("tp_btf/block_rq_complete")
int BPF_PROG(on_block_rq_complete, struct request *request)
{
	struct raw_cpu *cpu = this_cpu();
	struct raw_event event = { .kind = EVENT_DISK_REQUEST, .time_ns = bpf_ktime_get_ns() };
	if (!cpu || event.time_ns > disk_used_ns + 8ULL * DISK_INTEREST_NS)
		return 0;

	/* A merged request counts for the owner of its first part. */
	struct bio *bio = BPF_CORE_READ(request, bio);
	for (int i = 0; bio && i < MAX_BIOS_PER_REQUEST; i++, bio = BPF_CORE_READ(bio, bi_next)) {
		uint64_t address = (uint64_t)bio;
		const struct submission *submission = bpf_map_lookup_elem(&submissions, &address);
		if (submission && !event.thread) {
			event.thread = submission->key;
			event.value = event.time_ns - submission->time_ns;
			event.count = submission->device;
		}
		if (submission)
			bpf_map_delete_elem(&submissions, &address);
	}
	if (event.thread)
		send_event(cpu, &event);
	return 0;
}
