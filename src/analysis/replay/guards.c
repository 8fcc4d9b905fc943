#include "analysis/replay/guards.h"

#include "analysis/replay/cues.h"
#include "analysis/replay/thresholds.h"
#include "timeline/search.h"
#include "timeline/slices.h"

/* For one calling context, either running or asleep. */
typedef struct {
	ContextId context;
	bool running;
	LockId lock; /* The one that leads a majority vote. */
	double lead_ns;
	double inside_ns, outside_ns, total_ns;
} Evidence;

typedef struct {
	const Timeline *timeline;
	IdTable ids;
	GArray *evidence;
} Survey;

static bool is_work(const Timeline *timeline, const Slice *slice)
{
	State state = span_state(timeline, slice->span);
	return slice->span->state != SPAN_RUNNABLE && state != STATE_THREAD && slice->stack >= STACK_FIRST_FREE;
}

static void vote_for_lock(Survey *survey, const Slice *slice, LockId lock)
{
	ContextId context = timeline_culprit(survey->timeline, slice->stack);
	bool running = slice->span->state == SPAN_RUNNING;
	uint32_t id = id_table_intern(&survey->ids, context, running, survey->evidence->len + 1);
	if (id > survey->evidence->len)
		g_array_append_val(survey->evidence, ((Evidence){ .context = context, .running = running }));
	Evidence *evidence = &g_array_index(survey->evidence, Evidence, id - 1);
	evidence->lead_ns += (double)(slice->end_ns - slice->start_ns) * (evidence->lock == lock ? 1 : -1);
	evidence->lock = evidence->lead_ns < 0 ? lock : evidence->lock;
	evidence->lead_ns = ABS(evidence->lead_ns);
}

/* A hold that is far shorter than a sample says nothing of the code in it. */
static void survey_holds(Survey *survey, LockId lock)
{
	const Timeline *timeline = survey->timeline;
	const GArray *turns = timeline_lock(timeline, lock)->turns;
	for (guint i = 0; i + 1 < turns->len; i++) {
		const LockTurn *turn = &g_array_index(turns, LockTurn, i);
		if (!turn->holder || turn[1].start_ns - turn->start_ns < timeline->sample_period_ns / 4)
			continue;
		Slices slices = slices_of(&timeline->threads[turn->holder], turn->start_ns, turn[1].start_ns);
		for (Slice slice; slices_next(&slices, &slice);)
			if (is_work(timeline, &slice))
				vote_for_lock(survey, &slice, lock);
	}
}

static void weigh_thread(Survey *survey, const Thread *thread)
{
	const Timeline *timeline = survey->timeline;
	Slices slices = slices_of(thread, thread->start_ns, thread->end_ns);
	for (Slice slice; slices_next(&slices, &slice);) {
		uint32_t id = is_work(timeline, &slice)
		                      ? id_table_find(&survey->ids, timeline_culprit(timeline, slice.stack),
		                                      slice.span->state == SPAN_RUNNING)
		                      : 0;
		if (!id)
			continue;
		Evidence *evidence = &g_array_index(survey->evidence, Evidence, id - 1);
		const GArray *turns = timeline_lock(timeline, evidence->lock)->turns;
		uint32_t begun = count_before(turns->data, sizeof(LockTurn), turns->len,
		                              (slice.start_ns + slice.end_ns) / 2 + 1);
		ThreadId holder = begun ? g_array_index(turns, LockTurn, begun - 1).holder : 0;
		double ns = (double)(slice.end_ns - slice.start_ns);
		evidence->total_ns += ns;
		evidence->inside_ns += holder == thread->id ? ns : 0;
		evidence->outside_ns += holder && holder != thread->id ? ns : 0;
	}
}

IdTable guards_find(const Timeline *timeline)
{
	g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(Evidence));
	Survey survey = { timeline, .evidence = all };
	for (LockId id = 1; id < timeline->locks->len; id++)
		if (lock_is_resource(timeline, id))
			survey_holds(&survey, id);
	for (ThreadId id = 1; all->len && id < timeline->thread_count; id++)
		weigh_thread(&survey, &timeline->threads[id]);
	id_table_clear(&survey.ids);

	IdTable guards = { 0 };
	for (guint i = 0; i < all->len; i++) {
		const Evidence *evidence = &g_array_index(all, Evidence, i);
		if (evidence->inside_ns >= (double)(GUARD_FEWEST_SAMPLES * timeline->sample_period_ns) &&
		    evidence->inside_ns >= GUARD_LEAST_INSIDE * evidence->total_ns &&
		    evidence->outside_ns <= GUARD_MOST_OUTSIDE * evidence->inside_ns)
			id_table_set(&guards, evidence->context, evidence->running, evidence->lock);
	}
	return guards;
}

LockId guards_lock(const IdTable *guards, const Timeline *timeline, StackId stack, bool running)
{
	return guards->count ? id_table_find(guards, timeline_culprit(timeline, stack), running) : 0;
}
