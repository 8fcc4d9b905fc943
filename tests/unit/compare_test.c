#include "base/units.h"
#include "support/requests.h"
#include "view/words/executions.h"

#include <math.h>

#define MS NS_PER_MS
#define US NS_PER_US

/* A server on thread 1, with a helper on each of threads 2 to 9. */
typedef struct {
	Scenario *scenario;
	GRand *random;
	int64_t now_ns;
	unsigned index; /* Of the request. */
} Server;

typedef void (*Handler)(Server *server);

typedef struct {
	Timeline *timeline;
	Executions *executions;
	ExecutionTrees *trees;
} Run;

static void run_clear(Run *run)
{
	execution_trees_free(run->trees);
	executions_free(run->executions);
	timeline_free(run->timeline);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Run, run_clear)

static Run serve(const char *name, uint32_t seed, unsigned count, Handler request)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(seed);
	Server server = { scenario_new(MS), random, 0, 0 };
	scenario_start(server.scenario, 0, scenario_thread(server.scenario, name));
	for (int i = 0; i < 8; i++) {
		g_autofree char *helper = g_strdup_printf("helper-%u", seed * 8 + i);
		scenario_start(server.scenario, 0, scenario_thread(server.scenario, helper));
	}
	for (; server.index < count; server.index++) {
		scenario_mark(server.scenario, server.now_ns, 1, MARKER_BEGIN, 0);
		request(&server);
		scenario_mark(server.scenario, server.now_ns, 1, MARKER_END, 0);
	}
	Run run = { .timeline = scenario_finish(server.scenario, server.now_ns) };
	run.executions = executions_from_markers(run.timeline);
	run.trees = execution_trees_new(run.timeline, run.executions);
	return run;
}

static void compute(Server *server, int64_t length_ns, const char *stack)
{
	int64_t jittered_ns = llround((double)length_ns * g_rand_double_range(server->random, 0.95, 1.05));
	scenario_compute(server->scenario, &server->now_ns, 1, jittered_ns, stack);
}

static void nap(Server *server, int64_t length_ns, const char *stack)
{
	scenario_sleep(server->scenario, &server->now_ns, 1, length_ns, stack);
}

static void wait_for(Server *server, ThreadId helper, int64_t length_ns, const char *own_stack, const char *stack)
{
	scenario_block(server->scenario, server->now_ns, 1, own_stack);
	scenario_compute(server->scenario, &server->now_ns, helper, length_ns, stack);
	scenario_resume(server->scenario, server->now_ns, 1, WAKE_THREAD, helper);
}

static Comparison *compare(const ExecutionTrees *before, const ExecutionTrees *after)
{
	g_autoptr(GError) error = NULL;
	Comparison *comparison = compare_new(before, after, &(CompareOptions){ 0 }, &error);
	g_assert_no_error(error);
	return comparison;
}

/* A negative rank counts from the end. */
static void assert_theme(const Comparison *comparison, int rank, const char *pattern)
{
	const GArray *scores = comparison->theme_scores;
	const Score *score = &g_array_index(scores, Score, rank < 0 ? (int)scores->len + rank : rank);
	g_autofree char *sentence = comparison_theme_sentence(comparison, score);
	g_assert_true(score_is_cause(score));
	if (!g_pattern_match_simple(pattern, sentence))
		g_assert_cmpstr(sentence, ==, pattern);
}

static unsigned count_causes(const GArray *scores)
{
	unsigned count = 0;
	for (guint i = 0; i < scores->len; i++)
		count += score_is_cause(&g_array_index(scores, Score, i));
	return count;
}

static Difference difference_between(const double *fast, uint32_t fast_count, const double *slow, uint32_t slow_count)
{
	Moments moments[2] = { 0 };
	for (uint32_t i = 0; i < fast_count + slow_count; i++)
		moments_add(&moments[i >= fast_count], i < fast_count ? fast[i] : slow[i - fast_count], 1);
	return difference_of(moments[0], (GroupSize){ fast_count, 20 }, moments[1], (GroupSize){ slow_count, 30 }, 0);
}

static void test_worked_example(void)
{
	Difference grown = difference_between((double[]){ 10, 12, 0, 10 }, 4, (double[]){ 20, 16 }, 2);
	g_assert_cmpfloat(grown.delta_ns, ==, 10);
	g_assert_cmpfloat_with_epsilon(grown.z, 2.132, 0.0005);
	/* t squared is 100 / (24 * 3/4), with 4 degrees of freedom. Student's own p is 0.078. */
	g_assert_cmpfloat_with_epsilon(grown.p, 0.1752, 0.0001);
	Difference shrunk = difference_between((double[]){ 5, 7, 5, 7 }, 4, (double[]){ 2, 2 }, 2);
	g_assert_cmpfloat(shrunk.delta_ns, ==, -4);
	g_assert_cmpfloat(shrunk.z, ==, -4);
	g_assert_cmpfloat(difference_between((double[]){ 0, 0 }, 2, (double[]){ 2, 2 }, 2).z, ==, 10);
}

static void meets_a_lock_holder(Server *server)
{
	nap(server, 3 * MS, "main serve");
	if (server->index % 20 == 19)
		wait_for(server, 2, 15 * MS, "main serve lookup@12 libc:pthread_mutex_lock", "compact_log@88");
}

static void test_lock_holder(void)
{
	g_auto(Run) run = serve("app", 0, 400, meets_a_lock_holder);
	g_autoptr(Comparison) comparison = compare(run.trees, run.trees);
	g_autofree char *headline = comparison_headline(comparison);
	g_assert_cmpstr(headline, ==,
	                "The 20 slow executions take 15.0 ms longer: 18.0 ms on average, against 3.00 ms for the 380 "
	                "fast ones.");
	assert_theme(comparison, 0,
	             "15.0 ms of that is in lookup (app.c:12), waiting for a mutex while thread helper-0 runs "
	             "compact_log (app.c:88). The holder is inferred from who woke it.");
	g_assert_cmpuint(count_causes(comparison->cause_scores), ==, 1);
	g_assert_cmpuint(comparison->example->id % 20, ==, 0);
}

static void mostly_has_a_trace_of_the_cause(Server *server)
{
	nap(server, 3 * MS, "main serve");
	if (server->index % 10 != 9)
		return;
	bool rebuilds = server->index % 100 == 99;
	nap(server, rebuilds ? 20 * MS : 100 * US, "main rebuild");
	if (!rebuilds)
		nap(server, 20 * MS, "main queue");
}

static void test_example_has_much_of_its_cause(void)
{
	g_auto(Run) run = serve("app", 0, 1000, mostly_has_a_trace_of_the_cause);
	g_autoptr(Comparison) comparison = compare(run.trees, run.trees);
	assert_theme(comparison, 1, "* in rebuild *");
	g_assert_cmpuint(comparison_example(comparison, &g_array_index(comparison->theme_scores, Score, 1))->id % 100,
	                 ==, 0);
}

static void meets_any_helper_anywhere(Server *server)
{
	compute(server, 3 * MS, "main serve");
	g_autofree char *place = g_strdup_printf("main serve site%u libc:pthread_mutex_lock", server->index);
	if (server->index % 20 == 19)
		wait_for(server, 2 + server->index / 20 % 8, 15 * MS, place, "rehash");
}

static void test_cause_spread_over_threads_and_callers(void)
{
	g_auto(Run) run = serve("app", 0, 400, meets_any_helper_anywhere);
	g_autoptr(Comparison) comparison = compare(run.trees, run.trees);
	assert_theme(comparison, 0, "15.0 ms of that is in site* among other places, * or one like it runs rehash *");
	g_assert_cmpuint(count_causes(comparison->cause_scores), ==, 20);
}

static void collects_in_many_functions(Server *server)
{
	compute(server, 3 * MS, "main serve");
	for (int i = 0; i < 10 && server->index % 20 == 19; i++) {
		g_autofree char *stack =
			g_strdup_printf("main serve collect step%d", g_rand_int_range(server->random, 0, 200));
		compute(server, MS, stack);
	}
}

static void test_cause_spread_over_callees(void)
{
	g_auto(Run) run = serve("app", 0, 400, collects_in_many_functions);
	g_autoptr(Comparison) comparison = compare(run.trees, run.trees);
	assert_theme(comparison, 0, "* ms of that is in collect and what it calls, running.");
	g_assert_cmpfloat_with_epsilon(comparison->explained_ns, 10 * MS, MS);
}

/* Two heaps, with a thin bridge of durations between them. */
static void is_quick_slow_or_between(Server *server)
{
	int64_t length_ns = server->index % 2 ? 2 * MS : 20 * MS;
	if (server->index < 60)
		length_ns = llround(2 * MS * pow(10, server->index / 60.0));
	nap(server, length_ns, "main serve libc:usleep");
}

static void test_clusters_without_a_gap(void)
{
	g_auto(Run) run = serve("app", 0, 400, is_quick_slow_or_between);
	g_autoptr(Comparison) comparison = compare(run.trees, run.trees);
	g_autofree char *sentence = comparison_split_sentence(comparison);
	g_assert_true(g_str_has_prefix(sentence, "The durations form two clusters that touch"));
}

static void is_shorter_than_a_sample(Server *server)
{
	compute(server, 40 * US, "main serve parse");
	if (server->index % 50 == 49)
		compute(server, 360 * US, "main serve rehash");
}

static void test_executions_between_samples(void)
{
	g_auto(Run) run = serve("app", 0, 20000, is_shorter_than_a_sample);
	g_autoptr(Comparison) comparison = compare(run.trees, run.trees);
	assert_theme(comparison, 0, "* of that is in rehash (app.c:1), running.");
	g_assert_cmpfloat_with_epsilon(g_array_index(comparison->theme_scores, Score, 0).difference.delta_ns, 360 * US,
	                               40 * US);
}

static void stalls_thrice(Server *server)
{
	compute(server, 2 * MS, "main serve");
	if (server->index % 100 == 99)
		nap(server, 10 * MS << server->index / 100 * 2, "main serve retry libc:usleep");
}

static void test_few_unequal_stalls(void)
{
	g_auto(Run) run = serve("app", 0, 300, stalls_thrice);
	g_autoptr(Comparison) comparison = compare(run.trees, run.trees);
	g_assert_cmpuint(comparison->groups.slow.count, ==, 3);
	assert_theme(comparison, 0, "70.0 ms of that is in retry (app.c:1), sleeping in usleep.");
}

static void has_one_mode(Server *server)
{
	double sum = 0;
	for (int i = 0; i < 4; i++)
		sum += g_rand_double(server->random);
	nap(server, llround(MS * exp(sum)), "main serve");
}

static void has_hits_misses_and_a_tail(Server *server)
{
	compute(server, server->index % 20 == 0 ? 20 * MS : server->index % 20 < 7 ? 10 * US : 3 * MS, "main serve");
}

static void test_groups(void)
{
	for (uint32_t seed = 0; seed < 10; seed++) {
		g_auto(Run) run = serve("app", seed, 400, has_one_mode);
		g_autoptr(Comparison) comparison = compare(run.trees, run.trees);
		g_assert_cmpint(comparison->groups.split, ==, SPLIT_TAIL);
		g_assert_cmpuint(comparison->groups.fast.count, ==, 200);
		g_assert_cmpuint(comparison->groups.slow.count, ==, 20);
	}
	g_auto(Run) run = serve("app", 0, 400, has_hits_misses_and_a_tail);
	g_autoptr(Comparison) comparison = compare(run.trees, run.trees);
	g_assert_cmpint(comparison->groups.split, ==, SPLIT_AT_GAP);
	g_assert_cmpuint(comparison->groups.slow.count, ==, 20);
}

static void assert_refused(const Run *run, const char *fast_text, const char *slow_text, const char *message)
{
	g_autoptr(GError) error = NULL;
	g_autoptr(Filter) fast = fast_text ? filter_parse(fast_text, NULL) : NULL;
	g_autoptr(Filter) slow = slow_text ? filter_parse(slow_text, NULL) : NULL;
	g_assert_null(compare_new(run->trees, run->trees, &(CompareOptions){ fast, slow, 0 }, &error));
	g_assert_nonnull(strstr(error->message, message));
}

static void test_bad_groups(void)
{
	g_auto(Run) run = serve("app", 0, 4, has_one_mode);
	assert_refused(&run, NULL, NULL, "too few executions");
	assert_refused(&run, NULL, "duration>1h", "--slow: no execution matches");
	assert_refused(&run, "duration>0", NULL, "the slow group is empty");
	assert_refused(&run, "id<3", "id>1", "both match 1 execution");
	assert_refused(&run, "not(id>1,id<4)", "not(not(id>2)), id>1", "both match 1 execution");
	assert_refused(&run, NULL, "not(id>0)", "no execution matches 'not(id>0)'");
	assert_refused(&run, NULL, "not(id<3),id=1", "no execution matches");
	g_assert_null(filter_parse("not(id>1", NULL));
	g_assert_null(filter_parse("not(),id>1", NULL));
}

static void does_many_things(Server *server)
{
	for (int i = 0; i < 6; i++) {
		g_autofree char *stack = g_strdup_printf("main serve part%d", g_rand_int_range(server->random, 0, 12));
		compute(server, 300 * US, stack);
	}
}

static void does_many_things_and_logs(Server *server)
{
	does_many_things(server);
	compute(server, 1500 * US, "main serve log");
}

/* The run grows, but only by `log`: the other functions differ by the luck of sampling alone. */
static void test_sampling_noise_is_no_cause(void)
{
	unsigned false_causes = 0;
	for (uint32_t seed = 0; seed < 30; seed++) {
		g_auto(Run) before = serve("app", seed, 100, does_many_things);
		g_auto(Run) same = serve("app", seed + 100, 100, does_many_things);
		g_auto(Run) after = serve("app", seed + 200, 100, does_many_things_and_logs);
		g_autoptr(Comparison) unchanged = compare(before.trees, same.trees);
		g_assert_false(unchanged->differs);
		g_assert_cmpuint(count_causes(unchanged->cause_scores), ==, 0);

		g_autoptr(ExecutionTrees) whole_before = execution_trees_new(before.timeline, NULL);
		g_autoptr(ExecutionTrees) whole_after = execution_trees_new(after.timeline, NULL);
		g_autoptr(Comparison) whole = compare(whole_before, whole_after);
		g_autoptr(Comparison) marked = compare(before.trees, after.trees);
		assert_theme(whole, 0, "* is in log (app.c:1), running. This is new.");
		assert_theme(marked, 0, "* is in log (app.c:1), running. This is new.");
		false_causes += count_causes(whole->theme_scores) + count_causes(marked->theme_scores) - 2;
	}
	g_assert_cmpuint(false_causes, <=, 3);
}

static void uses_the_old_way(Server *server)
{
	wait_for(server, 2, 4 * MS, "main ask", "answer");
	nap(server, 2 * MS, "main old_way");
}

static void uses_the_new_way(Server *server)
{
	wait_for(server, 5, 4 * MS, "main ask", "answer");
	nap(server, 7 * MS, "main new_way");
}

static void test_two_builds(void)
{
	g_auto(Run) before = serve("app-old", 0, 20, uses_the_old_way);
	g_auto(Run) after = serve("app-new", 7, 30, uses_the_new_way);
	g_autoptr(Comparison) comparison = compare(before.trees, after.trees);
	g_assert_cmpfloat_with_epsilon(comparison_growth(comparison), 5.0 / 6, 1e-9);
	g_assert_cmpuint(count_causes(comparison->cause_scores), ==, 2);
	assert_theme(comparison, 0, "7.00 ms more is in new_way (app.c:1), sleeping. This is new.");
	assert_theme(comparison, -1, "2.00 ms less is in old_way (app.c:1), sleeping. This is gone.");
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/compare/worked-example", test_worked_example);
	g_test_add_func("/compare/lock-holder", test_lock_holder);
	g_test_add_func("/compare/example-has-much-of-its-cause", test_example_has_much_of_its_cause);
	g_test_add_func("/compare/cause-spread-over-threads-and-callers", test_cause_spread_over_threads_and_callers);
	g_test_add_func("/compare/cause-spread-over-callees", test_cause_spread_over_callees);
	g_test_add_func("/compare/executions-between-samples", test_executions_between_samples);
	g_test_add_func("/compare/few-unequal-stalls", test_few_unequal_stalls);
	g_test_add_func("/compare/groups", test_groups);
	g_test_add_func("/compare/bad-groups", test_bad_groups);
	g_test_add_func("/compare/sampling-noise-is-no-cause", test_sampling_noise_is_no_cause);
	g_test_add_func("/compare/two-builds", test_two_builds);
	g_test_add_func("/compare/clusters-without-a-gap", test_clusters_without_a_gap);
	return g_test_run();
}
