/*
 * Reports the births, deaths, execs and executable mappings of the processes that we follow. A perf event can do that
 * too, but the kernel switches it in and out with each thread, which costs more than all of the scheduler's hooks.
 */
#include "capture/bpf/mappings/memory_areas.h"
#include "capture/bpf/mappings/record.h"
#include "capture/bpf/visible_ids.h"

#include <asm/unistd_64.h>

enum {
	PROT_EXEC = 4,
	VM_EXEC = 4,
	PAGE_SHIFT = 12,
	MAX_STRETCHES = 1 << 17,
	MAX_PATH_STEPS = MAPPING_PATH_SIZE / 2,
};

const volatile uint32_t pid_namespace = 0;
uint64_t lost_records = 0;

/* The room that the kernel has just found for a thread's mapping. */
struct room {
	uint64_t start, size;
};

/* A process is followed if its first thread has an entry. */
struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct room);
} followed SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} records SEC(".maps");

/* The kernel never runs a program twice at once on one CPU, so each program has one of these. */
enum {
	DRAFT_OF_BIRTH,
	DRAFT_OF_DEATH,
	DRAFT_OF_EXEC,
	DRAFT_OF_CALL,
	DRAFT_COUNT
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, DRAFT_COUNT);
	__uint(key_size, sizeof(uint32_t));
	__uint(value_size, sizeof(struct mapping_record));
} drafts SEC(".maps");

static __always_inline bool is_followed(struct task_struct *task)
{
	return bpf_task_storage_get(&followed, task->group_leader, 0, 0);
}

static __always_inline struct room *follow(struct task_struct *task)
{
	struct room *room = bpf_task_storage_get(&followed, task, 0, BPF_LOCAL_STORAGE_GET_F_CREATE);
	if (!room)
		__sync_fetch_and_add(&lost_records, 1);
	return room;
}

static __always_inline struct mapping_record *begin_record(uint32_t draft, struct task_struct *task, MappingKind kind)
{
	struct mapping_record *record = bpf_map_lookup_elem(&drafts, &draft);
	if (record) {
		record->time_ns = bpf_ktime_get_ns();
		record->pid = id_in_namespace(task->group_leader, pid_namespace);
		record->tid = id_in_namespace(task, pid_namespace);
		record->kind = kind;
		record->names_size = 0;
	}
	return record;
}

static __always_inline void send_record(struct mapping_record *record)
{
	uint64_t size = __builtin_offsetof(struct mapping_record, names) + record->names_size;
	OPAQUE(size);
	if (size > sizeof *record || bpf_ringbuf_output(&records, record, size, BPF_RB_NO_WAKEUP))
		__sync_fetch_and_add(&lost_records, 1);
}

static __always_inline bool add_name(struct mapping_record *record, const void *name)
{
	uint64_t size = record->names_size;
	OPAQUE(size);
	if (size > MAPPING_PATH_SIZE)
		return false;
	long added = bpf_probe_read_kernel_str(record->names + size, MAPPING_NAME_SIZE, name);
	record->names_size += added > 0 ? added : 0;
	return added > 0;
}

struct path_walk {
	struct mapping_record *record;
	struct dentry *entry, *root;
	struct vfsmount *place, *root_place;
};

/* Up to the process's own root, through which the recorder opens the file. */
static long step_to_root(UNUSED uint32_t index, struct path_walk *walk)
{
	struct dentry *entry = walk->entry;
	struct vfsmount *place = walk->place;
	if (entry == walk->root && place == walk->root_place)
		return 1;
	if (entry != BPF_CORE_READ(place, mnt_root)) {
		walk->entry = BPF_CORE_READ(entry, d_parent);
		return !add_name(walk->record, BPF_CORE_READ(entry, d_name.name)) || walk->entry == entry;
	}
	struct mount *mount = HOLDING(place, struct mount, mnt), *parent = BPF_CORE_READ(mount, mnt_parent);
	walk->entry = BPF_CORE_READ(mount, mnt_mountpoint);
	walk->place = (void *)parent + bpf_core_field_offset(struct mount, mnt);
	return parent == mount;
}

/*
 * Under an overlay, what is mapped is a file of the layer below, wrapped with the path that the process used. The flag
 * that says so moves between kernels, so the wrapper is known by holding a mount and an entry of one file system.
 */
static __always_inline void find_users_path(struct file *file, struct path_walk *walk)
{
	struct vfsmount *place = BPF_CORE_READ((struct backing_file *)file, user_path.mnt);
	struct dentry *entry = BPF_CORE_READ((struct backing_file *)file, user_path.dentry);
	struct super_block *system = BPF_CORE_READ(place, mnt_sb);
	bool is_wrapped = system && system == BPF_CORE_READ(entry, d_sb);
	walk->place = is_wrapped ? place : BPF_CORE_READ(file, f_path.mnt);
	walk->entry = is_wrapped ? entry : BPF_CORE_READ(file, f_path.dentry);
}

static __always_inline void describe_file(struct mapping_record *record, struct file *file)
{
	struct fs_struct *view = bpf_get_current_task_btf()->fs;
	struct path_walk walk = { record, .root = BPF_CORE_READ(view, root.dentry),
		                  .root_place = BPF_CORE_READ(view, root.mnt) };
	find_users_path(file, &walk);
	struct dentry *entry = walk.entry;
	struct inode *inode = BPF_CORE_READ(entry, d_inode);
	record->inode = BPF_CORE_READ(inode, i_ino);
	record->modified_ns = BPF_CORE_READ(inode, i_mtime_sec) * 1000000000ULL + BPF_CORE_READ(inode, i_mtime_nsec);
	bpf_loop(MAX_PATH_STEPS, step_to_root, &walk, 0);
}

/* Of the current task. Being global, it is verified once for each program. */
__noinline int send_area(uint32_t draft, uint64_t address)
{
	struct vm_area_struct *area = (struct vm_area_struct *)address;
	struct mapping_record *record = bpf_map_lookup_elem(&drafts, &draft);
	struct mm_struct *space = bpf_get_current_task_btf()->mm;
	if (!record || !(BPF_CORE_READ(area, vm_flags) & VM_EXEC))
		return 0;
	struct file *file = BPF_CORE_READ(area, vm_file);
	record->start = BPF_CORE_READ(area, vm_start);
	record->end = BPF_CORE_READ(area, vm_end);
	record->file_offset = file ? BPF_CORE_READ(area, vm_pgoff) << PAGE_SHIFT : 0;
	record->names_size = record->inode = record->modified_ns = 0;
	bool is_vdso = record->start == (uint64_t)BPF_CORE_READ(space, context.vdso);
	record->kind = file ? MAPPING_FILE : is_vdso ? MAPPING_VDSO : MAPPING_ANONYMOUS;
	if (file)
		describe_file(record, file);
	if (space->start_stack - record->start >= record->end - record->start)
		send_record(record);
	return 0;
}

struct range {
	uint64_t start, end;
	uint32_t draft;
};

static long send_next_area(UNUSED uint32_t index, struct range *range)
{
	struct stretch stretch = { .address = range->start };
	if (range->start >= range->end)
		return 1;
	find_stretch(bpf_get_current_task_btf()->mm, &stretch);
	if (!stretch.is_found) {
		__sync_fetch_and_add(&lost_records, 1);
		return 1;
	}
	if (stretch.entry)
		send_area(range->draft, stretch.entry);
	range->start = stretch.last + 1;
	return !range->start;
}

/* The executable areas that overlap the range. */
__noinline int send_areas(uint32_t draft, uint64_t start, uint64_t end)
{
	struct range range = { start, end, draft };
	bpf_loop(MAX_STRETCHES, send_next_area, &range, 0);
	return 0;
}

SEC("tp_btf/task_newtask")
int BPF_PROG(on_birth, struct task_struct *child)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct mapping_record *record = is_followed(task) ? begin_record(DRAFT_OF_BIRTH, child, MAPPING_BIRTH) : 0;
	if (!record)
		return 0;
	if (child->tgid != task->tgid)
		follow(child);
	record->parent_pid = id_in_namespace(task->group_leader, pid_namespace);
	send_record(record);
	return 0;
}

SEC("tp_btf/sched_process_exit")
int BPF_PROG(on_death, struct task_struct *task)
{
	struct mapping_record *record = is_followed(task) ? begin_record(DRAFT_OF_DEATH, task, MAPPING_DEATH) : 0;
	if (record)
		send_record(record);
	return 0;
}

/* The thread is about to become the first of its process. */
SEC("tp_btf/sched_prepare_exec")
int BPF_PROG(before_exec, struct task_struct *task)
{
	if (is_followed(task))
		follow(task);
	return 0;
}

/* There is no other thread now that could change the tree. The recorder takes the first file to be the program. */
SEC("tp_btf/sched_process_exec")
int BPF_PROG(after_exec, struct task_struct *task)
{
	struct mapping_record *record = is_followed(task) ? begin_record(DRAFT_OF_EXEC, task, MAPPING_EXEC) : 0;
	if (!record)
		return 0;
	record->has_perf_events = BPF_CORE_READ(task, perf_event_ctxp) != 0;
	add_name(record, task->comm);
	send_record(record);
	send_areas(DRAFT_OF_EXEC, task->mm->start_code, task->mm->end_code);
	send_areas(DRAFT_OF_EXEC, 0, task->mm->start_code & -(1ULL << PAGE_SHIFT));
	send_areas(DRAFT_OF_EXEC, (task->mm->end_code + (1 << PAGE_SHIFT) - 1) & -(1ULL << PAGE_SHIFT), UINT64_MAX);
	return 0;
}

/* Each of these syscalls takes an address, a size and a protection. */
static __always_inline bool is_making_code(struct task_struct *task)
{
	const struct pt_regs *call = user_registers(task);
	return (call->orig_ax == __NR_mmap || call->orig_ax == __NR_mprotect || call->orig_ax == __NR_pkey_mprotect) &&
	       call->dx & PROT_EXEC && !(task->thread_info.status & TS_COMPAT) && is_followed(task);
}

/* This is skipped when the mapping goes where the process asked. */
SEC("tp_btf/vm_unmapped_area")
int BPF_PROG(on_room_found, uint64_t start, struct vm_unmapped_area_info *search)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct room *room = is_making_code(task) ? follow(task) : 0;
	if (room)
		*room = (struct room){ start, search->length };
	return 0;
}

/* The lock is still held here. */
SEC("tp_btf/mmap_lock_released")
int BPF_PROG(on_areas_changed, struct mm_struct *space, bool was_writing)
{
	if (!was_writing)
		return 0;
	struct task_struct *task = bpf_get_current_task_btf();
	if (!is_making_code(task) || space != task->mm || !begin_record(DRAFT_OF_CALL, task, MAPPING_FILE))
		return 0;
	struct room changed = { user_registers(task)->di, user_registers(task)->si };
	struct room *found = bpf_task_storage_get(&followed, task, 0, 0);
	if (found && found->size) {
		changed = *found;
		found->size = 0;
	}
	send_areas(DRAFT_OF_CALL, changed.start, changed.start + changed.size);
	return 0;
}

char LICENSE[] SEC("license") = "Dual MIT/GPL";
