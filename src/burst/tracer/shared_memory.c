#include "burst/tracer/shared_memory.h"

#include "base/error.h"
#include "burst/translator/code_cache.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/mman.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <unistd.h>

MemoryOwner memory_owner_of(pid_t tid, const ThreadStatus *status)
{
	return (MemoryOwner){ status->user, task_namespace(tid, "ipc") };
}

/* Linux lets a segment be mapped after its removal, for as long as somebody has it. */
static bool create_segment(uint8_t *view, size_t size, uid_t user, int mode, int *id)
{
	*id = shmget(IPC_PRIVATE, size, SHM_NORESERVE | 0600);
	if (*id < 0)
		return false;
	bool is_mapped = shmat(*id, view, SHM_REMAP) == view;
	int problem = errno;
	shmctl(*id, IPC_RMID, NULL);
	errno = problem;
	return is_mapped && shmctl(*id, IPC_SET, &(struct shmid_ds){ .shm_perm = { .uid = user, .mode = mode } }) == 0;
}

static bool create_segments(SharedMemory *memory, GError **error)
{
	uint8_t *room = mmap(NULL, CODE_CACHE_SIZE + HUGE_PAGE_SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (room == MAP_FAILED)
		return fail_errno(error, "whyslow has no room for a code cache");
	size_t slack = -(uintptr_t)room % HUGE_PAGE_SIZE;
	memory->view = room + slack;
	munmap(room, slack);
	munmap(memory->view + CODE_CACHE_SIZE, HUGE_PAGE_SIZE - slack);
	return (create_segment(memory->view, CODE_CACHE_DATA_SIZE, memory->owner.user, 0600, &memory->data_id) &&
	        create_segment(memory->view + CODE_CACHE_DATA_SIZE, CODE_CACHE_SIZE - CODE_CACHE_DATA_SIZE,
	                       memory->owner.user, 0500, &memory->code_id)) ||
	       fail_errno(error, "the kernel refuses System V shared memory for a code cache");
}

static bool create_in_namespace(SharedMemory *memory, pid_t tid, GError **error)
{
	int own = task_open(getpid(), gettid(), "ns/ipc", O_RDONLY), other = task_open(tid, tid, "ns/ipc", O_RDONLY);
	bool has_entered = own >= 0 && other >= 0 && setns(other, CLONE_NEWIPC) == 0;
	bool is_made = has_entered && task_namespace(gettid(), "ipc") == memory->owner.ipc_namespace
	                       ? create_segments(memory, error)
	                       : fail_errno(error, "cannot enter its IPC namespace");
	if (has_entered)
		setns(own, CLONE_NEWIPC);
	if (own >= 0)
		close(own);
	if (other >= 0)
		close(other);
	return is_made;
}

bool shared_memory_create(SharedMemory *memory, MemoryOwner owner, pid_t tid, GError **error)
{
	*memory = (SharedMemory){ .owner = owner };
	if (owner.ipc_namespace == task_namespace(gettid(), "ipc") ? create_segments(memory, error)
	                                                           : create_in_namespace(memory, tid, error))
		return true;
	shared_memory_destroy(memory);
	return false;
}

void shared_memory_destroy(SharedMemory *memory)
{
	if (memory->view)
		munmap(memory->view, CODE_CACHE_SIZE);
	if (memory->injector.address)
		injector_close(&memory->injector);
	*memory = (SharedMemory){ 0 };
}

static bool lend_segment(SharedMemory *memory, Tracee *tracee, int id, size_t size, int flags, GError **error)
{
	int64_t result = 0;
	Syscall call = { SYS_shmat, { id, memory->base + memory->lent_size, flags } };
	if (!injector_call(&memory->injector, tracee, &call, &result, error) || result == -EINVAL)
		return false;
	errno = -result;
	if (result < 0)
		return fail_errno(error, "the kernel refuses it the memory for a code cache");
	memory->lent_size += size;
	return true;
}

bool shared_memory_lend(SharedMemory *memory, Tracee *tracee, const TaskMaps *maps, bool has_other_threads,
                        GError **error)
{
	if (memory->lent_size == CODE_CACHE_SIZE)
		return true;
	int64_t result;
	Syscall keep_from_children = { SYS_madvise, { memory->base, CODE_CACHE_SIZE, MADV_DONTFORK } };
	return injector_open(&memory->injector, tracee, maps, error) &&
	       lend_segment(memory, tracee, memory->data_id, CODE_CACHE_DATA_SIZE, 0, error) &&
	       lend_segment(memory, tracee, memory->code_id, CODE_CACHE_SIZE - CODE_CACHE_DATA_SIZE,
	                    SHM_RDONLY | SHM_EXEC, error) &&
	       (!has_other_threads || injector_call(&memory->injector, tracee, &keep_from_children, &result, error));
}

void shared_memory_reclaim(SharedMemory *memory, Tracee *tracee)
{
	if (memory->lent_size)
		injector_insist(&memory->injector, tracee,
		                &(Syscall){ SYS_munmap, { memory->base, memory->lent_size } });
	memory->lent_size = 0;
	if (memory->injector.address)
		injector_close(&memory->injector);
}

void shared_memory_merge_pages(SharedMemory *memory, uint64_t pages)
{
	for (uint64_t fresh = pages & ~memory->huge_pages; fresh; fresh &= fresh - 1)
		madvise(memory->view + (size_t)__builtin_ctzll(fresh) * HUGE_PAGE_SIZE, HUGE_PAGE_SIZE, MADV_COLLAPSE);
	memory->huge_pages |= pages;
}
