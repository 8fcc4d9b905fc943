/* Private to the inference: the state of its walk, and which open calls last from one observation to the next. */
#pragma once

#include "analysis/calls/inference.h"
#include "analysis/calls/inference_intervals.h"
#include "analysis/calls/inference_observations.h"

typedef struct {
	InferredCall call;
	int64_t sure_before_ns;
	uint64_t evidence_before;
	uint32_t repeats;
	/* If it may be a batch of calls: the depth of the call, this or one around it, that a loop can repeat. */
	uint32_t batch_depth;
	StackId first_stack;
} OpenCall;

/* The state of one thread's walk. */
typedef struct {
	const Thread *thread;
	bool sees_syscalls; /* Nearly all of them. */
	Observations observations;
	Observation last; /* The last one with a stack. */
	StackId stack;    /* Of the open calls. */
	StackId stack_before_last;
	uint32_t depth;
	uint32_t seen_depth; /* Deeper calls are the kernel's, and the last observation could not show them. */
	uint64_t first_evidence;
	int64_t missing_ns[SPAN_STATE_COUNT];

	/* A run of cut stacks hangs under the calls that the whole stacks on both sides share. */
	bool in_cut_run;
	uint32_t graft_depth;
	int64_t last_whole_ns, next_whole_ns;

	/* The last sample or wait, and the calls that have been open since. */
	Observation anchor;
	uint32_t anchored_depth;
	int64_t sure_ns;

	/* Where the present interval began. */
	StackId interval_stack;
	int64_t interval_start_ns;
	bool thinned; /* Since the last observation. */

	/* The last syscall seen inside the open wrapper. */
	bool in_syscall, syscall_returns;
	uint16_t call_class;
	StackId syscall_stack;
	uint32_t repeat_depth;

	IdTable recent_waits; /* The last stack seen, by syscall and length. */
} Walk;

typedef struct {
	const Timeline *timeline;
	const InferenceVisitor *visitor;
	Stacks stacks;
	Intervals intervals;
	OpenCall *open; /* Outermost first. */
	uint32_t open_capacity;
	GArray *left_at; /* By context: the evidence when its last call was last seen. */
	uint64_t evidence;
	Walk walk;
} Inference;

/* From one observation to the next. */
typedef struct {
	const Observation *observation;
	const Interval *interval; /* Set if nothing at all was seen in between. */
	uint32_t kept_depth;
	uint32_t parted_depth; /* Deeper calls would have been told apart even without a sample. */
	uint32_t lucky_depth;  /* But for one chance observation, this many calls would have been kept. */
	int64_t boundary_ns;   /* Where the calls that returned did so. */
	bool may_have_gone_on; /* Cut stacks came before, which can hide a call that is open. */
} Step;

/* Notes the cut run, syscall and interval that the observation belongs to. It opens and closes no call. */
Step inference_judge_step(Inference *inference, const Observation *observation, const StackFacts *facts);
