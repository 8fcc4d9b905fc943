/*
 * An interrupt waits for the instruction that is holding the processor up, and then reports the next one. This finds
 * the instruction that ran before each sample, to which its time belongs.
 */
#pragma once

#include "analysis/code_map.h"
#include "analysis/tally.h"

typedef enum {
	SKID_CORRECTED,
	SKID_EXACT, /* Needs no correction: a precise sample, or a string instruction that was interrupted half-way. */
	/* The rest stay raw. */
	SKID_KERNEL,
	SKID_NO_CODE,
	SKID_NO_BOUNDS,
	SKID_UNDECODABLE,
	SKID_NO_SOURCE, /* Nothing that is known leads to the instruction. */
	SKID_UNSAMPLED,
	SKID_NO_MODEL, /* An event whose skid is not that of time, where no fit applies. */
	SKID_STATUS_COUNT,
} SkidStatus;

typedef struct {
	InstructionId instruction; /* 0 for a call in code that the trace lacks. */
	FrameId frame;             /* Gives the source position. */
	int8_t depth_change;       /* -1 for the caller's call, 1 for a callee's return. */
	double fraction;
} SkidShare;

typedef struct {
	SkidStatus status;
	uint32_t share_count;    /* 0 unless corrected. */
	const SkidShare *shares; /* Largest first, adding up to 1. Valid until the next question. */
} SkidAnswer;

typedef struct Skid Skid;

/* `map` and `tally` must outlive it. */
Skid *skid_new(const Timeline *timeline, const CodeMap *map, const Tally *tally);
void skid_free(Skid *skid);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Skid, skid_free)

/* Where the time of a stack's late samples was spent. */
SkidAnswer skid_explain(Skid *skid, StackId id);

/*
 * For other analyses: maps each StackId to the stack in which its running time was most likely spent, which is often
 * itself. This adds stacks to the trace, and the map covers those too. Free it with g_free().
 */
StackId *skid_corrected_stacks(const Timeline *timeline);
