/* What the reader of the summary should keep in mind. */
#include "base/units.h"
#include "view/words/executions.h"
#include "view/words/summary.h"

enum {
	MAX_LIMITATIONS = 3
};

/* Shares beyond which a weakness of the trace is worth a sentence. */
static const double NOTABLE_WITHOUT_STACK = 0.05;
static const double NOTABLE_STOLEN = 0.05;
static const int64_t SHORTEST_FOR_STOLEN_NS = 200 * NS_PER_MS;

#define ADD_CAVEAT(caveats, ...) g_ptr_array_add(caveats, g_strdup_printf(__VA_ARGS__))

static GPtrArray *first_limitations(const Summary *summary)
{
	GPtrArray *caveats = trust_limitations(summary->timeline);
	if (caveats->len > MAX_LIMITATIONS) {
		guint unshown = caveats->len - MAX_LIMITATIONS;
		g_ptr_array_set_size(caveats, MAX_LIMITATIONS);
		ADD_CAVEAT(caveats, "%u more limitation%s in 'whyslow info%s'.", unshown,
		           unshown == 1 ? " is" : "s are", summary->arguments);
	}
	return caveats;
}

static void add_stack_caveats(GPtrArray *caveats, const Timeline *timeline, const Trust *trust)
{
	if (!timeline->has_stacks && trust->threads && !caveats->len)
		ADD_CAVEAT(caveats, "The trace holds no stacks, so only threads can be named.");
	if (!timeline->has_stacks || trace_property(timeline->trace, PROPERTY_LIMITATION "stacks"))
		return;
	if (timeline->has_schedule && trust->missing_ns > NOTABLE_WITHOUT_STACK * trust->thread_ns)
		ADD_CAVEAT(caveats, "%s of thread time has no stack.",
		           format_share(trust->missing_ns, trust->thread_ns).text);
	if (trust->truncated_ns > NOTABLE_WITHOUT_STACK * trust->thread_ns)
		ADD_CAVEAT(caveats, "%s of thread time has a stack whose outer callers are unknown.",
		           format_share(trust->truncated_ns, trust->thread_ns).text);
}

GPtrArray *summary_caveats(const Summary *summary)
{
	const Timeline *timeline = summary->timeline;
	const Trust *trust = &summary->trust;
	GPtrArray *caveats = first_limitations(summary);
	if (timeline->trace->damage)
		ADD_CAVEAT(caveats, "The trace is incomplete (%s), so this covers only its first %s.",
		           timeline->trace->damage, format_time(timeline->recorded_ns).text);
	if (timeline->losses[LOSS_EVENTS] && timeline_overlaps_gap(timeline, timeline->start_ns, timeline->end_ns))
		ADD_CAVEAT(caveats, "%s events were lost, in %s of the time. Times and waiters may be wrong there.",
		           format_count(timeline->losses[LOSS_EVENTS]).text,
		           format_share((double)trust->gap_ns, (double)timeline_duration_ns(timeline)).text);
	if (timeline_ended_by_signal(timeline))
		ADD_CAVEAT(caveats, "The program %s.", trace_property(timeline->trace, PROPERTY_OUTCOME));
	if (timeline->losses[LOSS_MAPPINGS])
		ADD_CAVEAT(caveats, "Records of loaded code were lost, so some functions lack their names.");
	add_stack_caveats(caveats, timeline, trust);
	const char *language = summary->interpreter;
	if (language)
		ADD_CAVEAT(caveats,
		           "Stacks show the %s interpreter and the native code that it calls, not the script's own "
		           "functions. For those, use a %s profiler.",
		           language, language);

	double cpus = (double)MAX(trace_number(timeline->trace, PROPERTY_CPU_COUNT), 1);
	/* The kernel counts stolen time in ticks, and reports it late, so a short recording gets more than its own. */
	double machine_ns = cpus * (double)timeline->recorded_ns, stolen_ns = (double)timeline->stolen_ns;
	if (timeline->recorded_ns >= SHORTEST_FOR_STOLEN_NS && stolen_ns > NOTABLE_STOLEN * machine_ns)
		ADD_CAVEAT(caveats,
		           "A hypervisor took %s of the machine's CPU time, which makes running code look slower.",
		           format_share(MIN(stolen_ns, machine_ns), machine_ns).text);
	if (trust->unselected_threads)
		ADD_CAVEAT(caveats, "The findings cover the chosen threads, and the wall time the whole program.");
	if (summary->executions)
		g_ptr_array_extend_and_steal(caveats, executions_caveats(summary->executions));
	return caveats;
}
