/* Plays a script under each reading that the trace allows, checks it against the recording, and sets the bounds. */
#include "analysis/replay/replay.h"

#include "analysis/replay/overtaking.h"
#include "analysis/replay/sharing.h"
#include "analysis/replay/thresholds.h"
#include "timeline/stack_traits.h"

#include <math.h>

typedef enum {
	READING_LIKELY,
	READING_STRICT, /* Locks and exits keep their order, and no work moves. */
	READING_LOOSE,  /* Work moves between all like threads, clients wait for their answers, and all overtake. */
	READING_COUNT,
} Reading;

typedef enum {
	MEASURE_LENGTH,
	MEASURE_MEDIAN,
	MEASURE_P99,
	MEASURE_COUNT,
} Measure;

typedef struct {
	double ns[MEASURE_COUNT];
	double saturated_ns;
} Result;

struct Replay {
	Script *script;
	Teams *teams;
	Overtaking *overtaking; /* Made on use. */
	Reading best;
	Doubts doubts;
	/* With no change, for the length and for latencies. Filled on use. */
	struct {
		Result result;
		bool known;
	} baselines[2][READING_COUNT];
};

static float *list_factors(const Script *script, const Change *change)
{
	float *factors = g_new(float, script->occupations->len);
	for (guint i = 0; i < script->occupations->len; i++)
		factors[i] =
			i && change->factor ? (float)change->factor(script_occupation(script, i), change->data) : 1;
	return factors;
}

static int compare_times(const void *left, const void *right)
{
	return COMPARE(*(const double *)left, *(const double *)right);
}

static Result take_percentiles(double *latencies, uint32_t count)
{
	qsort(latencies, count, sizeof *latencies, compare_times);
	return (Result){ .ns[MEASURE_MEDIAN] = MAX(latencies[percentile_rank(count, 50)], 0),
		         .ns[MEASURE_P99] = MAX(latencies[percentile_rank(count, 99)], 0) };
}

/* A path knows neither a shortage of CPUs, nor which of the threads that share a stack were chosen. */
static bool paths_can_tell(const Replay *replay, const Change *change)
{
	const Timeline *timeline = replay->script->timeline;
	for (const Thread *thread = timeline->threads; thread < timeline->threads + timeline->thread_count; thread++)
		if (thread->span_count && (!thread->selected || thread->partly_selected))
			return false;
	return change->factor && (!change->cpus || change->cpus >= replay->script->cpus);
}

static Rules rules_for(const Replay *replay, Reading reading, const float *factors, const Change *change,
                       bool latencies)
{
	const Script *script = replay->script;
	return (Rules){ .factors = factors,
		        .cpus = change->cpus ?: script->cpus,
		        .free_lock = change->free_lock,
		        .keeps_order = reading == READING_STRICT && script->has_order,
		        .clients_follow = reading == READING_LOOSE && script->has_idle && !latencies,
		        .overtakers = !latencies || !paths_can_tell(replay, change) ? OVERTAKERS_NONE
		                      : reading == READING_LOOSE                    ? OVERTAKERS_ALL
		                                                                    : OVERTAKERS_INTERLEAVED };
}

static Result play_for_length(const Replay *replay, const Rules *rules)
{
	Outcome outcome = simulate(replay->script, rules);
	return (Result){ { outcome.length_ns }, outcome.saturated_ns };
}

static double *play_for_durations(const Replay *replay, Rules rules)
{
	rules.latencies = g_new0(double, replay->script->executions->finished->len);
	simulate(replay->script, &rules);
	return rules.latencies;
}

static Result play_by(const Replay *replay, Rules rules, bool latencies)
{
	if (!latencies)
		return play_for_length(replay, &rules);
	g_autofree double *durations = play_for_durations(replay, rules);
	if (rules.overtakers)
		overtaking_apply(replay->overtaking, rules.factors, rules.overtakers == OVERTAKERS_ALL, durations);
	return take_percentiles(durations, replay->script->executions->finished->len);
}

static const Result *baseline(Replay *replay, Reading reading, bool latencies)
{
	Rules rules = rules_for(replay, reading, NULL, &(Change){ 0 }, latencies);
	reading = rules.keeps_order || rules.clients_follow ? reading : READING_LIKELY;
	typeof(**replay->baselines) *entry = &replay->baselines[latencies][reading];
	if (!entry->known) {
		g_autofree float *factors = list_factors(replay->script, &(Change){ 0 });
		rules.factors = factors;
		entry->result = play_by(replay, rules, latencies);
		entry->known = true;
	}
	return &entry->result;
}

/* Jobs move between threads, but the time of one execution stays with it. */
static Shift *shifts_for(const Replay *replay, Reading reading, const float *factors, bool latencies)
{
	return reading == READING_STRICT || latencies ? NULL
	                                              : teams_share(replay->teams, factors, reading == READING_LOOSE);
}

/* Readings that come to the same rules are played once. */
static void play_readings(Replay *replay, const Change *change, bool latencies, Result results[READING_COUNT])
{
	g_autofree float *factors = list_factors(replay->script, change);
	bool likely_is_plain = false;
	for (Reading reading = 0; reading < READING_COUNT; reading++) {
		g_autofree Shift *shifts = shifts_for(replay, reading, factors, latencies);
		Rules rules = rules_for(replay, reading, factors, change, latencies);
		rules.shifts = shifts;
		bool plain =
			!shifts && !rules.keeps_order && !rules.clients_follow && rules.overtakers != OVERTAKERS_ALL;
		if (!change->factor && !change->cpus && !change->free_lock)
			results[reading] = *baseline(replay, reading, latencies);
		else
			results[reading] =
				plain && likely_is_plain ? results[READING_LIKELY] : play_by(replay, rules, latencies);
		likely_is_plain |= plain && reading == READING_LIKELY;
	}
}

static double ratio_of(Replay *replay, const Result *results, Reading reading, Measure measure)
{
	double before_ns = baseline(replay, reading, measure != MEASURE_LENGTH)->ns[measure];
	return before_ns > 0 ? results[reading].ns[measure] / before_ns : 1;
}

static double mismatch_of(double replayed_ns, double recorded_ns)
{
	return fabs(replayed_ns - recorded_ns) / MAX(recorded_ns, 1);
}

static Estimate estimate(Replay *replay, const Change *change, const Result *results, Measure measure,
                         double recorded_ns)
{
	double replayed_ns = baseline(replay, replay->best, measure != MEASURE_LENGTH)->ns[measure];
	double best = ratio_of(replay, results, replay->best, measure), low = best, high = best;
	for (Reading reading = 0; reading < READING_COUNT; reading++) {
		low = MIN(low, ratio_of(replay, results, reading, measure));
		high = MAX(high, ratio_of(replay, results, reading, measure));
	}
	const Doubts *doubts = &replay->doubts;
	double effect = fabs(1 - best), margin = MARGIN_OF_RUN + mismatch_of(replayed_ns, recorded_ns) + doubts->lost +
	                                         doubts->spinning + doubts->throttled;
	low -= margin + MARGIN_OF_EFFECT * effect;
	high += margin + (change->cpus > replay->script->cpus ? MARGIN_OF_MORE_CPUS : MARGIN_OF_EFFECT) * effect;
	return (Estimate){ recorded_ns, replayed_ns, best * replayed_ns, MAX(low, 0) * replayed_ns,
		           high * replayed_ns };
}

Forecast replay_forecast(Replay *replay, const Change *change)
{
	Result results[READING_COUNT];
	play_readings(replay, change, false, results);
	double recorded_ns = (double)timeline_duration_ns(replay->script->timeline);
	const Result *best = &results[replay->best];
	Forecast forecast = { estimate(replay, change, results, MEASURE_LENGTH, recorded_ns), replay->doubts,
		              best->saturated_ns / MAX(best->ns[MEASURE_LENGTH], 1) };
	double likely = ratio_of(replay, results, READING_LIKELY, MEASURE_LENGTH);
	double strict = fabs(ratio_of(replay, results, READING_STRICT, MEASURE_LENGTH) - likely);
	double loose = fabs(ratio_of(replay, results, READING_LOOSE, MEASURE_LENGTH) - likely);
	forecast.doubts.order = replay->script->has_order ? strict : 0;
	forecast.doubts.looseness = replay->script->has_order ? loose : MAX(strict, loose);
	return forecast;
}

double replay_length_ns(Replay *replay, const Change *change)
{
	g_autofree float *factors = list_factors(replay->script, change);
	g_autofree Shift *shifts = shifts_for(replay, replay->best, factors, false);
	Rules rules = rules_for(replay, replay->best, factors, change, false);
	rules.shifts = shifts;
	return play_for_length(replay, &rules).ns[MEASURE_LENGTH];
}

static double at_no_cost(const Occupation *occupation, G_GNUC_UNUSED const void *unused)
{
	return occupation->kind == OCCUPATION_AWAITING;
}

bool replay_is_paced(Replay *replay)
{
	return replay_length_ns(replay, &(Change){ .factor = at_no_cost }) >=
	       PACED_LEAST_LEFT * baseline(replay, replay->best, false)->ns[MEASURE_LENGTH];
}

void replay_latencies(Replay *replay, const Change *change, Estimate *median, Estimate *p99)
{
	if (!replay->overtaking && paths_can_tell(replay, change)) {
		g_autofree float *factors = list_factors(replay->script, &(Change){ 0 });
		Rules rules = rules_for(replay, replay->best, factors, &(Change){ 0 }, true);
		replay->overtaking = overtaking_new(replay->script, play_for_durations(replay, rules));
	}
	Result results[READING_COUNT];
	play_readings(replay, change, true, results);
	g_autoptr(Spread) spread = spread_new(replay->script->executions);
	*median = estimate(replay, change, results, MEASURE_MEDIAN, (double)spread->p50_ns);
	*p99 = estimate(replay, change, results, MEASURE_P99, (double)spread->p99_ns);
}

static double lost_share(const Timeline *timeline)
{
	double lost_ns = 0;
	for (guint i = 0; i < timeline->gaps->len; i++) {
		const Gap *gap = &g_array_index(timeline->gaps, Gap, i);
		lost_ns += (double)MAX(MIN(gap->end_ns, timeline->end_ns) - MAX(gap->start_ns, timeline->start_ns), 0);
	}
	return lost_ns / (double)MAX(timeline_duration_ns(timeline), 1);
}

static bool check_trace(const Timeline *timeline, GError **error)
{
	uint64_t threads = 0, spans = 0;
	for (ThreadId id = 1; id < timeline->thread_count; id++) {
		threads += timeline->threads[id].span_count > 0;
		spans += timeline->threads[id].span_count;
	}
	if (!timeline->has_schedule || !threads)
		return fail(error, "the trace has no context switches of the program, so there is nothing to replay. "
		                   "Record with 'whyslow record'.");
	if (!timeline->has_wakers && threads > 1)
		return fail(error, "the trace does not say who woke whom, so its threads cannot be replayed. "
		                   "'whyslow doctor' says how to record wake-ups.");
	if (spans + timeline->markers->len + timeline->transfers->len >= STEP_TARGET_LIMIT / 2)
		return fail(error, "the trace is too long to replay. Choose a part with --from and --to.");
	if (lost_share(timeline) > MOST_LOST)
		return fail(error,
		            "events were lost in %s of the recording, which is too much for a replay. Choose a whole "
		            "part with --from and --to, or record again.",
		            format_share(lost_share(timeline), 1).text);
	return true;
}

static Doubts find_doubts(const Script *script)
{
	double running_ns = 0, spinning_ns = 0;
	for (guint i = 1; i < script->occupations->len; i++) {
		const Occupation *occupation = script_occupation(script, i);
		double ns = occupation->kind == OCCUPATION_RUNNING ? occupation->ns : 0;
		running_ns += ns;
		spinning_ns += ns && stack_spins(script->timeline, occupation->stack) ? ns : 0;
	}
	double whole_ns = MAX(running_ns, (double)MAX(timeline_duration_ns(script->timeline), 1));
	return (Doubts){ .lost = lost_share(script->timeline),
		         .spinning = spinning_ns / whole_ns,
		         .throttled = script->throttled_ns / (whole_ns + script->throttled_ns) };
}

Replay *replay_new(const Timeline *timeline, const Executions *executions, GError **error)
{
	if (!check_trace(timeline, error))
		return NULL;
	g_autoptr(Replay) replay = g_new0(Replay, 1);
	replay->script = script_new(timeline, executions);
	replay->teams = teams_find(replay->script);
	replay->doubts = find_doubts(replay->script);

	double recorded_ns = (double)timeline_duration_ns(timeline);
	double likely = mismatch_of(baseline(replay, READING_LIKELY, false)->ns[MEASURE_LENGTH], recorded_ns);
	double strict = mismatch_of(baseline(replay, READING_STRICT, false)->ns[MEASURE_LENGTH], recorded_ns);
	replay->best = strict + ORDER_FITS_BETTER < likely ? READING_STRICT : READING_LIKELY;
	replay->doubts.mismatch = replay->best == READING_STRICT ? strict : likely;
	if (replay->doubts.mismatch <= MOST_MISMATCH)
		return g_steal_pointer(&replay);
	fail(error,
	     "with no change, the replay takes %s where the recording took %s, so it cannot predict this program. "
	     "Priorities, affinity masks and a busy machine cause that: the replay shares %u CPU%s equally.",
	     format_time(llround(baseline(replay, replay->best, false)->ns[MEASURE_LENGTH])).text,
	     format_time(timeline_duration_ns(timeline)).text, replay->script->cpus,
	     replay->script->cpus == 1 ? "" : "s");
	return NULL;
}

void replay_free(Replay *replay)
{
	g_clear_pointer(&replay->overtaking, overtaking_free);
	teams_free(replay->teams);
	script_free(replay->script);
	g_free(replay);
}

uint32_t replay_cpus(const Replay *replay)
{
	return replay->script->cpus;
}

const GArray *replay_occupations(const Replay *replay)
{
	return replay->script->occupations;
}
