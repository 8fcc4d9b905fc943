/* A finding is a typed fact. view/words/ makes its sentences. */
#pragma once

#include "analysis/bottlenecks/bottlenecks.h"
#include "analysis/calls/calls.h"
#include "analysis/compare/compare.h"
#include "findings/diagnosis.h"
#include "findings/rollup.h"

/* In the order in which the summary leads with them. The kinds from PATH to IDLE rank together. */
typedef enum {
	FINDING_SLOW_EXECUTIONS, /* Why the slow executions are slower. */
	FINDING_HELD_REPLIES,    /* Time that a service's clients wait after it has answered. Ranks with the above. */
	FINDING_HANG,            /* Threads that never woke. */
	FINDING_REQUESTS,        /* What the typical request of a service does, when that is no problem. */
	FINDING_PATH,            /* What holds up a job of several processes. */
	FINDING_BOTTLENECK,      /* Code that holds the program up. */
	FINDING_HOT,             /* Code that uses the CPU. */
	FINDING_LOCK,            /* A lock on which threads queue, with no one holder to blame. */
	FINDING_SPINNING,
	FINDING_CPU_SHORTAGE, /* Threads that are ready, and get no CPU. */
	FINDING_IDLE,         /* Where the program waits for the outside world, or for its next beat. */
	FINDING_VARIATION,    /* A function whose calls vary widely. */
} FindingKind;

/* How code that runs keeps the other CPUs from helping. */
typedef enum {
	SHAPE_NONE,
	SHAPE_SERIAL,     /* One thread at a time. */
	SHAPE_UNEVEN,     /* Many threads run it, and one has more of it. */
	SHAPE_SLOW_STAGE, /* Others wait to feed it, or to be fed. */
} Shape;

typedef struct {
	const char *syscall; /* The one with most of the time in syscalls, or NULL. */
	double syscall_ns;
	double bytes_each;    /* For MECHANISM_TINY_CALLS. */
	const char *returner; /* For page faults: the call that keeps giving the memory back, or NULL. */
	uint32_t sharers;     /* For a cache line: how many threads use it. */
	bool false_sharing;   /* No two of them use the same word. */
	Shape shape;
	double alone_ns;
	double spun_ns; /* For spinning: CPU time. */
} CpuEvidence;

/* A theme of the executions, with its score if it tells slow ones from fast ones. */
typedef struct {
	const Causes *causes;
	uint32_t theme;
	const Score *score;
	double mean_ns; /* Without a score: of an execution. */
	bool is_first;
	const Kind *kind; /* Without a score: of the typical request, or NULL. */
	Peer peer;        /* If the theme is a wait for its reply. */
} ExecutionEvidence;

/* How much shorter the run would be without a finding. */
typedef struct {
	double ns, low_ns, high_ns;
	bool known;
	bool firm; /* Its bounds are narrow enough to rank by. */
} Gain;

typedef struct {
	FindingKind kind;
	Mechanism mechanism;
	double ns;       /* Of the wall time, or of one execution. */
	uint64_t count;  /* Of the calls, waits or processes. 0 if there is none to give. */
	double each_ns;  /* The mean length of those waits, or 0. */
	ObjectId object; /* Or 0. */
	Gain gain;

	/* The culprit. */
	ContextId context;        /* In timeline->contexts, or CONTEXT_ROOT. */
	const Location *location; /* Or NULL. */
	const char *thread;       /* Or NULL. */
	const char *state;        /* Or NULL. */

	const Rollup *place;  /* Where the time is spent, or the waiting is done. May be NULL. */
	const Rollup *behind; /* What a lock's holder, or a pool, does meanwhile. May be NULL. */
	GArray *items;        /* RollupItem: what `ns` is the sum of, if that is more than `place`. Or NULL. */
	GArray *waiters;      /* Waiter: those worth naming, ranked. May be NULL. */

	/* The evidence. The mechanism says which parts it has. */
	CpuEvidence cpu;
	ExecutionEvidence executions;
	const WaitSite *site;
	const Spawns *spawns;
	const ContendedLock *lock;
	const Pace *pace;
	Variation variation;
	double own_ns;  /* With `behind`: the part of `ns` in which the path is in that code itself, and waits for
	                   nobody. */
	double fork_ns; /* For processes: the part of `ns` in which address spaces are copied and torn down. */
} Finding;

/* For JSON: "slow_executions", "hang", "path", "bottleneck"... */
const char *finding_kind_name(FindingKind kind);

/* Whether it describes a program that is doing its work, or has none, and not a problem. */
static inline bool finding_is_calm(const Finding *finding)
{
	return finding->kind == FINDING_IDLE || finding->kind == FINDING_REQUESTS ||
	       (finding->kind == FINDING_HOT && finding->mechanism == MECHANISM_CPU);
}

/* Whether it names time that the run could do without. These findings rank together. */
static inline bool finding_has_cost(const Finding *finding)
{
	return finding->kind >= FINDING_PATH && finding->kind < FINDING_IDLE;
}
