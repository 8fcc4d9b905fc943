/* Room for what a managed runtime keeps off the stack. It is gathered here, and then joins the stack's record. */
#pragma once

#include "capture/bpf/rings.h"
#include "runtime/hint.h"

enum {
	MAX_HINTS = 4096
};

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, MAX_HINTS);
	__type(key, struct runtime_hint_key);
	__type(value, struct runtime_hint);
} hints SEC(".maps");

/* RAW_NOTEBOOKS for each CPU, since a sample may interrupt a hook. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(key_size, sizeof(uint32_t));
	__uint(value_size, sizeof(struct raw_notebook));
} notebooks SEC(".maps");

/* Set by the recorder, so that native programs pay for no look-up. */
volatile bool has_hints = false;

/* NULL if the task's process has no runtime that we know of. */
static __always_inline const struct runtime_hint *find_hint(struct task_struct *task)
{
	struct mm_struct *space = task->mm;
	struct runtime_hint_key key = { space->end_code - space->start_code, space->end_data - space->start_data, 0 };
	const struct runtime_hint *hint = bpf_map_lookup_elem(&hints, &key);
	if (hint)
		return hint;
	key.stack_start = space->start_stack;
	return bpf_map_lookup_elem(&hints, &key);
}

static __always_inline uint64_t hint_bias(const struct runtime_hint *hint, struct task_struct *task)
{
	return task->mm->start_code + hint->bias_from_code;
}

static __always_inline struct raw_notebook *notebook_at(uint32_t index)
{
	return bpf_map_lookup_elem(&notebooks, &index);
}

/* Returns its index, or -1. */
static __always_inline int32_t open_notebook(void)
{
	for (uint32_t i = 0; i < RAW_NOTEBOOKS; i++) {
		uint32_t index = bpf_get_smp_processor_id() * RAW_NOTEBOOKS + i;
		struct raw_notebook *book = notebook_at(index);
		if (book && !__sync_val_compare_and_swap(&book->is_open, 0, 1)) {
			book->size = 0;
			return (int32_t)index;
		}
	}
	return -1;
}

/* Notes that may not arrive must be sent again, so a new edition forgets all that was sent. */
static __always_inline void close_notebook(struct raw_notebook *book, bool will_arrive)
{
	book->edition += !will_arrive;
	asm volatile("" ::: "memory");
	book->is_open = 0;
}

static __always_inline uint64_t user_word(struct user user, uint64_t address)
{
	uint64_t word;
	read_user(user, &word, sizeof word, address);
	return word;
}
