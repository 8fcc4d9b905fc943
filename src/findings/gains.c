/* What the run would gain without each finding, by replay. */
#include "analysis/replay/replay.h"
#include "findings/sources.h"
#include "timeline/ownership.h"

typedef struct {
	const Timeline *timeline;
	const Finding *finding;
} Removal;

/* A pattern's cure changes who asks whom, which a replay cannot do. It can only take away the waits. */
static bool is_pattern(const Finding *finding)
{
	return finding->mechanism >= MECHANISM_HERD && finding->mechanism <= MECHANISM_RETRANSMISSION;
}

/* The other end of a pattern loses its messages too. */
static bool answers_pattern(const Removal *removal, const Occupation *occupation)
{
	const Trace *trace = removal->timeline->trace;
	const WaitSite *site = removal->finding->site;
	return site && site->release_stack && occupation->kind != OCCUPATION_AWAITING &&
	       stack_traits(removal->timeline, occupation->stack)->work != WORK_OWN &&
	       stack_culprit(trace, occupation->stack).location->function ==
	               stack_culprit(trace, site->release_stack).location->function;
}

static bool belongs_to(const Removal *removal, const Occupation *occupation)
{
	const Timeline *timeline = removal->timeline;
	const Finding *finding = removal->finding;
	OccupationKind kind = occupation->kind;
	if (finding->kind == FINDING_CPU_SHORTAGE)
		return kind == OCCUPATION_READY;
	if (finding->mechanism == MECHANISM_POOL && finding->behind)
		return kind != OCCUPATION_AWAITING && rollup_covers(timeline, finding->behind, occupation->stack);
	StackTraits traits = *stack_traits(timeline, occupation->stack);
	bool here = rollup_covers(timeline, finding->place, occupation->stack);
	if (finding->lock)
		return kind == OCCUPATION_AWAITING
		               ? timeline_wait(timeline, occupation->wait)->lock == finding->lock->id
		               : here && wait_is_for_lock(traits.primitive);
	if (is_pattern(finding))
		return here || answers_pattern(removal, occupation);
	if (finding->mechanism <= MECHANISM_SPINNING)
		return kind <= OCCUPATION_READY &&
		       (here || (finding->mechanism == MECHANISM_EXCEPTIONS && traits.work == WORK_EXCEPTION));
	return here && kind != OCCUPATION_AWAITING && (kind != OCCUPATION_RUNNING || traits.work == WORK_SYSCALL);
}

static double factor_of(const Occupation *occupation, const void *removal)
{
	return !belongs_to(removal, occupation);
}

static bool can_be_removed(const Finding *finding)
{
	return finding_has_cost(finding) && finding->place && finding->kind != FINDING_SPINNING &&
	       (finding->kind == FINDING_CPU_SHORTAGE || finding->place->kind != ROLLUP_THREAD);
}

static void estimate_gain(Replay *replay, const Timeline *timeline, Finding *finding)
{
	Change change = { factor_of, &(Removal){ timeline, finding },
		          .free_lock = finding->lock ? finding->lock->id : 0 };
	if (finding->mechanism == MECHANISM_AFFINITY)
		change.cpus = CLAMP(trace_number(timeline->trace, PROPERTY_CPU_COUNT), 0, TRACE_MAX_CPUS);
	Estimate length = replay_forecast(replay, &change).length;
	double scale = length.recorded_ns / MAX(length.replayed_ns, 1);
	finding->gain = (Gain){
		.ns = scale * estimate_gain_ns(&length),
		.low_ns = scale * MAX(length.replayed_ns - length.high_ns, 0),
		.high_ns = scale * MAX(length.replayed_ns - length.low_ns, 0),
		.firm = length.high_ns - length.low_ns <= FIRM_GAIN_WIDTH * length.replayed_ns,
	};
	finding->gain.known = finding->gain.high_ns - finding->gain.low_ns <= WIDEST_GAIN * length.recorded_ns &&
	                      (!is_pattern(finding) || finding->gain.ns >= LEAST_PATTERN_GAIN * finding->ns);
}

static bool is_worth_replaying(const Summary *summary)
{
	const Timeline *timeline = summary->timeline;
	const Thread *main = timeline_main_thread(timeline);
	const Finding *findings = (const Finding *)summary->findings->data;
	bool any = false;
	for (guint i = 0; i < summary->findings->len; i++)
		any |= can_be_removed(&findings[i]);
	uint64_t spans = 0, samples = 0;
	for (ThreadId id = 1; id < timeline->thread_count; id++) {
		spans += timeline->threads[id].span_count;
		samples += timeline->threads[id].sample_count;
	}
	/* Where a hang or executions lead, the length of the run is not the question. */
	return any && findings->kind >= FINDING_PATH && main && main->finishes &&
	       (timeline->locks->len == 1 || spans <= MOST_SPANS_REPLAYED + SPANS_REPLAYED_PER_SAMPLE * samples);
}

void findings_add_gains(Summary *summary)
{
	g_autoptr(Replay) replay = is_worth_replaying(summary) ? replay_new(summary->timeline, NULL, NULL) : NULL;
	for (guint i = 0; replay && i < summary->findings->len; i++) {
		Finding *finding = &g_array_index(summary->findings, Finding, i);
		if (can_be_removed(finding))
			estimate_gain(replay, summary->timeline, finding);
	}
}
