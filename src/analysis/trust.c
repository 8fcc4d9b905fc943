#include "analysis/trust.h"

#include "base/units.h"
#include "timeline/slices.h"

static void measure_thread(Trust *trust, const Trace *trace, const Thread *thread)
{
	int64_t whole_ns = 0, truncated_ns = 0, missing_ns = 0, estimated_ns = 0;
	Slices slices = slices_of(thread, thread->start_ns, thread->end_ns);
	for (Slice slice; slices_next(&slices, &slice);) {
		int64_t ns = slice.end_ns - slice.start_ns;
		if (stack_is_whole(trace, slice.stack)) {
			whole_ns += ns;
		} else if (trace_stack(trace, slice.stack)->root == STACK_TRUNCATED) {
			truncated_ns += ns;
		} else {
			missing_ns += ns;
		}
		estimated_ns += slice.span->flags & SPAN_ESTIMATED && slice.stack != STACK_MISSING ? ns : 0;
	}
	trust->whole_ns += (double)whole_ns;
	trust->truncated_ns += (double)truncated_ns;
	trust->missing_ns += (double)missing_ns;
	trust->estimated_ns += (double)estimated_ns;
	trust->thread_ns += (double)(thread->end_ns - thread->start_ns);
	for (SpanState state = 0; state < SPAN_STATE_COUNT; state++)
		trust->state_ns[state] += (double)thread->state_ns[state];
}

static bool has_samples(const Timeline *timeline)
{
	for (ThreadId id = 1; id < timeline->thread_count; id++)
		if (timeline->threads[id].sample_count)
			return true;
	return false;
}

Trust trust_measure(const Timeline *timeline)
{
	Trust trust = { .has_samples = has_samples(timeline) };
	const char *name = NULL;
	g_auto(IdTable) processes = { 0 };
	for (const Thread *thread = timeline->threads; thread < timeline->threads + timeline->thread_count; thread++) {
		trust.unselected_threads += thread->span_count && !thread->selected;
		if (!thread->selected)
			continue;
		trust.names_differ |= name && name != thread->name;
		name = thread->name;
		trust.threads++;
		id_table_set(&processes, thread->pid, 0, 1);
		measure_thread(&trust, timeline->trace, thread);
	}
	trust.processes = processes.count;
	for (guint i = 0; i < timeline->gaps->len; i++) {
		const Gap *gap = &g_array_index(timeline->gaps, Gap, i);
		trust.gap_ns += MAX(0, MIN(gap->end_ns, timeline->end_ns) - MAX(gap->start_ns, timeline->start_ns));
	}
	return trust;
}

static size_t limitation_rank(const char *key)
{
	static const char *const weightiest[] = { "damage",  "losses", "privileges", "switches",       "wakers",
		                                  "samples", "stacks", "symbols",    "outside_wakers", "interrupts" };
	size_t rank = 0;
	while (rank < G_N_ELEMENTS(weightiest) && !g_str_equal(key + strlen(PROPERTY_LIMITATION), weightiest[rank]))
		rank++;
	return rank;
}

static int compare_limitations(const void *left, const void *right)
{
	const char *a = *(const char *const *)left, *b = *(const char *const *)right;
	return COMPARE(limitation_rank(a), limitation_rank(b)) ?: strcmp(a, b);
}

GPtrArray *trust_limitations(const Timeline *timeline)
{
	const Trace *trace = timeline->trace;
	GPtrArray *sentences = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GPtrArray) keys = trace_property_keys(trace, PROPERTY_LIMITATION);
	g_ptr_array_sort(keys, compare_limitations);
	for (guint i = 0; i < keys->len; i++)
		g_ptr_array_add(sentences, g_strdup(trace_property(trace, keys->pdata[i])));
	if (!keys->len && !timeline->has_schedule && has_samples(timeline))
		g_ptr_array_add(sentences, g_strdup("This trace has no context switches, so it cannot say what threads "
		                                    "waited for. 'sudo whyslow record' takes them."));
	return sentences;
}
