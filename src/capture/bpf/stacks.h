/* Copies a target thread's registers and stack bytes into the stack ring. The recorder unwinds them. */
#pragma once

#include "capture/bpf/cpython.h"
#include "capture/bpf/go/stacks.h"
#include "capture/bpf/uprobe_steps.h"

enum {
	ABOVE_TOP = 64,                 /* clone() leaves a few words above the first stack pointer. */
	PLAUSIBLE_STACK_SIZE = 1 << 26, /* Further below its top, a thread must be on some other stack. */
	MAX_PAGES = RAW_MAX_COPY / RAW_PAGE_SIZE + 1,
};

typedef enum {
	TAKE_USER = 1,
	TAKE_KERNEL_OF_CONTEXT = 2,
	TAKE_KERNEL_OF_TASK = 4,
	TAKE_FROM_OTHER_TASK = 8, /* Only in a program that may sleep. */
} TakeFlags;

struct page_copy {
	struct raw_stack *record;
	struct task_struct *task;
	uint64_t start;
	uint64_t end;
	uint64_t offset;
	uint64_t missing_pages;
	uint64_t stops_at_hole;
};

/* A read fails whole if one page was never touched, as in a large unused array, so each page is read alone. */
static __always_inline long copy_page(uint32_t index, struct page_copy *copy, bool from_other_task)
{
	uint64_t page = (copy->start & -(uint64_t)RAW_PAGE_SIZE) + (uint64_t)index * RAW_PAGE_SIZE;
	uint64_t from = page > copy->start ? page : copy->start;
	if (from >= copy->end)
		return 1;
	uint64_t size = (page + RAW_PAGE_SIZE < copy->end ? page + RAW_PAGE_SIZE : copy->end) - from;
	uint64_t offset = copy->offset + from - copy->start;
	OPAQUE(size);
	OPAQUE(offset);
	if (size > RAW_PAGE_SIZE || offset > 2 * RAW_MAX_COPY)
		return 1;

	void *out = copy->record->bytes + offset;
	if (!(from_other_task ? bpf_copy_from_user_task(out, size, (void *)from, copy->task, 0)
	                      : bpf_probe_read_user(out, size, (void *)from)))
		return 0;
	/* The first page may be only the red zone. */
	bool stop = copy->stops_at_hole && index;
	copy->missing_pages |= (stop ? ~0ULL : 1ULL) << index;
	return stop;
}

static long copy_own_page(uint32_t index, void *copy)
{
	return copy_page(index, copy, false);
}

static long copy_other_page(uint32_t index, void *copy)
{
	return copy_page(index, copy, true);
}

static __always_inline uint64_t copy_size(uint64_t sp, uint64_t top)
{
	uint64_t whole = top + ABOVE_TOP - (sp - RAW_RED_ZONE);
	return !sp ? 0 : whole <= RAW_MAX_COPY ? (whole + 7) & ~7ULL : RAW_PARTIAL_COPY;
}

static __always_inline void copy_stack(struct raw_stack *record, struct raw_copy *out, struct task_struct *task,
                                       uint64_t sp, uint64_t top, uint64_t offset, TakeFlags flags)
{
	uint64_t size = copy_size(sp, top);
	struct page_copy copy = { record,
		                  task,
		                  sp - RAW_RED_ZONE,
		                  sp - RAW_RED_ZONE + size,
		                  offset,
		                  0,
		                  top + ABOVE_TOP - sp > PLAUSIBLE_STACK_SIZE };
	if (size)
		bpf_loop(MAX_PAGES, flags & TAKE_FROM_OTHER_TASK ? copy_other_page : copy_own_page, &copy, 0);
	*out = (struct raw_copy){ copy.start, copy.missing_pages, size, offset };
}

static __always_inline bool on_signal_stack(struct task_struct *task, uint64_t sp)
{
	return sp - task->sas_ss_sp < task->sas_ss_size;
}

static __always_inline uint16_t missing_user_half(struct task_struct *task, const struct raw_thread *thread)
{
	if (task->flags & PF_EXITING)
		return STACK_EXITING;
	return (uint64_t)task->mm != thread->address_space ? STACK_STARTING : STACK_NONE;
}

/* Returns the index of an open notebook, or -1. */
static __always_inline int32_t take_notes(struct user user)
{
	const struct runtime_hint *hint = find_hint(user.task);
	struct raw_thread *thread = hint ? target_thread(user.task) : 0;
	if (!thread)
		return -1;
	int32_t index = open_notebook();
	struct raw_notebook *book = notebook_at(index);
	if (book && hint->kind == HINT_CPYTHON)
		note_cpython(user, thread, hint, book);
	return index;
}

/* Being global, it is verified once for each program. */
__noinline int32_t take_own_notes(void)
{
	return take_notes((struct user){ bpf_get_current_task_btf(), false });
}

static __always_inline void copy_notes(struct raw_stack *record, const struct raw_notebook *book, uint64_t offset)
{
	uint64_t size = book->size;
	OPAQUE(size);
	OPAQUE(offset);
	if (size > RAW_MAX_NOTES || offset > 2 * RAW_MAX_COPY)
		return;
	bpf_probe_read_kernel(record->bytes + offset, size, book->bytes);
	record->notes_offset = offset;
	record->notes_size = size;
}

static __always_inline uint64_t top_above(const struct raw_thread *thread, uint64_t sp)
{
	return is_on_goroutine(thread, sp) ? thread->go.top : thread->stack_top;
}

struct taken_stack {
	struct raw_stack *record;
	uint32_t size;
	uint32_t stamp;
};

/* Fills a record, for send_stack() to commit. `flags` must be a constant. */
static __always_inline struct taken_stack take_stack(void *context, struct raw_cpu *cpu, struct task_struct *task,
                                                     struct raw_thread *thread, TakeFlags flags)
{
	uint16_t root = missing_user_half(task, thread);
	struct raw_notebook *book = 0;
	if (flags & TAKE_USER && has_hints && !root)
		book = notebook_at(flags & TAKE_FROM_OTHER_TASK ? take_notes((struct user){ task, true })
		                                                : take_own_notes());
	struct pt_regs *registers = user_registers(task);
	uint64_t sp = flags & TAKE_USER && !root ? registers->sp : 0;
	bool in_handler = sp && on_signal_stack(task, sp);
	if (!sp || !may_be_go(task))
		thread->go.top = 0;
	else if (flags & TAKE_FROM_OTHER_TASK)
		find_goroutine((struct user){ task, true }, thread);
	else
		find_own_goroutine();
	uint64_t top = in_handler ? task->sas_ss_sp + task->sas_ss_size - ABOVE_TOP : top_above(thread, sp);
	bool has_left_goroutine = thread->go.top && !in_handler && !is_on_goroutine(thread, sp);
	uint64_t second_sp = in_handler ? thread->interrupted_sp : has_left_goroutine ? thread->go.from : 0;
	uint64_t second_top = top_above(thread, second_sp);
	uint64_t first_size = copy_size(sp, top);

	struct taken_stack taken = { .size = sizeof *taken.record + first_size + copy_size(second_sp, second_top) };
	uint32_t notes_offset = taken.size - sizeof *taken.record;
	taken.size += book ? book->size : 0;
	struct raw_stack *record =
		ring_reserve(&stack_rings, &cpu->stacks, settings.stack_ring_size, taken.size, &taken.stamp);
	if (record)
		record->notes_offset = record->notes_size = 0;
	if (book && record)
		copy_notes(record, book, notes_offset);
	/* Another task's record may yet be withdrawn. */
	if (book)
		close_notebook(book, record && !(flags & TAKE_FROM_OTHER_TASK));
	if (!record)
		return taken;

	record->pid = thread->pid;
	record->root = root;
	record->stack_top = thread->stack_top;
	record->precise_ip = 0;
	record->suspended_ip = thread->go.saved_ip;
	record->suspended_sp = second_sp && !in_handler ? thread->go.saved_sp : 0;
	bpf_probe_read_kernel(record->registers, sizeof record->registers, registers);
	copy_stack(record, &record->copies[0], task, sp, top, 0, flags);
	copy_stack(record, &record->copies[1], task, second_sp, second_top, first_size, flags);

	long kernel_size = 0;
	if (flags & TAKE_KERNEL_OF_CONTEXT)
		kernel_size = bpf_get_stack(context, record->kernel_frames, sizeof record->kernel_frames, 0);
	else if (flags & TAKE_KERNEL_OF_TASK)
		kernel_size = bpf_get_task_stack(task, record->kernel_frames, sizeof record->kernel_frames, 0);
	record->kernel_depth = kernel_size > 0 ? (uint64_t)kernel_size / sizeof(uint64_t) : 0;
	taken.record = record;
	return taken;
}

/* Returns the record's size, or 0 if it was lost. */
static __always_inline uint32_t send_stack(struct raw_cpu *cpu, struct taken_stack taken, const struct raw_event *event)
{
	if (!taken.record) {
		cpu->losses[LOSS_STACKS]++;
		return 0;
	}
	ring_commit(&taken.record->event, event, taken.size, taken.stamp);
	return taken.size;
}

static __noinline uint32_t send_own_stack(struct raw_cpu *cpu, struct task_struct *task, struct raw_thread *thread,
                                          const struct raw_event *event)
{
	struct taken_stack taken = take_stack(0, cpu, task, thread, TAKE_USER);
	if (taken.record)
		taken.record->registers[WORD_IP] =
			address_behind_uprobe(task, thread, taken.record->registers[WORD_IP], false);
	return send_stack(cpu, taken, event);
}
