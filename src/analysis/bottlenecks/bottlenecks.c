#include "analysis/bottlenecks/bottlenecks.h"

#include "analysis/bottlenecks/ledger.h"
#include "analysis/hot/hot.h"
#include "base/units.h"
#include "timeline/ownership.h"

#include <string.h>

static int compare_locations(const Location *a, const Location *b)
{
	return strcmp(a->function, b->function) ?: strcmp(a->file, b->file) ?: COMPARE(a->line, b->line);
}

static int compare_places_by_location(const void *a, const void *b)
{
	return compare_locations(((const CriticalPlace *)a)->location, ((const CriticalPlace *)b)->location);
}

static int compare_places(const void *a, const void *b)
{
	return COMPARE(((const CriticalPlace *)b)->critical_ns, ((const CriticalPlace *)a)->critical_ns)
	               ?: compare_places_by_location(a, b);
}

/* Merges the places of one line, or of one function, under the location of the largest. Then ranks them. */
static void merge_places(GArray *places, bool by_function)
{
	g_array_sort(places, compare_places_by_location);
	guint kept = 0;
	int64_t largest_ns = 0;
	for (guint i = 0; i < places->len; i++) {
		CriticalPlace place = g_array_index(places, CriticalPlace, i);
		CriticalPlace *last = kept ? &g_array_index(places, CriticalPlace, kept - 1) : NULL;
		if (!last || (by_function ? last->location->function != place.location->function
		                          : compare_locations(last->location, place.location) != 0)) {
			g_array_index(places, CriticalPlace, kept++) = place;
			largest_ns = place.critical_ns;
			continue;
		}
		last->location = place.critical_ns > largest_ns ? place.location : last->location;
		last->critical_ns += place.critical_ns;
		largest_ns = MAX(largest_ns, place.critical_ns);
	}
	g_array_set_size(places, kept);
	g_array_sort(places, compare_places);
}

static int compare_parts(const void *left, const void *right)
{
	const BottleneckPart *a = left, *b = right;
	return COMPARE(b->ns, a->ns) ?: COMPARE(a->activity.stack, b->activity.stack);
}

static int compare_waiters(const void *left, const void *right, void *tree)
{
	const Waiter *a = left, *b = right;
	return COMPARE(a->loose, b->loose)
	               ?: COMPARE(b->waited_ns, a->waited_ns) ?: context_compare(tree, a->context, b->context);
}

static int compare_findings(const void *left, const void *right, void *tree)
{
	const Bottleneck *a = left, *b = right;
	int order = COMPARE(b->critical_ns, a->critical_ns) ?: strcmp(a->thread, b->thread);
	return order ?: COMPARE(a->state, b->state) ?: context_compare(tree, a->context, b->context);
}

static int compare_threads(const void *left, const void *right)
{
	const ThreadCriticality *a = left, *b = right;
	return COMPARE(b->criticality_ns, a->criticality_ns) ?: COMPARE(a->thread->id, b->thread->id);
}

static void clear_finding(void *data)
{
	Bottleneck *finding = data;
	g_array_unref(finding->parts);
	g_array_unref(finding->lines);
	g_array_unref(finding->waiters);
}

static void rank_details(const Timeline *timeline, Bottleneck *finding)
{
	g_array_sort(finding->parts, compare_parts);
	g_array_sort_with_data(finding->waiters, compare_waiters, timeline->contexts);
	finding->lines = g_array_new(FALSE, FALSE, sizeof(CriticalPlace));
	for (guint i = 0; i < finding->parts->len; i++) {
		const BottleneckPart *part = &g_array_index(finding->parts, BottleneckPart, i);
		CriticalPlace line = { stack_culprit(timeline->trace, part->activity.stack).location, part->ns };
		g_array_append_val(finding->lines, line);
	}
	merge_places(finding->lines, false);
	finding->location = g_array_index(finding->lines, CriticalPlace, 0).location;
}

static void rank_findings(const Timeline *timeline, GArray *findings)
{
	for (guint i = 0; i < findings->len; i++)
		rank_details(timeline, &g_array_index(findings, Bottleneck, i));
	g_array_sort_with_data(findings, compare_findings, timeline->contexts);
	g_array_set_clear_func(findings, clear_finding);
	while (findings->len && !g_array_index(findings, Bottleneck, findings->len - 1).critical_ns)
		g_array_set_size(findings, findings->len - 1);
}

static void sum_places(Bottlenecks *result)
{
	result->lines = g_array_new(FALSE, FALSE, sizeof(CriticalPlace));
	for (guint i = 0; i < result->findings->len; i++) {
		const Bottleneck *finding = &g_array_index(result->findings, Bottleneck, i);
		g_array_append_vals(result->lines, finding->lines->data, finding->lines->len);
		result->critical_ns += finding->critical_ns;
	}
	merge_places(result->lines, false);
	result->functions = g_array_copy(result->lines);
	merge_places(result->functions, true);
}

static StackId *correct_sampled_stacks(const Timeline *timeline)
{
	g_autofree StackId *all = skid_corrected_stacks(timeline);
	StackId *sampled = g_new0(StackId, timeline->trace->stacks->len);
	for (const Thread *thread = timeline->threads; thread < timeline->threads + timeline->thread_count; thread++)
		for (uint32_t i = 0; i < thread->sample_count; i++)
			sampled[thread->samples[i].stack] = all[thread->samples[i].stack];
	return sampled;
}

static int compare_holders(const void *left, const void *right, void *tree)
{
	const Holder *a = left, *b = right;
	return COMPARE(b->ns, a->ns) ?: context_compare(tree, a->context, b->context) ?: COMPARE(a->state, b->state);
}

static void assign_holders(const Timeline *timeline, GArray *locks, GArray *holders)
{
	g_autofree GArray **lists = g_new0(GArray *, timeline->locks->len);
	for (guint i = 0; i < locks->len; i++)
		lists[g_array_index(locks, ContendedLock, i).id] = g_array_index(locks, ContendedLock, i).holders;
	g_array_sort_with_data(holders, compare_holders, timeline->contexts);
	for (guint i = 0; i < holders->len; i++) {
		const Holder *holder = &g_array_index(holders, Holder, i);
		if (lists[holder->lock])
			g_array_append_val(lists[holder->lock], *holder);
	}
}

/* With a thread for each CPU nothing is lost, however many more there usually are. */
static double default_threshold(const Timeline *timeline, uint32_t usual)
{
	int64_t cpus = trace_number(timeline->trace, PROPERTY_CPU_COUNT);
	return MAX(2, cpus > 0 ? MIN(usual / 2.0, (double)cpus) : usual / 2.0);
}

Bottlenecks *bottlenecks_find(const Timeline *timeline, double threshold)
{
	Bottlenecks *result = g_new0(Bottlenecks, 1);
	result->timeline = timeline;
	/* First, because it adds stacks to the trace. */
	result->corrected = correct_sampled_stacks(timeline);
	result->parallelism = parallelism_measure(timeline);
	result->threshold = threshold > 0 ? threshold : default_threshold(timeline, result->parallelism.usual);

	g_autoptr(GArray) holders = g_array_new(FALSE, FALSE, sizeof(Holder));
	ledger_collect(result, timeline, holders);
	g_array_sort(result->threads, compare_threads);
	rank_findings(timeline, result->findings);
	rank_findings(timeline, result->idle);
	sum_places(result);
	contention_find(timeline, &result->locks, &result->spins);
	assign_holders(timeline, result->locks, holders);
	return result;
}

void bottlenecks_free(Bottlenecks *bottlenecks)
{
	GArray *lists[] = {
		bottlenecks->parallelism.curve, bottlenecks->threads, bottlenecks->findings, bottlenecks->idle,
		bottlenecks->functions,         bottlenecks->lines,   bottlenecks->locks,    bottlenecks->spins
	};
	for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
		g_array_unref(lists[i]);
	g_free(bottlenecks->corrected);
	g_free(bottlenecks);
}
