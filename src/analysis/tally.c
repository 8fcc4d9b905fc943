#include "analysis/tally.h"

#include "timeline/slices.h"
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

Tally *tally_counter(const Timeline *timeline, unsigned counter)
{
	Tally *tally = tally_new(timeline->trace);
	g_autofree char *key = g_strdup_printf(PROPERTY_COUNTER_PRECISION, counter);
	bool precise = trace_number(timeline->trace, key) >= COUNTER_EXACT;
	for (guint i = 0; i < timeline->counter_samples->len; i++) {
		const Event *event = &g_array_index(timeline->counter_samples, Event, i);
		if (event->detail != counter ||
		    !thread_selected_at(timeline, &timeline->threads[event->thread], event->time_ns))
			continue;
		add_amount(tally, event->stack, event->value ?: 1);
		add_sample(tally, event->stack, precise);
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

int tally_find_counter(const Trace *trace, const char *name)
{
	g_autofree const char **names = tally_counter_names(trace);
	int found = -1;
	for (int i = 0; names[i]; i++) {
		if (g_str_equal(names[i], name))
			return i;
		if (found < 0 && g_str_has_prefix(names[i], name) && names[i][strlen(name)] == ':')
			found = i;
	}
	return found;
}
