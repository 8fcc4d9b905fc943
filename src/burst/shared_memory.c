/*
 * The memory is anonymous, and we reach it through /proc. A memfd would for a moment take a descriptor number that
 * another thread of the target may be counting on.
 */
#include "burst/shared_memory.h"

#include "base/error.h"
#include "burst/translator/code_cache.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/mman.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
	STEP_MAP,
	STEP_KEEP_FROM_CHILDREN,
	STEP_KEEP_FROM_CORE_DUMPS,
	STEP_PROTECT_DATA,
	STEP_COUNT,
};

/* The end of the vDSO's last page is executable in every process, and holds nothing that runs. */
static uint64_t find_stub_room(int memory_fd, const Regions *map)
{
	const MapsLine *vdso = regions_mapping_named(map, "[vdso]");
	Elf64_Ehdr header;
	Elf64_Phdr code;
	if (!vdso || pread(memory_fd, &header, sizeof header, vdso->start) != sizeof header ||
	    pread(memory_fd, &code, sizeof code, vdso->start + header.e_phoff) != sizeof code ||
	    code.p_type != PT_LOAD || code.p_memsz > vdso->end - vdso->start - SYSCALL_STUB_SIZE)
		return 0;
	return vdso->end - SYSCALL_STUB_SIZE;
}

static bool run_stub(Tracee *tracee)
{
	tracee_resume(tracee, RESUME_TO_SYSCALL);
	if (tracee_wait(tracee, INT64_MAX) != STOP_SYSCALL_ENTRY)
		return false;
	tracee_resume(tracee, RESUME_TO_SYSCALL);
	return tracee_wait(tracee, INT64_MAX) == STOP_SYSCALL_EXIT;
}

static bool inject_through(int memory_fd, Tracee *tracee, const Regions *map, const Syscall *call, int64_t *result,
                           GError **error)
{
	uint64_t address = find_stub_room(memory_fd, map);
	uint8_t original[SYSCALL_STUB_SIZE], stub[SYSCALL_STUB_SIZE];
	if (!address || pread(memory_fd, original, sizeof original, address) != sizeof original)
		return fail(error, "it has no vDSO with room for the code that maps the cache");

	ThreadRegisters native = tracee->registers, calling = native;
	thread_prepare_syscall(&calling, call, address, stub);
	if (pwrite(memory_fd, stub, sizeof stub, address) != sizeof stub)
		return fail_errno(error, "cannot write to its memory");
	tracee->registers = calling;
	bool done = run_stub(tracee);
	*result = thread_syscall_result(&tracee->registers);
	tracee->registers = native;
	thread_forget_syscall(&tracee->registers);

	/* The thread must be out of the stub before the stub goes. */
	if (tracee->stop != STOP_NONE) {
		tracee_store_registers(tracee);
		if (pwrite(memory_fd, original, sizeof original, address) != sizeof original)
			return fail_errno(error, "cannot write to its memory");
	}
	return done;
}

static bool inject(Tracee *tracee, const Regions *map, const Syscall *call, int64_t *result, GError **error)
{
	int memory_fd = task_open(tracee->pid, tracee->tid, "mem", O_RDWR);
	if (memory_fd < 0)
		return fail_errno(error, "cannot open its memory");
	bool done = inject_through(memory_fd, tracee, map, call, result, error);
	close(memory_fd);
	if (!done || *result >= 0)
		return done;
	errno = -*result;
	return fail_errno(error, "the kernel refuses it the memory for a code cache");
}

static void *map_aligned(int fd)
{
	const size_t room_size = CODE_CACHE_SIZE + HUGE_PAGE_SIZE;
	uint8_t *room = mmap(NULL, room_size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (room == MAP_FAILED)
		return room;
	munmap(room, room_size);
	return mmap(room + -(uintptr_t)room % HUGE_PAGE_SIZE, CODE_CACHE_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd,
	            0);
}

/* Another thread of the target could have mapped a file of its choice there, so that is checked before it is opened. */
static int reopen_if_ours(int path_fd, struct stat *file)
{
	errno = EINVAL;
	if (fstat(path_fd, file) < 0 || !S_ISREG(file->st_mode) || file->st_nlink || file->st_size != CODE_CACHE_SIZE)
		return -1;
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", path_fd);
	return open(path, O_RDWR | O_CLOEXEC);
}

static bool open_view(SharedMemory *memory, pid_t tid, GError **error)
{
	g_autofree char *link = g_strdup_printf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, tid, memory->base,
	                                        memory->base + CODE_CACHE_SIZE);
	int path_fd = open(link, O_PATH | O_CLOEXEC);
	if (path_fd < 0)
		return fail_errno(error, "cannot open its code cache through /proc/PID/map_files, which needs root");
	struct stat file;
	int fd = reopen_if_ours(path_fd, &file);
	void *view = fd < 0 ? MAP_FAILED : map_aligned(fd);
	if (view == MAP_FAILED) {
		fail_errno(error, "cannot map its code cache");
	} else {
		memory->view = view;
		memory->inode = file.st_ino;
	}
	if (fd >= 0)
		close(fd);
	close(path_fd);
	return view != MAP_FAILED;
}

static Syscall step_call(const SharedMemory *memory, const Regions *map)
{
	switch (memory->steps_done) {
	case STEP_MAP:
		return (Syscall){ SYS_mmap,
			          { regions_find_gap(map, CODE_CACHE_SIZE, HUGE_PAGE_SIZE), CODE_CACHE_SIZE,
			            PROT_READ | PROT_EXEC, MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0 } };
	case STEP_KEEP_FROM_CHILDREN:
		return (Syscall){ SYS_madvise, { memory->base, CODE_CACHE_SIZE, MADV_DONTFORK } };
	case STEP_KEEP_FROM_CORE_DUMPS:
		return (Syscall){ SYS_madvise, { memory->base, CODE_CACHE_SIZE, MADV_DONTDUMP } };
	default:
		return (Syscall){ SYS_mprotect, { memory->base, CODE_CACHE_DATA_SIZE, PROT_READ | PROT_WRITE } };
	}
}

/* The cache must not be what makes one of the program's own allocations fail. */
static bool has_address_space(const Tracee *tracee, GError **error)
{
	struct rlimit limit;
	if (prlimit(tracee->pid, RLIMIT_AS, NULL, &limit) == 0 && limit.rlim_cur / 64 < CODE_CACHE_SIZE)
		return fail(error, "its address space is limited to under 4 GiB (ulimit -v)");
	return true;
}

bool shared_memory_install(SharedMemory *memory, Tracee *tracee, Regions *map, GError **error)
{
	if (memory->steps_done == STEP_MAP && !has_address_space(tracee, error))
		return false;
	for (; memory->steps_done < STEP_COUNT; memory->steps_done++) {
		Syscall call = step_call(memory, map);
		int64_t result = 0;
		if (!inject(tracee, map, &call, &result, error))
			return false;
		if (memory->steps_done != STEP_MAP)
			continue;
		memory->base = result;
		if (!open_view(memory, tracee->tid, error)) {
			shared_memory_remove(memory, tracee, map);
			return false;
		}
	}
	return true;
}

bool shared_memory_is_ready(const SharedMemory *memory)
{
	return memory->steps_done == STEP_COUNT;
}

bool shared_memory_is_mapped(const SharedMemory *memory, const Regions *map)
{
	const MapsLine *first = regions_mapping_at(map, memory->base);
	const MapsLine *last =
		shared_memory_is_ready(memory) ? regions_mapping_at(map, memory->base + CODE_CACHE_DATA_SIZE) : first;
	return first && last && first->inode == memory->inode && last->inode == memory->inode &&
	       last->end == memory->base + CODE_CACHE_SIZE;
}

void shared_memory_merge_pages(SharedMemory *memory, uint32_t pages)
{
	for (uint32_t fresh = pages & ~memory->huge_pages; fresh; fresh &= fresh - 1)
		madvise((uint8_t *)memory->view + __builtin_ctz(fresh) * HUGE_PAGE_SIZE, HUGE_PAGE_SIZE, MADV_COLLAPSE);
	memory->huge_pages |= pages;
}

void shared_memory_remove(SharedMemory *memory, Tracee *tracee, Regions *map)
{
	int64_t result = 0;
	if (inject(tracee, map, &(Syscall){ SYS_munmap, { memory->base, CODE_CACHE_SIZE } }, &result, NULL))
		shared_memory_clear(memory);
}

void shared_memory_clear(SharedMemory *memory)
{
	if (memory->view) {
		madvise(memory->view, CODE_CACHE_SIZE, MADV_REMOVE);
		munmap(memory->view, CODE_CACHE_SIZE);
	}
	*memory = (SharedMemory){ 0 };
}
