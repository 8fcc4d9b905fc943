#include "analysis/tally.h"

#include "timeline/slices.h"
#include "trace/counter_names.h"
#include "trace/counter_properties.h"

#include <string.h>

/* Keeps sums exact as doubles, whatever a damaged trace claims. */
#define MAX_TOTAL (INT64_C(1) << 53)

static Tally *tally_new(const Trace *trace)
{
	Tally *tally = g_new0(Tally, 1);
	tally->stack_count = trace->stacks->len;
	tally->stacks = g_new0(StackTally, tally->stack_count);
	return tally;
}

void tally_free(Tally *tally)
{
	g_free(tally->stacks);
	g_free(tally);
}

static void add_amount(Tally *tally, StackId stack, uint64_t amount)
{
	amount = MIN(amount, (uint64_t)(MAX_TOTAL - tally->total));
	tally->stacks[stack ?: STACK_MISSING].amount += amount;
	tally->total += amount;
}

static void add_sample(Tally *tally, StackId stack, bool precise)
{
	StackTally *entry = &tally->stacks[stack ?: STACK_MISSING];
	entry->samples++;
	entry->late_samples += !precise;
	tally->samples++;
}

Tally *tally_time(const Timeline *timeline)
{
	Tally *tally = tally_new(timeline->trace);
	for (const Thread *thread = timeline->threads; thread < timeline->threads + timeline->thread_count; thread++) {
		if (!thread->selected)
			continue;
		Slices slices = slices_of(thread, thread->start_ns, thread->end_ns);
		for (Slice slice; slices_next(&slices, &slice);)
			if (slice.span->state == SPAN_RUNNING && slice_selected(timeline, thread, &slice))
				add_amount(tally, slice.stack, slice.end_ns - slice.start_ns);
		for (uint32_t i = 0; i < thread->sample_count; i++)
			if (thread_selected_at(timeline, thread, thread->samples[i].time_ns))
				add_sample(tally, thread->samples[i].stack, thread->samples[i].precise);
	}
	return tally;
}

static bool answers_to(const CounterName *counter, const CounterName *wanted)
{
	return g_str_equal(counter->event, wanted->event) &&
	       (!*counter->pmu || !*wanted->pmu || g_str_equal(counter->pmu, wanted->pmu));
}

/* The numbers (uint8_t) of the counters with exactly this name, or else of those of this event that add up. */
static GByteArray *choose_counters(const char **names, const char *name)
{
	GByteArray *chosen = g_byte_array_new();
	bool is_exact = g_strv_contains(names, name);
	CounterName wanted = counter_name_parse(name);
	for (unsigned i = 0; names[i]; i++) {
		CounterName counter = counter_name_parse(names[i]);
		bool fits = is_exact ? g_str_equal(names[i], name) : answers_to(&counter, &wanted);
		for (guint j = 0; fits && !is_exact && j < chosen->len; j++) {
			CounterName earlier = counter_name_parse(names[chosen->data[j]]);
			fits = counter_names_complement(&counter, &earlier);
		}
		if (fits)
			g_byte_array_append(chosen, &(uint8_t){ i }, 1);
	}
	return chosen;
}

Tally *tally_counter(const Timeline *timeline, const char *name)
{
	g_autofree const char **names = tally_counter_names(timeline->trace);
	g_autoptr(GByteArray) chosen = choose_counters(names, name);
	bool is_chosen[UINT8_MAX + 1] = { false }, is_precise[UINT8_MAX + 1] = { false };
	for (guint i = 0; i < chosen->len; i++) {
		g_autofree char *key = g_strdup_printf(PROPERTY_COUNTER_PRECISION, chosen->data[i]);
		is_chosen[chosen->data[i]] = true;
		is_precise[chosen->data[i]] = trace_number(timeline->trace, key) >= COUNTER_EXACT;
	}
	Tally *tally = tally_new(timeline->trace);
	for (guint i = 0; i < timeline->counter_samples->len; i++) {
		const Event *event = &g_array_index(timeline->counter_samples, Event, i);
		const Thread *thread = &timeline->threads[event->thread];
		if (!is_chosen[event->detail] || !thread->counted ||
		    (thread->partly_selected && !thread_selected_at(timeline, thread, event->time_ns)))
			continue;
		add_amount(tally, event->stack, event->value ?: 1);
		add_sample(tally, event->stack, is_precise[event->detail]);
	}
	return tally;
}

const char **tally_counter_names(const Trace *trace)
{
	GPtrArray *names = g_ptr_array_new();
	const char *name;
	do {
		g_autofree char *key = g_strdup_printf(PROPERTY_COUNTER_NAME, names->len);
		name = names->len <= UINT8_MAX ? trace_property(trace, key) : NULL;
		g_ptr_array_add(names, (void *)name);
	} while (name);
	return (const char **)g_ptr_array_free(names, FALSE);
}

const char *tally_find_counter(const Trace *trace, const char *name)
{
	g_autofree const char **names = tally_counter_names(trace);
	g_autoptr(GByteArray) chosen = choose_counters(names, name);
	return chosen->len > 1 ? g_intern_string(name) : chosen->len ? names[chosen->data[0]] : NULL;
}

const char *tally_sole_measure(const Timeline *timeline)
{
	for (ThreadId id = 1; id < timeline->thread_count; id++)
		if (timeline->threads[id].sample_count)
			return NULL;
	if (!timeline->counter_samples->len)
		return NULL;
	uint8_t first = UINT8_MAX;
	for (guint i = 0; i < timeline->counter_samples->len; i++)
		first = MIN(first, g_array_index(timeline->counter_samples, Event, i).detail);
	g_autofree char *key = g_strdup_printf(PROPERTY_COUNTER_NAME, first);
	const char *name = trace_property(timeline->trace, key);
	return name ? tally_find_counter(timeline->trace, counter_name_parse(name).event) : NULL;
}
