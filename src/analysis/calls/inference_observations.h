/* Private to the inference: a thread's stacks and stackless stretches as one sequence, in order of time. */
#pragma once

#include "timeline/slices.h"

typedef enum {
	OBSERVED_SAMPLE,
	OBSERVED_WAIT,
	OBSERVED_PREEMPTION,
	OBSERVED_SYSCALL,
	OBSERVED_WAKING,
	OBSERVED_NONE, /* Time without a stack of its own. */
} ObservationKind;

typedef struct {
	int64_t from_ns; /* The stack held from here to `to_ns`. */
	int64_t to_ns;
	int64_t reach_from_ns; /* The time that it stands for. */
	int64_t reach_to_ns;
	int64_t state_ns[SPAN_STATE_COUNT]; /* The same time, by state. */
	const Span *span;                   /* NULL for a sighting. */
	StackId stack;
	ObservationKind kind;
	bool after_thinning;
} Observation;

/* A copy can be used to read ahead. */
typedef struct {
	Slices slices;
	Slice slice;
	bool has_slice;
	uint32_t sighting;
} Observations;

static inline Observations observations_of(const Thread *thread)
{
	Observations observations = { .slices = slices_of(thread, thread->start_ns, thread->end_ns) };
	observations.has_slice = slices_next(&observations.slices, &observations.slice);
	return observations;
}

static inline bool observations_take_sighting(Observations *observations, int64_t until_ns, Observation *observation)
{
	const Thread *thread = observations->slices.thread;
	for (; observations->sighting < thread->sighting_count; observations->sighting++) {
		const Sighting *sighting = &thread->sightings[observations->sighting];
		int64_t at_ns = sighting->time_ns;
		if (at_ns > until_ns)
			break;
		if (sighting->stack == STACK_MISSING || at_ns < thread->start_ns)
			continue;
		ObservationKind kind = sighting->kind == EVENT_SYSCALL_STACK ? OBSERVED_SYSCALL : OBSERVED_WAKING;
		*observation = (Observation){ at_ns,
			                      at_ns,
			                      at_ns,
			                      at_ns,
			                      .stack = sighting->stack,
			                      .kind = kind,
			                      .after_thinning = sighting->after_thinning };
		observations->sighting++;
		return true;
	}
	return false;
}

/* A thread that is not running can neither wake another nor enter a syscall. Only lost events make it seem so. */
static inline void observations_skip_sightings(Observations *observations, int64_t before_ns)
{
	const Thread *thread = observations->slices.thread;
	while (observations->sighting < thread->sighting_count &&
	       thread->sightings[observations->sighting].time_ns < before_ns)
		observations->sighting++;
}

static inline bool observations_next(Observations *observations, Observation *observation)
{
	const Thread *thread = observations->slices.thread;
	if (!observations->has_slice)
		return observations_take_sighting(observations, thread->end_ns, observation);

	Slice slice = observations->slice;
	const Span *span = slice.span;
	bool sampled = span->flags & SPAN_SAMPLED;
	int64_t at_ns = sampled ? thread->samples[observations->slices.sample].time_ns : slice.start_ns;
	at_ns = CLAMP(at_ns, slice.start_ns, slice.end_ns);
	if (observations_take_sighting(observations, at_ns, observation))
		return true;

	*observation = (Observation){ at_ns, at_ns, slice.start_ns, slice.end_ns, .span = span, .stack = slice.stack };
	observation->state_ns[span->state] = slice.end_ns - slice.start_ns;
	observations->has_slice = slices_next(&observations->slices, &observations->slice);
	if (span->state == SPAN_BLOCKED && observations->has_slice && observations->slice.span == span + 1 &&
	    span[1].state == SPAN_RUNNABLE) {
		observation->reach_to_ns = observations->slice.end_ns;
		observation->state_ns[SPAN_RUNNABLE] = observations->slice.end_ns - observations->slice.start_ns;
		observations->has_slice = slices_next(&observations->slices, &observations->slice);
	}

	if (span->flags & SPAN_ESTIMATED || slice.stack == STACK_MISSING) {
		observation->kind = OBSERVED_NONE;
	} else if (span->state != SPAN_RUNNING) {
		observation->kind = span->flags & SPAN_PREEMPTED ? OBSERVED_PREEMPTION : OBSERVED_WAIT;
		observation->to_ns = observation->reach_to_ns;
		observations_skip_sightings(observations, observation->to_ns);
	}
	return true;
}

/* The interrupt that takes a sample can also preempt the thread. That is one moment, seen twice. */
static inline bool observation_is_echo(const Observation *observation, StackId previous)
{
	return observation->kind == OBSERVED_PREEMPTION && observation->stack == previous;
}
