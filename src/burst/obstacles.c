#include "burst/obstacles.h"

#include "base/id_table.h"
#include "burst/translator/code_cache.h"

#include <fcntl.h>
#include <gelf.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
	MAX_ANCESTORS = 32,
	/* What other threads are taken not to allocate during one burst. */
	AMPLE_ADDRESS_SPACE = 1 << 30,
};

typedef enum {
	PROGRAM_UNSEEN,
	PROGRAM_PLAIN,
	PROGRAM_TRACES,
} ProgramKind;

struct Obstacles {
	pid_t root;
	const Scout *scout;
	int inherited_filters;
	IdTable programs; /* A file's time of change and inode to a ProgramKind. */
};

const char *obstacle_in_status(const ThreadStatus *status, int inherited_filters)
{
	if (status->has_shadow_stack)
		return "it uses a shadow stack, which translated calls would not keep in step";
	if (status->has_seccomp && (inherited_filters == 0 || (int)status->seccomp_filters != inherited_filters))
		return "it has a seccomp filter, which could kill it for the system calls that a burst adds";
	return NULL;
}

Obstacles *obstacles_new(pid_t root, bool is_attached, const Scout *scout)
{
	ThreadStatus own = { 0 };
	task_read_status(getpid(), getpid(), &own);
	elf_version(EV_CURRENT);
	Obstacles *obstacles = g_new(Obstacles, 1);
	*obstacles =
		(Obstacles){ .root = root, .scout = scout, .inherited_filters = is_attached ? 0 : own.seccomp_filters };
	return obstacles;
}

void obstacles_free(Obstacles *obstacles)
{
	id_table_clear(&obstacles->programs);
	g_free(obstacles);
}

static bool leaves_less_than(pid_t pid, const ThreadStatus *status, enum __rlimit_resource resource, uint64_t room)
{
	struct rlimit limit;
	return prlimit(pid, resource, NULL, &limit) == 0 && limit.rlim_cur >= status->mapped_bytes &&
	       limit.rlim_cur - status->mapped_bytes < room;
}

/* The thread in a burst makes its own calls without the cache. Its fellows cannot be told to wait. */
static const char *obstacle_in_limits(pid_t pid, const ThreadStatus *status)
{
	if (status->thread_count == 1)
		return NULL;
	if (leaves_less_than(pid, status, RLIMIT_AS, AMPLE_ADDRESS_SPACE))
		return "it has threads and under 1 GiB of address space left (ulimit -v), which the cache would share";
	if (leaves_less_than(pid, status, RLIMIT_MEMLOCK, CODE_CACHE_SIZE))
		return "it has threads, and could not lock its memory (ulimit -l) with the cache in it";
	return NULL;
}

static bool outranks_its_user(pid_t tid, const ThreadStatus *status)
{
	return status->user != 0 &&
	       (status->has_borrowed_group ||
	        (status->has_capabilities && task_namespace(tid, "user") == task_namespace(gettid(), "user")));
}

const char *obstacles_recheck(const Obstacles *obstacles, pid_t pid, pid_t tid, const ThreadStatus *status)
{
	if (outranks_its_user(tid, status))
		return "it has privileges that its user lacks, and the cache is open to that user";
	return obstacle_in_status(status, obstacles->inherited_filters) ?: obstacle_in_limits(pid, status);
}

/* The sanitizers' leak check makes the call without the C library. */
static bool has_tracing_symbol(Elf *elf)
{
	static const char *const names[] = { "ptrace", "__asan_init", "__lsan_init", NULL };
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		GElf_Shdr header;
		if (!gelf_getshdr(section, &header) || (header.sh_type != SHT_DYNSYM && header.sh_type != SHT_SYMTAB))
			continue;
		Elf_Data *symbols = elf_getdata(section, NULL);
		GElf_Sym symbol;
		for (int i = 0; symbols && gelf_getsym(symbols, i, &symbol); i++)
			if (g_strv_contains(names, elf_strptr(elf, header.sh_link, symbol.st_name) ?: ""))
				return true;
	}
	return false;
}

static ProgramKind classify_program(Obstacles *obstacles, int fd)
{
	struct stat file;
	if (fstat(fd, &file) < 0)
		return PROGRAM_UNSEEN;
	uint32_t changed = file.st_ctim.tv_sec ^ file.st_ctim.tv_nsec;
	ProgramKind kind = id_table_find(&obstacles->programs, changed, file.st_ino);
	if (kind != PROGRAM_UNSEEN)
		return kind;
	Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
	kind = elf && has_tracing_symbol(elf) ? PROGRAM_TRACES : PROGRAM_PLAIN;
	elf_end(elf);
	id_table_set(&obstacles->programs, changed, file.st_ino, kind);
	return kind;
}

static bool uses_ptrace(Obstacles *obstacles, pid_t pid, pid_t tid)
{
	if (scout_saw_ptrace(obstacles->scout, pid) || scout_saw_ptrace(obstacles->scout, tid))
		return true;
	int fd = task_open(pid, tid, "exe", O_RDONLY);
	if (fd < 0)
		return false;
	ProgramKind kind = classify_program(obstacles, fd);
	close(fd);
	return kind == PROGRAM_TRACES;
}

/* Those inside the target, or none for an orphan. */
static size_t list_ancestors(const Obstacles *obstacles, pid_t pid, pid_t parent, pid_t ancestors[MAX_ANCESTORS])
{
	size_t count = 0;
	for (ThreadStatus status = { .parent = parent }; pid != obstacles->root;) {
		if (count == MAX_ANCESTORS || status.parent <= 1)
			return 0;
		pid = ancestors[count++] = status.parent;
		if (pid != obstacles->root && !task_read_status(pid, pid, &status))
			return 0;
	}
	return count;
}

const char *obstacles_find(Obstacles *obstacles, pid_t pid, pid_t tid, const ThreadStatus *status)
{
	bool is_wanted = uses_ptrace(obstacles, pid, tid);
	pid_t ancestors[MAX_ANCESTORS];
	for (size_t i = list_ancestors(obstacles, pid, status->parent, ancestors); !is_wanted && i-- > 0;)
		is_wanted = uses_ptrace(obstacles, ancestors[i], ancestors[i]);
	if (is_wanted)
		return "it or an ancestor uses ptrace, as debuggers and LeakSanitizer do, and a thread has only one "
		       "tracer";
	return obstacles_recheck(obstacles, pid, tid, status);
}
