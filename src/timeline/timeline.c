#include "timeline/timeline.h"

#include "base/units.h"
#include "timeline/builder/builder.h"
#include "timeline/estimate.h"
#include "timeline/graph/classify.h"
#include "timeline/ownership.h"
#include "timeline/search.h"
#include "timeline/stack_traits.h"

#include <malloc.h>

uint32_t thread_span_at(const Thread *thread, int64_t time_ns)
{
	uint32_t started = count_before(thread->spans, sizeof(Span), thread->span_count, time_ns + 1);
	return started ? started - 1 : 0;
}

uint32_t thread_sample_from(const Thread *thread, int64_t time_ns)
{
	return count_before(thread->samples, sizeof(Sample), thread->sample_count, time_ns);
}

NameId thread_name_at(const Thread *thread, int64_t time_ns)
{
	uint32_t past = count_before(thread->former_names, sizeof(FormerName), thread->former_name_count, time_ns + 1);
	return past < thread->former_name_count ? thread->former_names[past].name : thread->name_id;
}

bool thread_selected_at(const Timeline *timeline, const Thread *thread, int64_t time_ns)
{
	return thread->partly_selected
	               ? g_array_index(timeline->names, ThreadName, thread_name_at(thread, time_ns)).selected
	               : thread->selected;
}

const Thread *timeline_main_thread(const Timeline *timeline)
{
	for (const Thread *thread = timeline->threads; thread < timeline->threads + timeline->thread_count; thread++)
		if (thread->main)
			return thread;
	return NULL;
}

bool timeline_ended_by_signal(const Timeline *timeline)
{
	const char *outcome = trace_property(timeline->trace, PROPERTY_OUTCOME);
	return outcome && strstr(outcome, "signal");
}

uint32_t cpu_turn_at(const Cpu *cpu, int64_t time_ns)
{
	uint32_t started = count_before(cpu->turns, sizeof(CpuTurn), cpu->turn_count, time_ns + 1);
	return started ? started - 1 : 0;
}

bool timeline_overlaps_gap(const Timeline *timeline, int64_t from_ns, int64_t to_ns)
{
	uint32_t started = count_before(timeline->gaps->data, sizeof(Gap), timeline->gaps->len, to_ns + 1);
	return started && g_array_index(timeline->gaps, Gap, started - 1).end_ns >= from_ns;
}

const char *span_state_name(SpanState state)
{
	static const char *const names[] = { "running", "runnable", "blocked" };
	return names[state];
}

static void sum_states(Thread *thread)
{
	memset(thread->state_ns, 0, sizeof thread->state_ns);
	for (uint32_t i = 0; i < thread->span_count; i++)
		thread->state_ns[thread->spans[i].state] += span_duration_ns(&thread->spans[i]);
}

/* An array in a mapping of its own grows without a copy, and leaves no hole in the heap. That saves a quarter. */
static bool read_events(Trace *trace, Builder *builder, GError **error)
{
	enum {
		WHILE_GROWING = 32 << 10,
		AFTERWARDS = 4 << 20,
	};
	mallopt(M_MMAP_THRESHOLD, WHILE_GROWING);
	bool read = trace_read_events(trace, builder_add_events, builder, error);
	mallopt(M_MMAP_THRESHOLD, AFTERWARDS);
	return read;
}

Timeline *timeline_new(Trace *trace, GError **error)
{
	g_autoptr(Timeline) timeline = g_new0(Timeline, 1);
	timeline->trace = trace;
	timeline->contexts = context_tree_new();
	timeline->gaps = g_array_new(FALSE, FALSE, sizeof(Gap));
	timeline->markers = g_array_new(FALSE, FALSE, sizeof(Event));
	timeline->request_names = g_array_new(FALSE, TRUE, sizeof(StringId));
	timeline->transfers = g_array_new(FALSE, FALSE, sizeof(Transfer));
	timeline->disk_requests = g_array_new(FALSE, FALSE, sizeof(Event));
	timeline->counter_samples = g_array_new(FALSE, FALSE, sizeof(Event));
	timeline->sampled_objects = g_array_new(FALSE, FALSE, sizeof(Event));
	timeline->usage = g_array_new(FALSE, FALSE, sizeof(Event));
	timeline->names = g_array_new(FALSE, FALSE, sizeof(ThreadName));
	timeline->traits = g_array_new(FALSE, TRUE, sizeof(StackTraits));
	timeline->sample_period_ns = CLAMP(trace_number(trace, PROPERTY_SAMPLE_PERIOD), 0, NS_PER_S);

	ownership_settle(trace);
	g_autoptr(Builder) builder = builder_new(timeline);
	if (!read_events(trace, builder, error))
		return NULL;
	builder_finish(builder);
	for (guint i = 0; i < timeline->counter_samples->len; i++)
		timeline->threads[g_array_index(timeline->counter_samples, Event, i).thread].counted = true;

	g_autoptr(Classifier) classifier = classifier_new(timeline, builder);
	for (ThreadId id = 1; id < timeline->thread_count; id++) {
		Thread *thread = &timeline->threads[id];
		thread->selected = thread->span_count > 0;
		sum_states(thread);
		classifier_learn(classifier, thread);
		estimate_stacks(timeline, thread, builder_weighted_waits(builder, id));
	}
	classifier_finish(classifier);
	return g_steal_pointer(&timeline);
}

void timeline_free(Timeline *timeline)
{
	for (ThreadId id = 0; id < timeline->thread_count; id++) {
		g_free(timeline->threads[id].spans);
		g_free(timeline->threads[id].samples);
		g_free(timeline->threads[id].sightings);
		g_free(timeline->threads[id].former_names);
		g_free(timeline->threads[id].stays);
	}
	for (uint32_t cpu = 0; cpu < timeline->cpu_count; cpu++)
		g_free(timeline->cpus[cpu].turns);
	g_free(timeline->threads);
	g_free(timeline->cpus);
	GArray **lists[] = { &timeline->gaps,
		             &timeline->markers,
		             &timeline->transfers,
		             &timeline->request_names,
		             &timeline->socket_waits,
		             &timeline->disk_requests,
		             &timeline->counter_samples,
		             &timeline->sampled_objects,
		             &timeline->usage,
		             &timeline->names,
		             &timeline->waits,
		             &timeline->locks,
		             &timeline->paces,
		             &timeline->traits };
	for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
		g_clear_pointer(lists[i], g_array_unref);
	g_clear_pointer(&timeline->titles, g_ptr_array_unref);
	id_table_clear(&timeline->sampled_syscalls);
	context_tree_free(timeline->contexts);
	trace_free(timeline->trace);
	g_free(timeline);
}

static uint32_t keep_within(void *entries, size_t entry_size, uint32_t count, int64_t from_ns, int64_t to_ns)
{
	uint32_t first = count_before(entries, entry_size, count, from_ns);
	uint32_t kept = count_before(entries, entry_size, count, to_ns) - first;
	if (kept)
		memmove(entries, (char *)entries + first * entry_size, kept * entry_size);
	return kept;
}

/* A span that loses its samples to the window keeps the stack of the nearest one. */
static void clip_samples_of_span(Thread *thread, Span *span, int64_t from_ns, int64_t to_ns)
{
	if (!(span->flags & SPAN_SAMPLED))
		return;
	uint32_t next = thread_sample_from(thread, from_ns);
	if (next == thread->sample_count || thread->samples[next].time_ns >= to_ns) {
		bool has_earlier = next && thread->samples[next - 1].time_ns >= span->start_ns;
		span->stack = has_earlier ? thread->samples[next - 1].stack : span->stack;
		span->flags ^= SPAN_SAMPLED | SPAN_ESTIMATED;
	} else {
		span->stack = thread->samples[next].stack;
	}
}

static void clip_spans(Thread *thread, int64_t from_ns, int64_t to_ns)
{
	uint32_t first = thread_span_at(thread, from_ns), last = thread_span_at(thread, to_ns - 1);
	Span *spans = thread->spans;
	clip_samples_of_span(thread, &spans[first], from_ns, MIN(to_ns, span_end_ns(&spans[first])));
	clip_samples_of_span(thread, &spans[last], MAX(from_ns, spans[last].start_ns), to_ns);
	if (spans[first].start_ns < from_ns)
		spans[first].flags |= SPAN_BEGAN_EARLIER;
	thread->exited &= thread->end_ns <= to_ns;
	thread->creator = thread->start_ns >= from_ns ? thread->creator : 0;

	thread->span_count = last - first + 1;
	memmove(spans, spans + first, (thread->span_count + 1) * sizeof(Span));
	spans[0].start_ns = thread->start_ns = from_ns;
	spans[thread->span_count].start_ns = thread->end_ns = to_ns;
}

static void clip_thread(Thread *thread, int64_t from_ns, int64_t to_ns)
{
	from_ns = MAX(from_ns, thread->start_ns);
	to_ns = MIN(to_ns, thread->end_ns);
	if (thread->span_count && from_ns < to_ns) {
		clip_spans(thread, from_ns, to_ns);
	} else {
		g_clear_pointer(&thread->spans, g_free);
		thread->span_count = 0;
		thread->selected = false;
		thread->start_ns = thread->end_ns = to_ns = from_ns;
	}
	thread->sample_count = keep_within(thread->samples, sizeof(Sample), thread->sample_count, from_ns, to_ns);
	thread->sighting_count =
		keep_within(thread->sightings, sizeof(Sighting), thread->sighting_count, from_ns, to_ns);
	sum_states(thread);
}

static void clip_events(GArray *events, int64_t from_ns, int64_t to_ns)
{
	guint kept = 0;
	for (guint i = 0; i < events->len; i++) {
		Event event = g_array_index(events, Event, i);
		if (event.time_ns >= from_ns && event.time_ns < to_ns)
			g_array_index(events, Event, kept++) = event;
	}
	g_array_set_size(events, kept);
}

bool timeline_clip(Timeline *timeline, int64_t from_ns, int64_t to_ns, GError **error)
{
	if (from_ns >= to_ns)
		return fail_usage(error, "--from %s is not before --to %s", format_time(from_ns).text,
		                  format_time(to_ns).text);
	if (from_ns >= timeline->end_ns)
		return fail(error, "--from %s is past the end of the recording, which lasts %s",
		            format_time(from_ns).text, format_time(timeline->recorded_ns).text);

	timeline->start_ns = MAX(timeline->start_ns, from_ns);
	timeline->end_ns = MIN(timeline->end_ns, to_ns);
	for (ThreadId id = 1; id < timeline->thread_count; id++)
		clip_thread(&timeline->threads[id], timeline->start_ns, timeline->end_ns);

	clip_events(timeline->counter_samples, from_ns, to_ns);
	clip_events(timeline->sampled_objects, from_ns, to_ns);
	clip_events(timeline->usage, from_ns, to_ns);
	return true;
}
