#include "analysis/calls/latency.h"
#include "analysis/calls/latency_variation.h"
#include "base/units.h"
#include "support/story.h"

static Latency *analyse(const Timeline *timeline, LatencyOptions options)
{
	g_autoptr(GError) error = NULL;
	Latency *latency = latency_new(timeline, &options, &error);
	g_assert_no_error(error);
	return latency;
}

static const ContextLatency *sums_of(const Latency *latency, const char *stack)
{
	g_auto(GStrv) names = g_strsplit(stack, " ", -1);
	ContextId context = CONTEXT_ROOT;
	for (char **name = names; *name; name++)
		context = context_append_label(latency->timeline->contexts, context, *name);
	return latency_table_get(&latency->table, context);
}

static void assert_context(const Timeline *timeline, ContextId context, const char *expected)
{
	g_autofree char *text = scenario_context_text(timeline->contexts, context);
	g_assert_cmpstr(text, ==, expected);
}

static void test_worked_example(void)
{
	static const int64_t times[] = { 0, 10, 30, 35, 60, 70, 90 };
	static const char *const stacks[] = { "A B D", "A B D", "A C D", "A C", "A C D", "A B", "A" };
	Story story = story_begin();
	for (size_t i = 0; i < G_N_ELEMENTS(times); i++)
		scenario_sample(story.scenario, times[i], story.thread, stacks[i]);
	story.now_ns = 90;
	g_autoptr(Timeline) timeline = story_finish(&story);
	g_autoptr(Latency) latency = analyse(timeline, (LatencyOptions){ 0 });

	static const struct {
		const char *stack;
		int64_t numbers[5];
	} rows[] = {
		{ "A", { 1, 90, 90, 50, 0 } },    { "A B", { 2, 10, 50, 0, 20 } },  { "A B D", { 1, 10, 30, 10, 30 } },
		{ "A C", { 1, 30, 40, 30, 25 } }, { "A C D", { 2, 0, 15, 0, 15 } },
	};
	g_assert_cmpuint(latency->rows->len, ==, G_N_ELEMENTS(rows));
	for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
		const ContextLatency *sums = sums_of(latency, rows[i].stack);
		const int64_t found[] = { (int64_t)sums->calls, sums->conservative_ns, sums->aggressive_ns,
			                  sums->self_conservative_ns, sums->self_aggressive_ns };
		g_assert_cmpmem(found, sizeof found, rows[i].numbers, sizeof found);
	}
	const ContextLatency *c = sums_of(latency, "A C");
	g_assert_cmpint(c->low_ns, ==, 30);
	g_assert_cmpint(c->total_ns, ==, 45);
	g_assert_cmpint(c->high_ns, ==, 60);
}

static void serve(Story *story, int requests, int parse_periods, int64_t fetch_ns)
{
	for (int i = 0; i < requests; i++) {
		story_compute(story, parse_periods, "main serve parse");
		story_sleep(story, fetch_ns, "main serve fetch libc:usleep kernel:schedule");
		story_compute(story, 2, "main libc:printf");
	}
}

static Timeline *served(int requests, int parse_periods, int64_t fetch_ns)
{
	Story story = story_begin();
	serve(&story, requests, parse_periods, fetch_ns);
	return story_finish(&story);
}

static void test_states_and_layers(void)
{
	g_autoptr(Timeline) timeline = served(10, 5, 100);
	g_autoptr(Latency) latency = analyse(timeline, (LatencyOptions){ 0 });
	const ContextLatency *sums = sums_of(latency, "main serve");
	g_assert_cmpuint(sums->calls, ==, 10);
	g_assert_cmpint(sums->doubt, ==, DOUBT_NONE);
	g_assert_cmpint(sums->state_ns[SPAN_RUNNING], ==, 510);
	g_assert_cmpint(sums->state_ns[SPAN_BLOCKED], ==, 1000);
	g_assert_cmpint(sums->p50_ns, ==, 151);

	const char *const names[] = { "kernel", "app", "libc.so.6" };
	const int64_t self_ns[] = { 1000, 510, 201 };
	g_assert_cmpuint(latency->layers->len, ==, 3);
	for (int i = 0; i < 3; i++) {
		g_assert_cmpstr(g_array_index(latency->layers, LatencyLayer, i).name, ==, names[i]);
		g_assert_cmpint(g_array_index(latency->layers, LatencyLayer, i).self_ns, ==, self_ns[i]);
	}
}

static void test_waiting_for_a_cpu_is_no_kernel_time(void)
{
	Story story = story_begin();
	story_compute(&story, 10, "main work");
	scenario_leave(story.scenario, story.now_ns, story.thread, THREAD_PREEMPTED, -1, "main work");
	story.now_ns += 300;
	scenario_run(story.scenario, story.now_ns, story.thread);
	story_compute(&story, 10, "main work");
	g_autoptr(Timeline) timeline = story_finish(&story);
	g_autoptr(Latency) latency = analyse(timeline, (LatencyOptions){ 0 });
	const LatencyLayer *layers = (const LatencyLayer *)latency->layers->data;
	g_assert_cmpuint(latency->layers->len, ==, 2);
	g_assert_true(layers[0].is_run_queue);
	g_assert_cmpint(layers[0].self_ns, ==, 300);
	g_assert_cmpstr(layers[1].name, ==, "app");
	g_assert_cmpint(layers[1].own_state_ns[SPAN_RUNNABLE], ==, 300);
}

static void test_filters(void)
{
	g_autoptr(Timeline) timeline = served(10, 5, 100);
	g_autoptr(Latency) latency = analyse(timeline, (LatencyOptions){ .function = "serve", .min_ns = 600 });
	g_assert_cmpint(latency->total_ns, ==, 1510);
	g_assert_cmpuint(latency->rows->len, ==, 4);
	for (guint i = 0; i < latency->rows->len; i++)
		g_assert_cmpuint(g_array_index(latency->rows, LatencyRow, i).level, ==, i);
	assert_context(timeline, g_array_index(latency->rows, LatencyRow, 1).context, "main serve fetch");

	g_autoptr(GError) error = NULL;
	g_assert_null(latency_new(timeline, &(LatencyOptions){ .function = "fecth" }, &error));
	g_assert_nonnull(strstr(error->message, "Did you mean fetch?"));
}

static void test_paths(void)
{
	Story story = story_begin();
	story_compute(&story, 10, "main");
	story_compute(&story, 30, "main save libc:write kernel:copy");
	story_compute(&story, 20, "main save libc:write kernel:allocate");
	story_compute(&story, 25, "main sort");
	story_compute(&story, 15, "main sort sort");
	story_compute(&story, 10, "main sort merge");
	story_compute(&story, 5, "main sort sort merge");
	g_autoptr(Timeline) timeline = story_finish(&story);
	g_autoptr(Latency) latency = analyse(timeline, (LatencyOptions){ 0 });
	g_assert_cmpuint(latency->paths->len, ==, 4);
	const LatencyPath *paths = (const LatencyPath *)latency->paths->data;
	assert_context(timeline, paths[0].leaf, "main save write");
	assert_context(timeline, paths[0].culprit, "main save");
	g_assert_cmpint(paths[0].total_ns, ==, 500);
	const PathFunction *first = &g_array_index(paths[0].functions, PathFunction, 0);
	assert_context(timeline, first->context, "main save write copy");
	g_assert_cmpint(first->self_ns, ==, 300);
	assert_context(timeline, paths[1].leaf, "main sort");
	g_assert_cmpint(paths[1].total_ns, ==, 400);
	g_assert_cmpuint(paths[1].copies, ==, 1);
	assert_context(timeline, paths[2].leaf, "main sort merge");
	g_assert_cmpint(paths[2].total_ns + paths[3].total_ns + 900, ==, latency->total_ns);
}

/* Short waits have a stack with a chance proportional to their length, and long ones always. */
static void test_weighted_waits(void)
{
	enum {
		ROUNDS = 20000,
		WEIGHT_NS = 200
	};
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	Story story = story_begin();
	const char *const stacks[] = { "main@1 ping libc:read", "main@2 pong libc:read" };
	const int64_t lengths_ns[] = { 4, 12 };
	for (int i = 0; i < 2 * ROUNDS; i++) {
		story_wait(&story, lengths_ns[i % 2], THREAD_SLEEPING, SYS_read, NULL);
		if (g_rand_int_range(random, 0, WEIGHT_NS) < lengths_ns[i % 2])
			trace_writer_add_event(story.scenario->writer,
			                       &(Event){ .kind = EVENT_WAIT_STACK,
			                                 .time_ns = story.now_ns - 1,
			                                 .thread = story.thread,
			                                 .stack = scenario_stack(story.scenario, stacks[i % 2]),
			                                 .count = WEIGHT_NS });
	}
	g_autoptr(Timeline) timeline = story_finish(&story);
	g_autoptr(Latency) latency = analyse(timeline, (LatencyOptions){ 0 });
	const ContextLatency *sums[] = { sums_of(latency, "main ping read"), sums_of(latency, "main pong read") };
	for (int i = 0; i < 2; i++) {
		int64_t true_ns = ROUNDS * lengths_ns[i];
		g_assert_cmpfloat_with_epsilon((double)sums[i]->state_ns[SPAN_BLOCKED] / true_ns, 1, 0.1);
		g_assert_true(sums[i]->low_ns <= true_ns && true_ns <= sums[i]->high_ns);
		g_assert_cmpfloat_with_epsilon((double)sums[i]->calls / ROUNDS, 1, 0.15);
		g_assert_cmpint(sums[i]->p50_ns, ==, lengths_ns[i]);
	}
	g_assert_cmpint(sums_of(latency, "main ping")->doubt, !=, DOUBT_NONE);
}

/* A program of random calls, from far below the sample period to far above, whose true times are known. */
static void test_bounds_hold(void)
{
	static const char *const stacks[] = { "main@1 a", "main@2 b", "main@3 c", "main@4 d libc:usleep" };
	for (uint32_t seed = 1; seed <= 100; seed++) {
		g_autoptr(GRand) random = g_rand_new_with_seed(seed);
		Story story = story_begin();
		int64_t true_ns[4] = { 0 }, tick_ns = 0;
		int longest_ns[4];
		for (int i = 0; i < 4; i++)
			longest_ns[i] = 2 << g_rand_int_range(random, 0, 7);
		for (int call = 0; call < 1000; call++) {
			int which = g_rand_int_range(random, 0, 4);
			int64_t start_ns = story.now_ns, length_ns = g_rand_int_range(random, 1, longest_ns[which] + 1);
			if (which == 3) {
				story.now_ns--;
				story_sleep(&story, length_ns, stacks[which]);
			}
			for (story.now_ns = start_ns + length_ns; tick_ns < story.now_ns; tick_ns += STORY_PERIOD_NS)
				if (which != 3)
					scenario_sample(story.scenario, tick_ns, story.thread, stacks[which]);
			true_ns[which] += length_ns;
		}
		g_autoptr(Timeline) timeline = story_finish(&story);
		g_autoptr(Latency) latency = analyse(timeline, (LatencyOptions){ 0 });
		const char *const contexts[] = { "main a", "main b", "main c", "main d" };
		for (int i = 0; i < 4; i++) {
			const ContextLatency *sums = sums_of(latency, contexts[i]);
			g_assert_cmpint(sums->low_ns, <=, MIN(true_ns[i], sums->total_ns));
			g_assert_cmpint(sums->high_ns, >=, MAX(true_ns[i], sums->total_ns));
			if (longest_ns[i] > 10 * STORY_PERIOD_NS)
				g_assert_cmpfloat_with_epsilon((double)sums->total_ns / true_ns[i], 1, 0.1);
		}
	}
}

static void assert_first_change(Timeline *before, Timeline *after, const char *context, ChangeKind kind)
{
	g_autoptr(Latency) latency = analyse(after, (LatencyOptions){ .baseline = before });
	const LatencyChange *change = &g_array_index(latency->changes, LatencyChange, 0);
	assert_context(after, change->context, context);
	g_assert_cmpint(change->kind, ==, kind);
	g_assert_cmpuint(g_array_index(latency->ranked, ContextId, 0), ==, change->context);
	if (change->caused_ns > 0)
		g_assert_cmpuint(g_array_index(latency->paths, LatencyPath, 0).culprit, ==, change->context);
	timeline_free(before);
	timeline_free(after);
}

static void test_changes(void)
{
	assert_first_change(served(20, 5, 100), served(20, 5, 200), "main serve fetch", CHANGE_SLOWER_CALLS);
	assert_first_change(served(20, 5, 100), served(40, 5, 100), "main serve fetch", CHANGE_MORE_CALLS);
	assert_first_change(served(20, 5, 100), served(40, 5, 200), "main serve fetch", CHANGE_MORE_AND_SLOWER);
	assert_first_change(served(20, 1, 100), served(20, 9, 100), "main serve parse", CHANGE_SLOWER_CALLS);
	assert_first_change(served(20, 0, 100), served(20, 9, 100), "main serve parse", CHANGE_NEW);
	assert_first_change(served(20, 9, 100), served(20, 0, 100), "main serve parse", CHANGE_GONE);

	g_autoptr(Timeline) before = served(20, 5, 100), after = served(20, 5, 104);
	g_autoptr(Latency) latency = analyse(after, (LatencyOptions){ .baseline = before });
	g_assert_cmpuint(latency->changes->len, ==, 0);
}

/* Four more threads sleep for as long as the work takes. */
static Timeline *served_beside_idlers(int parse_periods)
{
	Story story = story_begin();
	ThreadId idlers[4];
	for (int i = 0; i < 4; i++) {
		idlers[i] = scenario_thread(story.scenario, "idler");
		scenario_start(story.scenario, 0, idlers[i]);
		scenario_block(story.scenario, 0, idlers[i], "pool take libc:pthread_cond_wait");
	}
	serve(&story, 20, parse_periods, 100);
	for (int i = 0; i < 4; i++)
		scenario_wake(story.scenario, story.now_ns, idlers[i], WAKE_THREAD, story.thread);
	return story_finish(&story);
}

static void test_idle_threads_take_no_blame(void)
{
	assert_first_change(served_beside_idlers(5), served_beside_idlers(15), "main serve parse", CHANGE_SLOWER_CALLS);
}

static GArray *variations_with(int syscall, const char *wait, int64_t slow_ns, Timeline **timeline)
{
	Story story = story_begin();
	for (int i = 0; i < 100; i++) {
		story_compute(&story, 3, "main serve");
		story_compute(&story, 3, "main serve lookup");
		if (i % 20 == 0)
			story_wait(&story, slow_ns, THREAD_SLEEPING, syscall, wait);
		story_compute(&story, 2, "main");
	}
	*timeline = story_finish(&story);
	return variation_search_finish(variation_search_start(*timeline));
}

static void test_variation(void)
{
	const char *lock = "main serve lookup libc:pthread_mutex_lock";
	g_autoptr(Timeline) locked = NULL, mild = NULL, idle = NULL;
	g_autoptr(GArray) found = variations_with(SYS_futex, lock, 4000000, &locked);
	g_assert_cmpuint(found->len, ==, 1);
	const Variation *variation = &g_array_index(found, Variation, 0);
	assert_context(locked, variation->context, "main serve lookup");
	g_assert_cmpuint(variation->slow_calls, ==, 5);
	g_assert_cmpint(variation->usual_ns, ==, 30);
	g_assert_cmpint(variation->excess_ns, ==, 5 * 4000001);

	g_autoptr(GArray) too_small = variations_with(SYS_futex, lock, 20, &mild);
	g_autoptr(GArray) only_idle =
		variations_with(SYS_epoll_wait, "main serve lookup libc:epoll_wait", 4000000, &idle);
	g_assert_cmpuint(too_small->len + only_idle->len, ==, 0);
}

static void test_histogram(void)
{
	for (int64_t count = 1; count <= 100000; count *= 10) {
		Durations durations = { 0 };
		for (int64_t i = 0; i < count; i++)
			durations_add(&durations, (1 + (i * 7 + count / 2) % count) * NS_PER_US);
		int64_t median_ns = (count + 1) / 2 * NS_PER_US;
		g_assert_cmpfloat_with_epsilon((double)durations_quantile(&durations, 0.5) / median_ns, 1,
		                               count > 100 ? 0.02 : 1e-9);
		g_assert_cmpint(durations_quantile(&durations, 1), ==, count * NS_PER_US);

		g_autoptr(GArray) bins = durations_bins(&durations, 10);
		int64_t binned = 0;
		for (guint i = 0; i < bins->len; i++)
			binned += (int64_t)g_array_index(bins, DurationBin, i).count;
		g_assert_cmpuint(bins->len, <=, 10);
		g_assert_cmpint(binned, ==, count);
		durations_clear(&durations);
	}
}

static void test_random_schedules(void)
{
	for (uint32_t seed = 1; seed <= 30; seed++) {
		g_autoptr(Timeline) timeline = scenario_random(seed, 2000, seed % 3 ? 0 : 0.05);
		g_autoptr(Timeline) baseline = scenario_random(seed + 100, 1000, 0);
		g_autoptr(Latency) latency =
			analyse(timeline, (LatencyOptions){ .baseline = seed % 2 ? baseline : NULL });
		int64_t life_ns = 0, self_ns = 0, layers_ns = 0;
		for (ThreadId id = 1; id < timeline->thread_count; id++)
			life_ns += timeline->threads[id].end_ns - timeline->threads[id].start_ns;
		for (guint i = 0; i < latency->rows->len; i++) {
			const ContextLatency *sums =
				latency_table_get(&latency->table, g_array_index(latency->rows, LatencyRow, i).context);
			g_assert_true(0 <= sums->low_ns && sums->low_ns <= sums->total_ns &&
			              sums->total_ns <= sums->high_ns);
			g_assert_true(sums->p50_ns <= sums->p99_ns && sums->p99_ns <= sums->max_ns);
			self_ns += sums->self_ns;
		}
		for (guint i = 0; i < latency->layers->len; i++)
			layers_ns += g_array_index(latency->layers, LatencyLayer, i).self_ns;
		g_assert_cmpint(self_ns, ==, life_ns);
		g_assert_cmpint(layers_ns, ==, life_ns);
	}
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/latency/worked-example", test_worked_example);
	g_test_add_func("/latency/states-and-layers", test_states_and_layers);
	g_test_add_func("/latency/run-queue-layer", test_waiting_for_a_cpu_is_no_kernel_time);
	g_test_add_func("/latency/filters", test_filters);
	g_test_add_func("/latency/paths", test_paths);
	g_test_add_func("/latency/weighted-waits", test_weighted_waits);
	g_test_add_func("/latency/bounds-hold", test_bounds_hold);
	g_test_add_func("/latency/changes", test_changes);
	g_test_add_func("/latency/idle-threads", test_idle_threads_take_no_blame);
	g_test_add_func("/latency/variation", test_variation);
	g_test_add_func("/latency/histogram", test_histogram);
	g_test_add_func("/latency/random-schedules", test_random_schedules);
	return g_test_run();
}
