#include "analysis/interpreters.h"

#include "runtime/reading.h"

/* Of the samples, or of the time of all threads. */
static const double LEAST_SHARE = 0.25;

/* By StackId: the language of the innermost interpreter. Lists them in `languages`. */
static const char **mark_stacks(const Trace *trace, GPtrArray *languages)
{
	g_autofree const char **by_frame = g_new0(const char *, trace->frames->len);
	for (FrameId id = 1; id < trace->frames->len; id++) {
		const RuntimeSign *sign = runtimes_sign(frame_locations(trace, trace_frame(trace, id))->function);
		by_frame[id] = sign && sign->sense == SENSE_INTERPRETS ? sign->name : NULL;
		if (by_frame[id] && !g_ptr_array_find(languages, by_frame[id], NULL))
			g_ptr_array_add(languages, (void *)by_frame[id]);
	}
	const char **marks = g_new0(const char *, trace->stacks->len);
	for (StackId id = 1; languages->len && id < trace->stacks->len; id++)
		marks[id] = by_frame[trace_stack(trace, id)->frame] ?: marks[trace_stack(trace, id)->outer];
	return marks;
}

static bool is_common(const Timeline *timeline, const char **marks, const char *language)
{
	double samples = 0, all_samples = 0, time_ns = 0, all_ns = 0;
	for (const Thread *thread = timeline->threads; thread < timeline->threads + timeline->thread_count; thread++) {
		if (!thread->selected)
			continue;
		for (uint32_t i = 0; i < thread->sample_count; i++)
			samples += marks[thread->samples[i].stack] == language;
		for (const Span *span = thread->spans; span < thread->spans + thread->span_count; span++)
			time_ns += marks[span->stack] == language ? (double)span_duration_ns(span) : 0;
		all_samples += thread->sample_count;
		all_ns += (double)(thread->end_ns - thread->start_ns);
	}
	return samples > LEAST_SHARE * all_samples || time_ns > LEAST_SHARE * all_ns;
}

const char *interpreters_find(const Timeline *timeline)
{
	g_autoptr(GPtrArray) languages = g_ptr_array_new();
	g_autofree const char **marks = mark_stacks(timeline->trace, languages);
	for (guint i = 0; i < languages->len; i++)
		if (is_common(timeline, marks, languages->pdata[i]))
			return languages->pdata[i];
	return NULL;
}
