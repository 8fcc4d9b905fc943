/* Alternates native and translated execution of a process tree, from a thread of its own. */
#pragma once

#include "burst/modules.h"
#include "capture/bpf_source.h"
#include "trace/edges.h"

typedef struct {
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
	int64_t period_ns; /* The least mean pause, in the target's CPU time. */
	double budget;     /* The share of that time that bursts may cost. */
	bool prefill;
	const BpfSource *source;
	BurstModules *modules; /* The controller's alone until it has stopped, and during the calls below. */
	/* Both are called on the controller's thread. Each reason is given once. */
	void (*on_burst)(const BurstCounts *counts, void *data);
	void (*on_refusal)(pid_t pid, const char *reason, void *data);
	void *data;
} ControllerOptions;

typedef struct Controller Controller;

/* Whether a running process may be attached to. */
bool controller_can_attach(pid_t pid, GError **error);

/*
 * Bursts begin as soon as `source` follows the target. Nobody else in this process may wait for the target, other than
 * through a pidfd, until controller_stop().
 */
Controller *controller_start(const ControllerOptions *options, GError **error);

/*
 * Tells it of a timer sample, from any thread. Returns false for an address in a code cache, which says nothing about
 * the native program.
 */
bool controller_note_sample(Controller *controller, pid_t pid, uint64_t address);

/* Ends the current burst. */
BurstTotals controller_stop(Controller *controller);

void controller_free(Controller *controller);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Controller, controller_free)
