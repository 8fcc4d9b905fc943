/* The latency view's data: contexts with their distributions, and the hot paths. */
#include "view/html/sections.h"

#if WHYSLOW_LATENCY

#include "analysis/calls/calls.h"

enum {
	MAX_CONTEXTS = 20000,
	MAX_BINS = 32,
	MAX_PATHS = 15,
};

static const double LEAST_SHARE = 0.0005;

static json_t *context_json(Page *page, const Latency *latency, ContextId context, int level)
{
	const ContextLatency *sums = latency_table_get(&latency->table, context);
	json_t *bins = json_array();
	g_autoptr(GArray) spread = durations_bins(&sums->durations, MAX_BINS);
	for (guint i = 0; i < spread->len; i++) {
		const DurationBin *bin = &g_array_index(spread, DurationBin, i);
		json_array_append_new(bins, json_pack("[I, I, I]", bin->from_ns, bin->to_ns, bin->count));
	}
	return json_pack("{si si sI sb sI sI sI sI sI sI sI s[III] so}", "stack", page_stack(page, context), "level",
	                 level, "calls", sums->calls, "doubtful", sums->doubt != DOUBT_NONE, "total_ns", sums->total_ns,
	                 "low_ns", sums->low_ns, "high_ns", sums->high_ns, "self_ns", sums->self_ns, "p50_ns",
	                 sums->p50_ns, "p99_ns", sums->p99_ns, "max_ns", sums->max_ns, "state_ns",
	                 sums->state_ns[SPAN_RUNNING], sums->state_ns[SPAN_RUNNABLE], sums->state_ns[SPAN_BLOCKED],
	                 "bins", bins);
}

/* `self_ns` has an entry for each frame, innermost first. */
static json_t *path_json(Page *page, const Latency *latency, const LatencyPath *path)
{
	json_t *self_ns = json_array();
	for (ContextId at = path->leaf; at; at = context_get(latency->timeline->contexts, at)->parent)
		json_array_append_new(self_ns, json_integer(latency_table_get(&latency->table, at)->self_ns));
	return json_pack("{si si sI si so}", "stack", page_stack(page, path->leaf), "culprit",
	                 page_stack(page, path->culprit), "total_ns", path->total_ns, "copies", path->copies, "self_ns",
	                 self_ns);
}

/* By finding: the calls that it says vary, or null. */
static json_t *variations_json(const Report *report, const Latency *latency)
{
	const GArray *findings = report->summary->findings;
	json_t *list = json_array();
	for (guint i = 0; i < findings->len; i++) {
		const Finding *finding = &g_array_index(findings, Finding, i);
		json_array_append_new(list, latency && finding->kind == FINDING_VARIATION
		                                    ? context_json(report->page, latency, finding->context, 0)
		                                    : json_null());
	}
	return list;
}

void html_put_latency(Report *report)
{
	Page *page = report->page;
	const Timeline *timeline = report->timeline;
	g_autoptr(GError) problem = NULL;
	g_autoptr(Latency) latency = latency_new(timeline, &(LatencyOptions){ .min_share = LEAST_SHARE }, &problem);
	json_t *contexts = json_array(), *paths = json_array();
	for (guint i = 0; latency && i < MIN(latency->rows->len, MAX_CONTEXTS); i++) {
		const LatencyRow *row = &g_array_index(latency->rows, LatencyRow, i);
		json_array_append_new(contexts, context_json(page, latency, row->context, (int)row->level));
	}
	for (guint i = 0; latency && i < MIN(latency->paths->len, MAX_PATHS); i++)
		json_array_append_new(paths, path_json(page, latency, &g_array_index(latency->paths, LatencyPath, i)));
	page_put(page, "problem", problem ? json_string(problem->message) : json_null());
	page_put(page, "total_ns", json_integer(latency ? latency->total_ns : 0));
	page_put(page, "least_share", json_real(LEAST_SHARE));
	page_put(page, "context_count", json_integer(latency ? latency->rows->len : 0));
	page_put(page, "contexts", contexts);
	page_put(page, "paths", paths);
	page_put(page, "variations", variations_json(report, latency));
	page_end_section(page, "latency");
}

#else

void html_put_latency(G_GNUC_UNUSED Report *report)
{
}

#endif
