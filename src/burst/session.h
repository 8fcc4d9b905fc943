/* A `burst` run: the target, a capture of its native stretches, and the controller, all writing one trace. */
#pragma once

#include "trace/edges.h"

typedef struct {
	const char *output;
	char *const *command; /* NULL to attach to `pid`. */
	int32_t pid;
	bool as_root;
	int64_t duration_ns; /* 0 for no limit. */
	int64_t burst_ns;
	int64_t period_ns; /* Like the next, as in ControllerOptions. */
	double budget;
	unsigned frequency_hz;
	bool prefill;
	const char *earlier_trace;         /* Or NULL. */
	void (*warn)(const char *message); /* On any thread. */
} BurstOptions;

typedef struct BurstSession BurstSession;

/* Call while we have one thread. On failure, `status` is the exit status that we should have. */
BurstSession *burst_session_start(const BurstOptions *options, int *status, GError **error);

/* Returns when the target has ended, time is up or we are interrupted, with the trace whole. */
bool burst_session_run(BurstSession *session, BurstTotals *totals, GError **error);

/* Whether a launched program is still running. */
bool burst_session_target_lives(const BurstSession *session);

/* Waits for a launched program, and returns its exit status. 0 for an attached one. */
int burst_session_wait(BurstSession *session);

void burst_session_free(BurstSession *session);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(BurstSession, burst_session_free)
