/* The files and other code that the target has mapped. Each is opened once, and only if it is the very file mapped. */
#pragma once

#include "os/procfs.h"
#include "runtime/recording.h"
#include "symbols/binary.h"
#include "trace/format.h"
#include "unwind/cfi.h"

/* Never changes while it is mapped, so threads may share it. */
typedef struct {
	uint32_t index; /* Counts up from 1 within its set. */
	ModuleKind kind;
	char *path;
	char *build_id;
	Binary *binary; /* NULL if unreadable or generated. Addresses are then file offsets, or run-time addresses. */
	Cfi *cfi;
	RuntimeBuild *runtime; /* The managed runtime that it holds, or NULL. */
	uint64_t offset_shift;
	int root_fd; /* The root directory of the process that mapped it, or -1. */

	/* For generated code. */
	int32_t pid_inside; /* The process's id in its own namespace, or 0. */
	int64_t born_unix_s;
	uint32_t owner; /* Counts the processes that have had this module before. */
} CodeModule;

typedef struct Modules Modules;

/* `live` is false for a recording made earlier or elsewhere, whose process ids must not be looked up in /proc. */
Modules *modules_new(bool live);
void modules_free(Modules *modules);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Modules, modules_free)

bool modules_are_live(const Modules *modules);

/* `pids` is the process and then its ancestors, ending in 0: one of them may still be alive to lend its root. */
CodeModule *modules_open(Modules *modules, const MappedFile *file, ModuleKind kind, const int32_t *pids);

/* A module for all the generated code of one process. */
CodeModule *modules_add_generated(Modules *modules, int32_t pid);

/* Takes the set of generated modules that are mapped now. One that has long been in none may serve another process. */
void modules_recycle_generated(Modules *modules, GHashTable *mapped, int64_t now_ns);

/* Makes modules_open() answer with this binary for that file, on the user's word. `root_fd` may be -1. */
void modules_substitute(Modules *modules, const MappedFile *file, Binary *binary, ModuleKind kind, int root_fd);

/* The module of a binary that the caller opened: the one already known, if it is the same file. */
CodeModule *modules_adopt(Modules *modules, Binary *binary, ModuleKind kind);
