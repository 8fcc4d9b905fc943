/* The kernel tracepoints that tell of the schedule, whether they come as text or as perf samples. */
#pragma once

#include "import/schedule.h"

typedef enum {
	TRACEPOINT_OTHER,
	TRACEPOINT_SWITCH,
	TRACEPOINT_WAKING,
	TRACEPOINT_WAKEUP,
	TRACEPOINT_WAKEUP_NEW,
	TRACEPOINT_FORK,
	TRACEPOINT_RUNTIME,
	TRACEPOINT_IRQ_ENTRY,
	TRACEPOINT_IRQ_EXIT,
	TRACEPOINT_SOFTIRQ_ENTRY,
	TRACEPOINT_SOFTIRQ_EXIT,
	TRACEPOINT_TIMER_ENTRY,
	TRACEPOINT_TIMER_EXIT,
	TRACEPOINT_DISK_DONE,
	TRACEPOINT_KIND_COUNT,
} TracepointKind;

typedef struct {
	const char *name;
	/* The names of the fields behind Tracepoint's members, or NULL. */
	const char *tid_field, *name_field, *number_field;
} TracepointType;

extern const TracepointType tracepoint_types[TRACEPOINT_KIND_COUNT];

typedef struct {
	TracepointKind kind;
	int32_t tid;    /* The task that is switched to, woken, created or charged. */
	Cursor name;    /* That task's, or the interrupt's. */
	int64_t number; /* The state of the task that leaves, a run time or a softirq. */
} Tracepoint;

typedef struct {
	uint64_t counts[TRACEPOINT_KIND_COUNT];
} TracepointTally;

TracepointKind tracepoint_kind(const char *name);

void tracepoint_apply(Schedule *schedule, TracepointTally *tally, const Moment *at, const Tracepoint *point);

/* The number that a switch would hold for a state that is printed as letters, such as "R+" or "D|K". */
int64_t tracepoint_state_number(const char *letters);

/* Notes what the log lacks for naming wakers. `record_with` is the command that records it all. */
void tracepoints_note_limits(Import *import, const Schedule *schedule, const TracepointTally *tally,
                             const char *record_with);
