/* The findings on the run as a whole: one for each group of its wall time, or for each large place in a group. */
#include "findings/groups.h"
#include "findings/sources.h"

static const GArray *roll_up(Summary *summary, const GArray *items, double least_ns)
{
	GArray *rollups = rollup_gather(summary->timeline, items, least_ns);
	g_ptr_array_add(summary->rollups, rollups);
	return rollups;
}

/* The largest place that has this share of `ns`, or NULL. */
static const Rollup *main_place(Summary *summary, const GArray *items, double ns, double share)
{
	const GArray *rollups = roll_up(summary, items, share * ns);
	return rollups->len ? &g_array_index(rollups, Rollup, 0) : NULL;
}

static GArray *keep_items(Summary *summary, const MechanismGroup *group)
{
	g_ptr_array_add(summary->rollups, g_array_ref(group->items));
	return group->items;
}

static void set_culprit(Finding *finding, const Rollup *culprit)
{
	bool named = culprit->kind != ROLLUP_THREAD;
	State state = culprit->typical->state;
	finding->context = named ? culprit->context : CONTEXT_ROOT;
	finding->location = named ? culprit->location : NULL;
	finding->thread = culprit->thread;
	finding->state = span_state_name(state == STATE_RUNNING     ? SPAN_RUNNING
	                                 : state <= STATE_THROTTLED ? SPAN_RUNNABLE
	                                                            : SPAN_BLOCKED);
}

static Finding finding_at(const Summary *summary, FindingKind kind, Mechanism mechanism, const Rollup *place)
{
	Finding finding = { kind, mechanism, place->ns,
		            .object = timeline_wait(summary->timeline, place->typical->wait)->object, .place = place };
	set_culprit(&finding, place);
	return finding;
}

static void count_sleeps(const Summary *summary, Finding *finding)
{
	g_auto(IdTable) stacks = { 0 };
	double ns = 0;
	for (guint i = 0; i < finding->place->items->len; i++) {
		const RollupItem *item = &g_array_index(finding->place->items, RollupItem, i);
		if (!item->wait || id_table_intern(&stacks, item->stack, 0, i + 1) != i + 1)
			continue;
		Sleeps sleeps = patterns_sleeps_in(blames_patterns(summary->profile->blames), item->stack);
		finding->count += sleeps.count;
		ns += sleeps.ns;
	}
	finding->each_ns = ns / (double)MAX(finding->count, 1);
}

static const Pace *find_pace(const Timeline *timeline, const Rollup *place)
{
	for (guint i = 0; i < timeline->paces->len; i++)
		if (g_array_index(timeline->paces, Pace, i).stack == place->typical->stack)
			return &g_array_index(timeline->paces, Pace, i);
	return NULL;
}

/* A runtime that waits or looks for work says nothing of the program. */
static bool is_idle_runtime(const Timeline *timeline, const Rollup *place)
{
	const RuntimeSign *sign = stack_traits(timeline, place->typical->stack)->sign;
	return sign && sign->sense == SENSE_IDLE;
}

static void add_waits(Summary *summary, const MechanismGroup *group, FindingKind kind, double least_ns)
{
	const GArray *places = roll_up(summary, group->items, least_ns);
	for (guint i = 0; i < places->len; i++) {
		Finding finding =
			finding_at(summary, kind, group->diagnosis.mechanism, &g_array_index(places, Rollup, i));
		if (kind == FINDING_IDLE && is_idle_runtime(summary->timeline, finding.place))
			continue;
		count_sleeps(summary, &finding);
		finding.pace = find_pace(summary->timeline, finding.place);
		if (kind != FINDING_IDLE)
			finding_explain_waiters(summary, &finding);
		summary_add(summary, finding);
	}
}

static void add_hot(Summary *summary, const MechanismGroup *group, double least_ns)
{
	const Timeline *timeline = summary->timeline;
	/* Wall time is CPU time shared among the threads that run at once. */
	double sample_ns = (double)timeline->sample_period_ns / MAX(summary->bottlenecks->parallelism.mean_running, 1);
	double enough_ns = MAX(FEWEST_SAMPLES * sample_ns, LEAST_CPU_SHARE * group->ns);
	const GArray *places = roll_up(summary, group->items, enough_ns);
	for (guint i = 0, plain = 0; i < places->len; i++) {
		Finding finding = finding_at(summary, FINDING_HOT, MECHANISM_CPU, &g_array_index(places, Rollup, i));
		if (is_idle_runtime(timeline, finding.place) &&
		    finding.ns < MAJOR_COST * (double)timeline_duration_ns(timeline))
			continue;
		finding_explain_cpu(summary, &finding);
		finding_explain_waiters(summary, &finding);
		/* A remainder says little. */
		double weight_ns = finding.place->kind == ROLLUP_REST ? finding.ns / 2 : finding.ns;
		bool matters = finding_is_calm(&finding)
		                       ? weight_ns >= LEAST_CPU_SHARE * group->ns && (!i || weight_ns >= least_ns) &&
		                                 plain++ < MOST_HOT_FINDINGS
		                       : finding.ns >= least_ns;
		if (matters)
			summary_add(summary, finding);
		else
			g_array_unref(finding.waiters);
	}
}

/* For a group that is one finding, however many places its time lies in. */
static void add_whole(Summary *summary, const MechanismGroup *group, FindingKind kind)
{
	const Diagnosis *diagnosis = &group->diagnosis;
	Finding finding = finding_at(summary, kind, diagnosis->mechanism, main_place(summary, group->items, 0, 0));
	finding.ns = group->ns;
	finding.items = keep_items(summary, group);
	finding.fork_ns = group->fork_ns;
	finding.site = diagnosis->site;
	finding.spawns = diagnosis->spawns;
	finding.lock = group->lock;
	finding.count = group->lock         ? group->lock->total.waits
	                : diagnosis->spawns ? diagnosis->spawns->count
	                : diagnosis->site   ? diagnosis->site->waits
	                                    : 0;
	if (diagnosis->site)
		finding.each_ns = diagnosis->site->ns / (double)diagnosis->site->waits;
	if (group->lock)
		finding.object = timeline_lock(summary->timeline, group->lock->id)->object;
	else if (diagnosis->site)
		finding.object = timeline_wait(summary->timeline, diagnosis->site->wait)->object;
	if (group->lock || diagnosis->mechanism == MECHANISM_POOL)
		finding.behind = main_place(summary, group->leaves, group->ns, DOMINANT_SHARE);
	if (finding.behind && diagnosis->mechanism != MECHANISM_STARVATION)
		set_culprit(&finding, finding.behind);
	else if (group->lock)
		finding.kind = FINDING_LOCK;
	summary_add(summary, finding);
}

static void add_shortage(Summary *summary, const MechanismGroup *group)
{
	const Rollup *place = main_place(summary, group->items, 0, 0);
	summary_add(summary, (Finding){ FINDING_CPU_SHORTAGE, group->diagnosis.mechanism, group->ns,
	                                .state = span_state_name(SPAN_RUNNABLE), .place = place,
	                                .items = keep_items(summary, group) });
}

/* Spinning wastes a CPU even where nothing waits for it, so this does not ask the profile. */
static void add_spinning(Summary *summary, double at_work_ns, double least_ns)
{
	const GArray *spins = summary->bottlenecks->spins;
	double spun_ns = 0;
	for (guint i = 0; i < spins->len; i++)
		spun_ns += g_array_index(spins, Site, i).cpu_ns;
	double share = spun_ns / MAX(summary->trust.state_ns[SPAN_RUNNING], 1);
	if (share < LEAST_SPIN_SHARE || spun_ns < least_ns)
		return;
	const Site *first = &g_array_index(spins, Site, 0);
	summary_add(summary,
	            (Finding){ FINDING_SPINNING, MECHANISM_SPINNING, share * at_work_ns, .context = first->context,
	                       .location = first->location, .cpu.spun_ns = spun_ns });
}

/* What holds a job up in one of its child processes is a finding about its path. */
static void mark_other_processes(Summary *summary)
{
	const Timeline *timeline = summary->timeline;
	const Thread *main = timeline_main_thread(timeline);
	for (guint i = 0; summary->profile->follows_path && i < summary->findings->len; i++) {
		Finding *finding = &g_array_index(summary->findings, Finding, i);
		const Thread *thread = finding->kind == FINDING_BOTTLENECK && finding->thread
		                               ? thread_named(timeline, finding->thread)
		                               : NULL;
		finding->kind = thread && thread->pid != main->pid ? FINDING_PATH : finding->kind;
	}
}

void findings_from_run(Summary *summary)
{
	const Timeline *timeline = summary->timeline;
	summary->profile = run_profile_new(timeline);
	if (summary->service_leads)
		blames_set_requests(summary->profile->blames, summary->executions->service->answered);
	g_autoptr(GArray) groups = mechanism_groups_new(summary);
	double window_ns = (double)timeline_duration_ns(timeline), at_work_ns = 0;
	for (guint i = 0; i < groups->len; i++)
		at_work_ns += g_array_index(groups, MechanismGroup, i).diagnosis.mechanism < MECHANISM_PACING
		                      ? g_array_index(groups, MechanismGroup, i).ns
		                      : 0;
	at_work_ns = MIN(at_work_ns, window_ns);
	double least_ns = MAX(LEAST_COST * MAX(at_work_ns, LEAST_AT_WORK * window_ns),
	                      (double)timeline->sample_period_ns * FEWEST_SAMPLES);

	for (guint i = 0; i < groups->len; i++) {
		const MechanismGroup *group = &g_array_index(groups, MechanismGroup, i);
		Mechanism mechanism = group->diagnosis.mechanism;
		if (mechanism == MECHANISM_CPU)
			add_hot(summary, group, least_ns);
		else if (mechanism == MECHANISM_SPINNING || group->ns < MAX(least_ns, 1))
			continue;
		else if (mechanism == MECHANISM_EXCEPTIONS)
			add_whole(summary, group, FINDING_HOT);
		else if (mechanism <= MECHANISM_BLOCKED)
			add_waits(summary, group, FINDING_BOTTLENECK, least_ns);
		else if (mechanism <= MECHANISM_RETRANSMISSION)
			add_whole(summary, group, group->diagnosis.spawns ? FINDING_PATH : FINDING_BOTTLENECK);
		else if (mechanism >= MECHANISM_PACING)
			add_waits(summary, group, FINDING_IDLE, LEAST_IDLE * window_ns);
		else if (mechanism == MECHANISM_QUOTA || group->ns >= LEAST_CPU_SHORTAGE * window_ns)
			add_shortage(summary, group);
	}
	add_spinning(summary, at_work_ns, least_ns);
	mark_other_processes(summary);
}
