/* System calls that a stopped thread makes for us. If we are killed meanwhile, it still gets its registers back. */
#pragma once

#include "burst/tracer/tracee.h"
#include "os/task_maps.h"

typedef struct {
	int memory_fd;
	uint64_t address; /* Of the stub. */
	uint8_t original[SYSCALL_STUB_SIZE];
} Injector;

bool injector_open(Injector *injector, const Tracee *tracee, const TaskMaps *maps, GError **error);
void injector_close(Injector *injector);

/*
 * The thread must have no signal to take and no call to restart. At the start of a call of its own, it makes ours in
 * its place and is left just before its own. False if a signal stopped it first, or with an error if it cannot be done.
 */
bool injector_call(Injector *injector, Tracee *tracee, const Syscall *call, int64_t *result, GError **error);

/* The same at any stop: the thread first takes its signals, and runs none of its own instructions if it has none. */
bool injector_insist(Injector *injector, Tracee *tracee, const Syscall *call);
