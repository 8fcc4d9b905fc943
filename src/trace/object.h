/* What a wait was for, as the writer takes it and the reader gives it. ObjectKind says which fields each kind has. */
#pragma once

#include "trace/event.h"
#include "trace/format.h"

typedef struct {
	ObjectKind kind;
	ObjectFlags flags;
	int32_t pid;
	ThreadId thread;
	ObjectId peer; /* It may have a larger id. */
	uint64_t id;
	/* For a futex or memory, the global variable that holds it, in which it lies at `offset`. "" if unknown. */
	const char *name;
	const char *peer_name;
	uint64_t offset;
	uint64_t size; /* Of that variable. */
} Object;

/* How a thread was set to run, as last seen. */
typedef struct {
	const char *command; /* Its process's arguments, joined by spaces and perhaps cut. "" if unknown. */
	int32_t nice;
	uint32_t allowed_cpus; /* How many its affinity mask has. 0 if unknown. */
} ThreadSettings;
