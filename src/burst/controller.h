/* Alternates native and translated execution of a process tree, from a thread of its own. */
#pragma once

#include "burst/modules.h"
#include "trace/edges.h"

typedef struct {
	pid_t pid;
	pid_t tid;
	int64_t time_ns;
	double scale; /* As in EdgeBatch. */
	Edge *edges;  /* With the ids of BurstModules. The receiver may change them. */
	size_t edge_count;
} BurstCounts;

typedef struct {
	pid_t pid;
	bool is_attached;
	int64_t burst_ns;
	int64_t period_ns;
	bool prefill;
	BurstModules *modules; /* The controller's alone until it has stopped, and during the calls below. */
	/* Both are called on the controller's thread. Each reason is given once. */
	void (*on_burst)(const BurstCounts *counts, void *data);
	void (*on_refusal)(pid_t pid, const char *reason, void *data);
	void *data;
} ControllerOptions;

typedef struct Controller Controller;

/* Whether a running process may be attached to. */
bool controller_can_attach(pid_t pid, GError **error);

/* Nobody else in this process may wait for the target, other than through a pidfd, until controller_stop(). */
Controller *controller_start(const ControllerOptions *options);

/*
 * Tells it of a timer sample, from any thread. Returns false for an address in a code cache, which says nothing about
 * the native program.
 */
bool controller_note_sample(Controller *controller, pid_t pid, uint64_t address);

/* Ends the current burst, and takes the code caches out of the processes that still run. */
BurstTotals controller_stop(Controller *controller);

void controller_free(Controller *controller);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Controller, controller_free)
