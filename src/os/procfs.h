/* What /proc says about the target and the machine. A process may vanish at any moment, so none of this fails. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* An executable mapping, as the kernel describes it. */
typedef struct {
	uint64_t start;
	uint64_t end;
	uint64_t file_offset;
	const char *path;
	const char *build_id; /* Hexadecimal, or NULL. */
	uint64_t inode;       /* 0 if unknown. Without this or a build id, no file is trusted to be the one mapped. */
	uint64_t modified_ns; /* 0 if unknown. It tells the file from a later one with the same inode. */
} MappedFile;

/* An O_PATH descriptor, or -1. */
int procfs_open_root(int32_t pid);

/* A path that leads to the program that the process runs, even if that was deleted. */
char *procfs_program_link(int32_t pid);

/* Where our own program is, or NULL. */
char *procfs_own_program(void);

/* The ids (int32_t) of the processes whose program is this open file. */
GArray *procfs_processes_running(int fd);

/* The file mapped at exactly this range, if its name starts with `path`, or -1. It needs CAP_SYS_ADMIN. */
int procfs_open_mapped(int32_t pid, uint64_t start, uint64_t end, const char *path);

/* The id that the process has for itself, or 0. */
int32_t procfs_innermost_pid(int32_t pid);

/* The process that a thread id belongs to, or 0. */
int32_t procfs_process_of(int32_t tid);

int64_t procfs_birth_unix_s(int32_t pid);

/* The ids (int32_t) of a process's threads. */
GArray *procfs_threads(int32_t pid);

/* The ids (int32_t) of a process and all its descendants, parents first, except ourselves. */
GArray *procfs_family(int32_t pid);

/* A shell-like command line, or "". */
char *procfs_command_line(int32_t pid);

typedef struct {
	char name[16];
	char state; /* As in ps: R, S, D, T, Z... */
	bool is_exiting;
	bool is_kernel_thread;
	int32_t parent;
	uint64_t start_ticks;
	uint64_t code_start, code_end, data_size,
		stack_start; /* Of its program. The last is 0 if they are not known. */
} TaskStatus;

bool procfs_status(int32_t tid, TaskStatus *status);

/* Returns false if the mappings cannot be read. `visit` may be NULL. */
typedef void (*MappingVisitor)(const MappedFile *file, bool is_program, void *data);
bool procfs_executable_mappings(int32_t pid, MappingVisitor visit, void *data);

/* The same, with the mappings that are not executable too. */
bool procfs_all_mappings(int32_t pid, MappingVisitor visit, void *data);

/* The CPU time that a hypervisor has taken from this machine since boot. */
int64_t procfs_stolen_ns(void);

char *procfs_cpu_model(void);

/* A number under /proc/sys/kernel, such as "perf_event_paranoid". */
int64_t procfs_kernel_setting(const char *name, int64_t if_absent);
