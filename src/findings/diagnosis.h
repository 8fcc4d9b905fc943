/* Which mechanism explains a chain of blame. `report`, `compare` and `path` all ask here. */
#pragma once

#include "analysis/path/path.h"

/* docs/findings.md gives each one's evidence and cure. */
typedef enum {
	/* What CPU time is. */
	MECHANISM_CPU,
	MECHANISM_TINY_CALLS,
	MECHANISM_PAGE_FAULTS,
	MECHANISM_EXCEPTIONS,
	MECHANISM_COLLECTION,
	MECHANISM_LOADING,
	MECHANISM_CACHE_LINE,
	MECHANISM_SPINNING,
	/* A stall in one call. */
	MECHANISM_SLEEP,
	MECHANISM_DISK,
	MECHANISM_REPLY,
	MECHANISM_TIMEOUT,
	MECHANISM_BLOCKED,
	/* These explain all that happens beneath a wait. */
	MECHANISM_LOCK,
	MECHANISM_STARVATION,
	MECHANISM_HERD,
	MECHANISM_ROUND_TRIPS,
	MECHANISM_POOL,
	MECHANISM_PROCESSES,
	MECHANISM_NAGLE,
	MECHANISM_CLOSED_WINDOW,
	MECHANISM_ACCEPT_QUEUE,
	MECHANISM_RETRANSMISSION,
	/* Ready, with no CPU. */
	MECHANISM_QUOTA,
	MECHANISM_RIVALS,
	MECHANISM_AFFINITY,
	MECHANISM_WAKE_UPS,
	/* No chain has these. */
	MECHANISM_DEADLOCK,
	MECHANISM_HANG,
	MECHANISM_VARIATION,
	MECHANISM_PACING,
	MECHANISM_IDLE,
	MECHANISM_COUNT,
} Mechanism;

typedef struct {
	Mechanism mechanism;
	BlameId link;         /* The one that the mechanism is about. */
	const WaitSite *site; /* Of that link's wait, or of its function's pattern. May be NULL. */
	const Spawns *spawns; /* For MECHANISM_PROCESSES. */
} Diagnosis;

Diagnosis diagnose_chain(Chain chain);

/* The same for a theme's main cause, with what its CPU time mostly is. */
Diagnosis diagnose_theme(const Causes *causes, uint32_t theme);

/* The mechanism that one kind of work amounts to, if it has most of `ns`. Otherwise MECHANISM_CPU. */
Mechanism diagnose_work(const double work_ns[WORK_COUNT], double ns);

/* The chain's last link that is no rival. */
static inline BlameId chain_on_path(Chain chain)
{
	return chain_last(chain)->rival ? chain_last(chain)->waiter : chain.id;
}

/* The first thread of the target that has, or once had, this name. NULL if there is none. */
const Thread *thread_named(const Timeline *timeline, const char *name);

/* For JSON: "cpu", "tiny_calls", "page_faults"... */
const char *mechanism_name(Mechanism mechanism);
