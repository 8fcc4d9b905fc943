/*
 * A thread's time in pieces that each have one state, one stack and one name. A running span is divided among its
 *samples: each moment goes to the nearest. Slices are never empty, and add up to the interval, clipped to the thread's
 *life.
 *
 *	Slices slices = slices_of(thread, from_ns, to_ns);
 *	for (Slice slice; slices_next(&slices, &slice);)
 */
#pragma once

#include "timeline/timeline.h"

typedef struct {
	int64_t start_ns;
	int64_t end_ns;
	StackId stack;
	NameId name;
	const Span *span;
} Slice;

typedef struct {
	const Thread *thread;
	int64_t at_ns;
	int64_t end_ns;
	uint32_t span;
	uint32_t sample;
	uint32_t former_name;
} Slices;

static inline Slices slices_of(const Thread *thread, int64_t from_ns, int64_t to_ns)
{
	Slices slices = { thread, MAX(from_ns, thread->start_ns), MIN(to_ns, thread->end_ns), 0, 0, 0 };
	slices.span = thread_span_at(thread, slices.at_ns);
	uint32_t next_sample = thread_sample_from(thread, slices.at_ns);
	slices.sample = next_sample ? next_sample - 1 : 0;
	return slices;
}

/* Gives the slice the stack of the nearest sample in its span, and ends it where another becomes nearer. */
static inline void slices_apply_sample(Slices *slices, Slice *slice)
{
	const Sample *samples = slices->thread->samples;
	while (samples[slices->sample].time_ns < slice->span->start_ns)
		slices->sample++;
	for (; slices->sample + 1 < slices->thread->sample_count; slices->sample++) {
		const Sample *sample = &samples[slices->sample];
		if (sample[1].time_ns >= span_end_ns(slice->span))
			break;
		int64_t middle_ns = (sample[0].time_ns + sample[1].time_ns) / 2;
		if (middle_ns > slice->start_ns) {
			slice->end_ns = MIN(slice->end_ns, middle_ns);
			break;
		}
	}
	slice->stack = samples[slices->sample].stack;
}

static inline void slices_apply_former_name(Slices *slices, Slice *slice)
{
	const Thread *thread = slices->thread;
	for (; slices->former_name < thread->former_name_count; slices->former_name++) {
		const FormerName *former = &thread->former_names[slices->former_name];
		if (former->until_ns > slice->start_ns) {
			slice->name = former->name;
			slice->end_ns = MIN(slice->end_ns, former->until_ns);
			return;
		}
	}
}

static inline bool slices_next(Slices *slices, Slice *slice)
{
	if (slices->at_ns >= slices->end_ns)
		return false;
	const Span *span = &slices->thread->spans[slices->span];
	for (; span_end_ns(span) <= slices->at_ns; span++)
		slices->span++;

	*slice = (Slice){ slices->at_ns, MIN(span_end_ns(span), slices->end_ns), span->stack, slices->thread->name_id,
		          span };
	slices_apply_former_name(slices, slice);
	if (span->flags & SPAN_SAMPLED)
		slices_apply_sample(slices, slice);
	slices->at_ns = slice->end_ns;
	return true;
}

/* Whether results cover this slice of the thread. */
static inline bool slice_selected(const Timeline *timeline, const Thread *thread, const Slice *slice)
{
	return thread->partly_selected ? g_array_index(timeline->names, ThreadName, slice->name).selected
	                               : thread->selected;
}
