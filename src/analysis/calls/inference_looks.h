/* Private to the inference: a thread's stacks and stackless stretches as one sequence, in order of time. */
#pragma once

#include "timeline/slices.h"

typedef enum {
	LOOK_SAMPLE,
	LOOK_WAIT,
	LOOK_PREEMPTION,
	LOOK_SYSCALL,
	LOOK_WAKING,
	LOOK_NONE, /* Time without a stack of its own. */
} LookKind;

typedef struct {
	int64_t from_ns; /* The stack held from here to `to_ns`. */
	int64_t to_ns;
	int64_t reach_from_ns; /* The time that it stands for. */
	int64_t reach_to_ns;
	int64_t state_ns[SPAN_STATE_COUNT]; /* The same time, by state. */
	const Span *span;                   /* NULL for a sighting. */
	StackId stack;
	LookKind kind;
	bool after_thinning;
} Look;

/* A copy can be used to look ahead. */
typedef struct {
	Slices slices;
	Slice slice;
	bool has_slice;
	uint32_t sighting;
} Looks;

static inline Looks looks_of(const Thread *thread)
{
	Looks looks = { .slices = slices_of(thread, thread->start_ns, thread->end_ns) };
	looks.has_slice = slices_next(&looks.slices, &looks.slice);
	return looks;
}

static inline bool looks_take_sighting(Looks *looks, int64_t until_ns, Look *look)
{
	const Thread *thread = looks->slices.thread;
	for (; looks->sighting < thread->sighting_count; looks->sighting++) {
		const Sighting *sighting = &thread->sightings[looks->sighting];
		int64_t at_ns = sighting->time_ns;
		if (at_ns > until_ns)
			break;
		if (sighting->stack == STACK_MISSING || at_ns < thread->start_ns)
			continue;
		LookKind kind = sighting->kind == EVENT_SYSCALL_STACK ? LOOK_SYSCALL : LOOK_WAKING;
		*look = (Look){ at_ns,
			        at_ns,
			        at_ns,
			        at_ns,
			        .stack = sighting->stack,
			        .kind = kind,
			        .after_thinning = sighting->after_thinning };
		looks->sighting++;
		return true;
	}
	return false;
}

/* A thread that is not running can neither wake another nor enter a syscall. Only lost events make it seem so. */
static inline void looks_skip_sightings(Looks *looks, int64_t before_ns)
{
	const Thread *thread = looks->slices.thread;
	while (looks->sighting < thread->sighting_count && thread->sightings[looks->sighting].time_ns < before_ns)
		looks->sighting++;
}

static inline bool looks_next(Looks *looks, Look *look)
{
	const Thread *thread = looks->slices.thread;
	if (!looks->has_slice)
		return looks_take_sighting(looks, thread->end_ns, look);

	Slice slice = looks->slice;
	const Span *span = slice.span;
	bool sampled = span->flags & SPAN_SAMPLED;
	int64_t at_ns = sampled ? thread->samples[looks->slices.sample].time_ns : slice.start_ns;
	at_ns = CLAMP(at_ns, slice.start_ns, slice.end_ns);
	if (looks_take_sighting(looks, at_ns, look))
		return true;

	*look = (Look){ at_ns, at_ns, slice.start_ns, slice.end_ns, .span = span, .stack = slice.stack };
	look->state_ns[span->state] = slice.end_ns - slice.start_ns;
	looks->has_slice = slices_next(&looks->slices, &looks->slice);
	if (span->state == SPAN_BLOCKED && looks->has_slice && looks->slice.span == span + 1 &&
	    span[1].state == SPAN_RUNNABLE) {
		look->reach_to_ns = looks->slice.end_ns;
		look->state_ns[SPAN_RUNNABLE] = looks->slice.end_ns - looks->slice.start_ns;
		looks->has_slice = slices_next(&looks->slices, &looks->slice);
	}

	if (span->flags & SPAN_ESTIMATED || slice.stack == STACK_MISSING) {
		look->kind = LOOK_NONE;
	} else if (span->state != SPAN_RUNNING) {
		look->kind = span->flags & SPAN_PREEMPTED ? LOOK_PREEMPTION : LOOK_WAIT;
		look->to_ns = look->reach_to_ns;
		looks_skip_sightings(looks, look->to_ns);
	}
	return true;
}

/* The interrupt that takes a sample can also preempt the thread. That is one moment, seen twice. */
static inline bool look_is_echo(const Look *look, StackId previous)
{
	return look->kind == LOOK_PREEMPTION && look->stack == previous;
}
