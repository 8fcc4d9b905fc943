/* Who holds a file lock, or the other end of a pipe. Each answer is a process's id in the kernel, or 0. */
#pragma once

#include "capture/bpf/kernel_files.h"

enum {
	MAX_LOCKS = 64,
	MAX_DESCRIPTORS = 1024,
	MAX_CHILDREN = 16,
};

#define LOCK_OFFSET(member)                                                                                            \
	(bpf_core_type_exists(struct file_lock_core) ? bpf_core_field_offset(struct file_lock_core, flc_##member)      \
	                                             : bpf_core_field_offset(struct file_lock, fl_##member))

struct lock_search {
	const void *head, *link;
	uint32_t waiter, holder;
	bool is_ambiguous;
};

/* A waiter joins the end of the queue of the lock in its way, or queues behind another waiter there. */
static long look_at_lock(UNUSED uint32_t index, struct lock_search *search)
{
	search->link = (void *)kernel_word(search->link);
	if (!search->link || search->link == search->head)
		return 1;
	const void *lock = search->link - LOCK_OFFSET(list), *queue = lock + LOCK_OFFSET(blocked_requests);
	const void *last = BPF_CORE_READ((struct list_head *)queue, prev);
	if (last == queue)
		return 0;
	uint32_t holder = kernel_word(lock + LOCK_OFFSET(pid));
	bool is_ours = (uint32_t)kernel_word(last - LOCK_OFFSET(blocked_member) + LOCK_OFFSET(pid)) == search->waiter;
	search->is_ambiguous = !is_ours && (search->is_ambiguous || (search->holder && search->holder != holder));
	search->holder = holder;
	return is_ours;
}

__noinline uint32_t file_lock_holder(uint64_t file, uint32_t waiter, bool is_flock)
{
	const void *locks = BPF_CORE_READ((struct file *)file, f_inode, i_flctx);
	const void *head = locks + (is_flock ? bpf_core_field_offset(struct file_lock_context, flc_flock)
	                                     : bpf_core_field_offset(struct file_lock_context, flc_posix));
	struct lock_search search = { head, head, waiter, 0, false };
	bpf_loop(MAX_LOCKS, look_at_lock, &search, 0);
	return search.is_ambiguous ? 0 : search.holder;
}

struct end_search {
	struct file **files;
	struct file *own_end, *other_end;
	struct inode *pipe;
	uint64_t count;
};

static long look_at_descriptor(uint32_t index, struct end_search *search)
{
	struct file *file = (struct file *)kernel_word(search->files + index);
	if (file && file != search->own_end && BPF_CORE_READ(file, f_inode) == search->pipe) {
		search->other_end = file;
		search->count++;
	}
	return 0;
}

/* Whether the task's descriptors account for every reference to the pipe's other end. */
__noinline int alone_holds_other_end(uint64_t task, uint64_t file)
{
	struct fdtable *table = BPF_CORE_READ((struct task_struct *)task, files, fdt);
	struct end_search search = { BPF_CORE_READ(table, fd), (struct file *)file, 0,
		                     BPF_CORE_READ((struct file *)file, f_inode), 0 };
	uint32_t size = BPF_CORE_READ(table, max_fds);
	bpf_loop(size < MAX_DESCRIPTORS ? size : MAX_DESCRIPTORS, look_at_descriptor, &search, 0);
	const void *end = search.other_end;
	uint64_t references = bpf_core_field_exists(struct file, f_ref)
	                              ? kernel_word(end + bpf_core_field_offset(struct file, f_ref)) + 1
	                              : kernel_word(end + bpf_core_field_offset(struct file, f_count));
	return search.count && search.count == references;
}

/* Tries the waiter's process, its parent if that has the id `parent_pid`, and its children: all are of the target. */
__noinline uint32_t pipe_holder(uint64_t address, uint32_t parent_pid, uint64_t file)
{
	struct task_struct *task = (struct task_struct *)address, *parent = BPF_CORE_READ(task, real_parent);
	struct inode *inode = BPF_CORE_READ((struct file *)file, f_inode);
	/* Anybody may yet open a pipe that has a name. */
	if (BPF_CORE_READ(inode, i_sb, s_magic) != PIPEFS_MAGIC || BPF_CORE_READ(inode, i_pipe, files) != 2)
		return 0;
	if (alone_holds_other_end(address, file))
		return BPF_CORE_READ(task, tgid);
	if ((uint32_t)BPF_CORE_READ(parent, tgid) == parent_pid && alone_holds_other_end((uint64_t)parent, file))
		return parent_pid;
	uint64_t head = address + bpf_core_field_offset(struct task_struct, children), link = head;
	for (int i = 0; i < MAX_CHILDREN && (link = kernel_word((void *)link)) != head; i++) {
		struct task_struct *child = HOLDING(link, struct task_struct, sibling);
		if (alone_holds_other_end((uint64_t)child, file))
			return BPF_CORE_READ(child, tgid);
	}
	return 0;
}
