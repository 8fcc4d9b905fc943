/* The BPF side of the per-CPU rings, and of knowing which tasks belong to the target. */
#pragma once

#include "capture/bpf/kernel.h"
#include "capture/bpf/shared.h"

const volatile struct raw_settings settings = { 0 };

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct raw_thread);
} threads SEC(".maps");

/* One entry for each CPU. The recorder sets the sizes, and maps the memory. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(key_size, sizeof(uint32_t));
	__uint(value_size, sizeof(struct raw_cpu));
} cpus SEC(".maps"), event_rings SEC(".maps"), stack_rings SEC(".maps");

static __always_inline void *entry_of_this_cpu(void *map)
{
	uint32_t index = bpf_get_smp_processor_id();
	return bpf_map_lookup_elem(map, &index);
}

static __always_inline struct raw_cpu *this_cpu(void)
{
	return entry_of_this_cpu(&cpus);
}

/* NULL for a task outside the target. */
static __always_inline struct raw_thread *target_thread(struct task_struct *task)
{
	struct raw_thread *thread = bpf_task_storage_get(&threads, task, 0, 0);
	return thread && thread->key ? thread : 0;
}

static __always_inline uint64_t ring_used(const struct raw_ring *ring)
{
	return ring->head - *(const volatile uint64_t *)&ring->tail;
}

/* An interrupt may reserve in between, so the head moves by exchange. `size` is a multiple of 8. */
static __always_inline void *ring_reserve(void *map, struct raw_ring *ring, uint32_t ring_size, uint32_t size,
                                          uint32_t *stamp)
{
	uint8_t *bytes = entry_of_this_cpu(map);
	if (!bytes)
		return 0;
	for (int attempt = 0; attempt < 3; attempt++) {
		uint64_t head = *(volatile uint64_t *)&ring->head;
		if (head + size - *(volatile uint64_t *)&ring->tail > ring_size)
			return 0;
		if (__sync_val_compare_and_swap(&ring->head, head, head + size) == head) {
			*stamp = raw_stamp(head, settings.secret);
			return bytes + (head & (ring_size - 8));
		}
	}
	return 0;
}

/* Fills in a record's head and commits it. x86 keeps stores in order; a weaker CPU would need a release here. */
static __always_inline void ring_commit(struct raw_event *record, const struct raw_event *event, uint32_t size,
                                        uint32_t stamp)
{
	record->words = size / 8;
	record->kind = event->kind;
	record->detail = event->detail;
	record->time_ns = event->time_ns;
	record->value = event->value;
	record->thread = event->thread;
	record->other = event->other;
	record->count = event->count;
	record->syscall = event->syscall;
	record->cpu = event->cpu;
	asm volatile("" ::: "memory");
	*(volatile uint32_t *)&record->stamp = stamp;
}

static __always_inline void *reserve_event(struct raw_cpu *cpu, uint32_t size, uint32_t *stamp)
{
	void *record = ring_reserve(&event_rings, &cpu->events, settings.event_ring_size, size, stamp);
	if (!record)
		cpu->losses[LOSS_EVENTS]++;
	return record;
}

static __always_inline void send_event(struct raw_cpu *cpu, const struct raw_event *event)
{
	uint32_t stamp = 0;
	struct raw_event *record = reserve_event(cpu, sizeof *record, &stamp);
	if (record)
		ring_commit(record, event, sizeof *record, stamp);
}
