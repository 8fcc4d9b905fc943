/* The answer to "what should I fix first?": findings from every analysis that applies, as sentences, ranked. */
#pragma once

#include "analysis/bottlenecks/bottlenecks.h"
#include "analysis/calls/calls.h"
#include "analysis/trust.h"
#include "findings/phrases.h"

/* In the order in which the summary leads with them. The kinds from PATH to IDLE rank together, by weight. */
typedef enum {
	FINDING_SLOW_EXECUTIONS, /* Why the slow executions are slower. */
	FINDING_HANG,            /* Threads that never woke. */
	FINDING_PATH,            /* What a job of several processes waited for. */
	FINDING_BOTTLENECK,      /* Code that keeps other threads idle. */
	FINDING_HOT,             /* Code that uses the CPU. */
	FINDING_LOCK,            /* A lock on which threads queue. */
	FINDING_SPINNING,
	FINDING_CPU_SHORTAGE, /* Threads that are ready, and get no CPU. */
	FINDING_IDLE,         /* Where the program waits for the outside world. */
	FINDING_VARIATION,    /* A function whose calls vary widely. */
} FindingKind;

typedef struct {
	FindingKind kind;
	char *sentence;           /* Whole sentences in plain text. */
	char *command;            /* To look closer, or NULL. */
	int64_t weight_ns;        /* Ranks findings of one kind. */
	ContextId context;        /* In timeline->contexts, or CONTEXT_ROOT. */
	const Location *location; /* Or NULL. */
	const char *thread;       /* Or NULL. */
	const char *state;        /* Or NULL. */
	bool stalls_others;       /* Its time is lost on several threads at once, so it ranks higher. */
	bool blocks_lock;         /* Those threads want a lock, not work, so it ranks higher still. */
} Finding;

typedef struct {
	const Timeline *timeline;
	const char *arguments; /* The file and filters, from input_as_arguments(). */
	char *headline;
	Trust trust;
	Bottlenecks *bottlenecks; /* With the default threshold. */
	Hang *hang;               /* Or NULL. */
	GArray *wall;             /* WallShare */
	GArray *findings;         /* Finding, ranked. */
	char *verdict;            /* Set when nothing stands out. */
	GPtrArray *caveats;       /* Sentences on what weakens the answer. */
} Summary;

Summary *summary_new(const Timeline *timeline, const char *arguments);
void summary_free(Summary *summary);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Summary, summary_free)

/* For JSON: "slow_executions", "hang", "path", "bottleneck"... */
const char *finding_kind_name(FindingKind kind);

/* For the contributors below. Takes over the finding's strings. */
void summary_add(Summary *summary, Finding finding);

/* "whyslow VERB", the summary's arguments, then `extra`, which may be NULL. */
char *summary_command(const Summary *summary, const char *verb, const char *extra);

/* The same with a flag that takes a function, or NULL if its name is too long to show whole. */
char *summary_command_on(const Summary *summary, const char *verb, const char *flag, const char *function);

/* The sentences on what weakens the answer. */
GPtrArray *summary_caveats(const Summary *summary);

/* Each adds the few findings of its analysis that matter, or none if the analysis does not apply. */
void findings_from_executions(Summary *summary);
void findings_from_path(Summary *summary);
void findings_from_hang(Summary *summary);
void findings_from_bottlenecks(Summary *summary);
void findings_from_cpu(Summary *summary);
void findings_from_contention(Summary *summary);

/* The same in two steps, between which the search runs beside the other analyses. It may be NULL. */
VariationSearch *findings_start_latency(const Timeline *timeline);
void findings_from_latency(Summary *summary, VariationSearch *search);
