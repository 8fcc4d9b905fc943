#include "timeline/timeline.h"

#include "base/text.h"
#include "base/units.h"
#include "timeline/builder.h"
#include "timeline/estimate.h"
#include "timeline/search.h"
#include "timeline/waits.h"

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
	timeline->disk_requests = g_array_new(FALSE, FALSE, sizeof(Event));
	timeline->counter_samples = g_array_new(FALSE, FALSE, sizeof(Event));
	timeline->sample_period_ns = CLAMP(trace_number(trace, PROPERTY_SAMPLE_PERIOD), 0, NS_PER_S);

	g_autoptr(Builder) builder = builder_new(timeline);
	if (!read_events(trace, builder, error))
		return NULL;
	builder_finish(builder);

	for (ThreadId id = 1; id < timeline->thread_count; id++) {
		Thread *thread = &timeline->threads[id];
		thread->selected = thread->span_count > 0;
		sum_states(thread);
		waits_note_endings(timeline, thread);
		estimate_stacks(timeline, thread, builder_weighted_waits(builder, id));
	}
	return g_steal_pointer(&timeline);
}

void timeline_free(Timeline *timeline)
{
	for (ThreadId id = 0; id < timeline->thread_count; id++) {
		g_free(timeline->threads[id].spans);
		g_free(timeline->threads[id].samples);
		g_free(timeline->threads[id].sightings);
	}
	for (uint32_t cpu = 0; cpu < timeline->cpu_count; cpu++)
		g_free(timeline->cpus[cpu].turns);
	g_free(timeline->threads);
	g_free(timeline->cpus);
	g_array_unref(timeline->gaps);
	g_array_unref(timeline->markers);
	g_array_unref(timeline->disk_requests);
	g_array_unref(timeline->counter_samples);
	id_table_clear(&timeline->futex_endings);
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
	memmove(spans, spans + first, thread->span_count * sizeof(Span));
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

	GArray *counted = timeline->counter_samples;
	guint kept = 0;
	for (guint i = 0; i < counted->len; i++) {
		Event sample = g_array_index(counted, Event, i);
		if (sample.time_ns >= from_ns && sample.time_ns < to_ns)
			g_array_index(counted, Event, kept++) = sample;
	}
	g_array_set_size(counted, kept);
	return true;
}

static bool thread_matches(const Thread *thread, const char *wanted)
{
	enum {
		KERNEL_NAME_LENGTH = 15
	};
	guint64 tid = 0;
	if (g_ascii_string_to_unsigned(wanted, 10, 1, INT32_MAX, &tid, NULL) && (int32_t)tid == thread->tid)
		return true;
	/* The kernel cuts long names, and users type them whole. */
	return strlen(thread->name) == KERNEL_NAME_LENGTH ? g_str_has_prefix(wanted, thread->name)
	                                                  : g_str_equal(wanted, thread->name);
}

bool timeline_select_threads(Timeline *timeline, const char *const *wanted, GError **error)
{
	g_autofree bool *matched = g_new0(bool, timeline->thread_count);
	for (; *wanted; wanted++) {
		g_autoptr(GPtrArray) others = g_ptr_array_new();
		bool found = false;
		for (ThreadId id = 1; id < timeline->thread_count; id++) {
			const Thread *thread = &timeline->threads[id];
			if (thread->selected && thread_matches(thread, *wanted))
				found = matched[id] = true;
			else if (thread->selected)
				g_ptr_array_add(others, (void *)thread->name);
		}
		if (!found) {
			g_autofree char *hint = text_suggest(*wanted, (const char *const *)others->pdata, others->len);
			return fail(error, "no thread has the name or id '%s'.%s 'whyslow info' lists the threads.",
			            *wanted, hint);
		}
	}
	for (ThreadId id = 1; id < timeline->thread_count; id++)
		timeline->threads[id].selected = matched[id];
	return true;
}
