#include "analysis/calls/inference.h"
#include "base/units.h"
#include "support/story.h"
#include "timeline/places.h"
#include "trace/code.h"

#include <sys/syscall.h>

static FunctionCalls *calls_of(const Timeline *timeline, const char *function)
{
	g_autoptr(GError) error = NULL;
	FunctionCalls *found = inference_function_calls(timeline, function, &error);
	g_assert_no_error(error);
	return found;
}

static guint count_calls(const Timeline *timeline, const char *function)
{
	g_autoptr(FunctionCalls) found = calls_of(timeline, function);
	return found->calls->len;
}

static void test_boundaries(void)
{
	Story story = story_begin();
	for (int i = 0; i < 3; i++) {
		story_compute(&story, 2, "main");
		story_compute(&story, 5, "main work");
	}
	g_autoptr(Timeline) timeline = story_finish(&story);
	g_autoptr(FunctionCalls) found = calls_of(timeline, "work");
	g_assert_cmpuint(found->calls->len, ==, 3);
	g_assert_null(found->warning);
	const InferredCall *call = &g_array_index(found->calls, InferredCall, 1);
	const int64_t times[] = { call->earliest_ns,  call->start_ns, call->first_seen_ns,
		                  call->last_seen_ns, call->end_ns,   call->latest_ns };
	const int64_t expected[] = { 85, 90, 95, 135, 140, 145 };
	g_assert_cmpmem(times, sizeof times, expected, sizeof expected);
	g_assert_cmpint(call->flags, ==, CALL_RECURS);

	g_assert_true(timeline_clip(timeline, 40, 190, NULL));
	g_autoptr(FunctionCalls) clipped = calls_of(timeline, "work");
	const CallFlags cuts[] = { CALL_BEGAN_EARLIER, 0, CALL_UNFINISHED };
	for (int i = 0; i < 3; i++)
		g_assert_cmpint(g_array_index(clipped->calls, InferredCall, i).flags & CALL_CUT_BY_WINDOW, ==, cuts[i]);
}

static void test_call_sites(void)
{
	Story story = story_begin();
	story_compute(&story, 2, "main@1 work@1");
	story_compute(&story, 2, "main@1 work@2");
	story_compute(&story, 2, "main@2 work@2");
	g_autoptr(Timeline) timeline = story_finish(&story);
	g_assert_cmpuint(count_calls(timeline, "main"), ==, 1);
	g_assert_cmpuint(count_calls(timeline, "work"), ==, 2);
}

static StackId stack_at(Scenario *scenario, StackId outer, uint64_t address, const SourceLocation *locations,
                        unsigned count)
{
	SourceInfo source = { address & ~0xff, 0x100, locations, count };
	return trace_writer_stack(scenario->writer, outer,
	                          trace_writer_add_frame(scenario->writer, scenario->program, address, &source, 0));
}

static void test_inlined_functions(void)
{
	Story story = story_begin();
	const uint32_t call_lines[] = { 7, 7, 7, 9, 9 };
	for (unsigned i = 0; i < G_N_ELEMENTS(call_lines); i++) {
		SourceLocation locations[] = { { .function = "main", .line = call_lines[i] },
			                       { .function = "hash", .line = i } };
		story_add_stack(&story, EVENT_SAMPLE, stack_at(story.scenario, STACK_NONE, 0x100 + i, locations, 2));
	}
	g_autoptr(Timeline) timeline = story_finish(&story);
	g_assert_cmpuint(count_calls(timeline, "hash"), ==, 2);
}

/* `serve` calls two functions in turn, and is called three times in a row. */
static Timeline *serve_three_times(const uint8_t *code, size_t size)
{
	Story story = story_begin();
	Scenario *scenario = story.scenario;
	StackId main_stack = scenario_stack(scenario, "main");
	const SourceLocation serve = { .function = "serve" },
			     steps[] = { { .function = "parse" }, { .function = "reply" } };
	stack_at(scenario, main_stack, 0x100, &serve, 1);
	if (code)
		code_write(scenario->writer, scenario->program, 0x100, code, size, NULL, 0);
	for (int i = 0; i < 3 * 2 * 5; i++) {
		int step = i / 5 % 2;
		StackId site = stack_at(scenario, main_stack, 0x104 + 5 * step, &serve, 1);
		story.now_ns += STORY_PERIOD_NS - 1;
		story_add_stack(&story, EVENT_SAMPLE, stack_at(scenario, site, 0x200 + 0x100 * step, &steps[step], 1));
	}
	return story_finish(&story);
}

static void test_control_flow(void)
{
#define TWO_CALLS 0xe8, 0xfb, 0, 0, 0, 0xe8, 0xf6, 1, 0, 0
	static const uint8_t straight[] = { TWO_CALLS, 0xc3 };
	static const uint8_t looping[] = { TWO_CALLS, 0x75, 0xf4, 0xc3 };
	static const uint8_t leaving[] = { TWO_CALLS, 0x75, 0x70, 0xc3 };
	g_autoptr(Timeline) proved = serve_three_times(straight, sizeof straight);
	g_autoptr(FunctionCalls) three = calls_of(proved, "serve");
	g_assert_cmpuint(three->calls->len, ==, 3);
	g_assert_null(three->warning);

	Timeline *unproved[] = { serve_three_times(looping, sizeof looping), serve_three_times(leaving, sizeof leaving),
		                 serve_three_times(NULL, 0) };
	for (size_t i = 0; i < G_N_ELEMENTS(unproved); i++) {
		g_autoptr(FunctionCalls) one = calls_of(unproved[i], "serve");
		g_assert_cmpuint(one->calls->len, ==, 1);
		g_assert_nonnull(strstr(one->warning, "run together"));
		g_assert_nonnull(strstr(one->warning, "whyslow record --execution serve -- app"));
		timeline_free(unproved[i]);
	}
}

/* `descend` calls itself from a loop in `main`, back to back. Now and then a sample falls into its brief exit. */
static void test_recursive_calls_parted_by_luck(void)
{
	static const uint8_t code[] = { 0xe8, 0xfb, 0xff, 0xff, 0xff, 0x90, 0xc3 };
	static const SourceLocation descend = { .function = "descend" }, leaf = { .function = "leaf" };
	Story story = story_begin();
	Scenario *scenario = story.scenario;
	StackId main_stack = scenario_stack(scenario, "main");
	StackId outer = stack_at(scenario, main_stack, 0x104, &descend, 1);
	code_write(scenario->writer, scenario->program, 0x100, code, sizeof code, NULL, 0);
	StackId deepest = stack_at(scenario, stack_at(scenario, outer, 0x104, &descend, 1), 0x200, &leaf, 1);
	StackId leaving = stack_at(scenario, outer, 0x106, &descend, 1);
	for (int i = 1; i < 6 * 20; i++) {
		story.now_ns += STORY_PERIOD_NS - 1;
		story_add_stack(&story, EVENT_SAMPLE, i % 20 ? deepest : leaving);
	}
	g_autoptr(Timeline) timeline = story_finish(&story);
	g_autoptr(FunctionCalls) found = calls_of(timeline, "descend");
	g_assert_cmpuint(found->calls->len, ==, 6);
	g_assert_nonnull(found->warning);
	g_assert_nonnull(strstr(found->warning, "run together"));
}

static void test_recursion_past_the_stack_limit(void)
{
	Story story = story_begin();
	for (int i = 0; i < 6; i++) {
		story_compute(&story, 20, "[truncated] descend descend leaf");
		story_compute(&story, 2, "main");
	}
	g_autoptr(Timeline) timeline = story_finish(&story);
	g_autoptr(FunctionCalls) found = calls_of(timeline, "descend");
	g_assert_nonnull(found->warning);
	g_assert_nonnull(strstr(found->warning, "run together"));
}

static void test_last_components(void)
{
	static const SourceLocation functions[] = { { .function = "app::Server::handle(int)" },
		                                    { .function = "app::Server::run" },
		                                    { .function = "app::Pool::run" },
		                                    { .function = "app::stop" },
		                                    { .function = "stop" },
		                                    { .function = "call<app::Job::work>" } };
	Story story = story_begin();
	for (size_t i = 0; i < G_N_ELEMENTS(functions); i++)
		story_add_stack(&story, EVENT_SAMPLE,
		                stack_at(story.scenario, STACK_NONE, 0x100 * (i + 1), &functions[i], 1));
	g_autoptr(Timeline) timeline = story_finish(&story);
	const Trace *trace = timeline->trace;
	g_assert_cmpstr(inference_qualify_function(trace, "handle", NULL), ==, "app::Server::handle");
	g_assert_cmpstr(inference_qualify_function(trace, "Pool::run", NULL), ==, "app::Pool::run");
	g_assert_cmpstr(inference_qualify_function(trace, "stop", NULL), ==, "stop");
	g_assert_cmpstr(inference_qualify_function(trace, "work", NULL), ==, "work");
	g_autoptr(GError) error = NULL;
	g_assert_null(inference_qualify_function(trace, "run", &error));
	g_assert_nonnull(strstr(error->message, "app::Pool::run\n  app::Server::run"));
}

static void test_syscalls_part_only_their_wrapper(void)
{
	Story story = story_begin();
	for (int i = 0; i < 5; i++)
		story_sleep(&story, 50, "main nap libc:usleep libc:clock_nanosleep");
	for (int i = 0; i < 3; i++) {
		story_add_stack(&story, EVENT_SYSCALL_STACK, scenario_stack(story.scenario, "main save libc:fsync"));
		story_wait(&story, 50, THREAD_IO_WAIT, SYS_fsync, "main save libc:fsync");
		story_wait(&story, 50, THREAD_IO_WAIT, SYS_fsync, "main save libc:fsync");
	}
	g_autoptr(Timeline) timeline = story_finish(&story);
	g_assert_cmpuint(count_calls(timeline, "usleep"), ==, 5);
	g_assert_cmpuint(count_calls(timeline, "nap"), ==, 1);
	g_assert_cmpuint(count_calls(timeline, "fsync"), ==, 3);
	g_assert_cmpuint(count_calls(timeline, "save"), ==, 1);
}

static void test_absent_kernel_frames(void)
{
	Story story = story_begin();
	story_compute(&story, 2, "main");
	story_wait(&story, 50, THREAD_IO_WAIT, SYS_fsync, "main libc:fsync kernel:ext4_sync_file");
	story_wait(&story, 2, THREAD_IO_WAIT, SYS_fsync, "main libc:fsync");
	story_add_stack(&story, EVENT_WAKER_STACK, scenario_stack(story.scenario, "main libc:fsync"));
	story_wait(&story, 50, THREAD_IO_WAIT, SYS_fsync, "main libc:fsync kernel:ext4_sync_file");
	story_wait(&story, 2, THREAD_IO_WAIT, SYS_fsync, "main libc:fsync");
	story_compute(&story, 2, "main");
	g_autoptr(Timeline) timeline = story_finish(&story);
	g_autoptr(FunctionCalls) found = calls_of(timeline, "ext4_sync_file");
	g_assert_cmpuint(found->calls->len, ==, 1);
	g_assert_cmpint(g_array_index(found->calls, InferredCall, 0).last_seen_ns, ==, 126);
	g_assert_cmpint(g_array_index(found->calls, InferredCall, 0).latest_ns, ==, 134);
}

static void test_cut_and_missing_stacks(void)
{
	Story story = story_begin();
	story_compute(&story, 2, "main work");
	story_compute(&story, 3, "[truncated] deep");
	story_compute(&story, 2, "main work");
	story_sleep(&story, 500, NULL);
	story_compute(&story, 2, "main work");
	story_compute(&story, 3, "[truncated] deep");
	story_compute(&story, 2, "main");
	g_autoptr(Timeline) timeline = story_finish(&story);
	g_autoptr(FunctionCalls) work = calls_of(timeline, "work"), deep = calls_of(timeline, "deep");
	g_assert_cmpuint(work->calls->len, ==, 1);
	g_assert_cmpint(g_array_index(work->calls, InferredCall, 0).latest_ns, ==, story.now_ns - 15);
	const char *const contexts[] = { "main work [truncated] deep", "main [truncated] deep" };
	for (int i = 0; i < 2; i++) {
		g_autofree char *text =
			scenario_context_text(timeline->contexts, g_array_index(deep->calls, InferredCall, i).context);
		g_assert_cmpstr(text, ==, contexts[i]);
	}
}

static void test_recursion_and_exec(void)
{
	Story story = story_begin();
	story_compute(&story, 2, "main walk");
	story_compute(&story, 2, "main walk walk walk");
	story_compute(&story, 2, "main walk walk");
	story_compute(&story, 2, "libc:main libc:walk");
	g_autoptr(Timeline) timeline = story_finish(&story);
	g_assert_cmpuint(count_calls(timeline, "walk"), ==, 2);
	g_assert_cmpuint(count_calls(timeline, "main"), ==, 2);
}

/* Each `fetch` waits three times in quick succession. One in five of the longer pauses between them has a sample. */
static void test_intervals_share_their_samples(void)
{
	Story story = story_begin();
	for (int i = 0; i < 50; i++) {
		for (int j = 0; j < 3; j++)
			story_sleep(&story, 30, "main@1 fetch libc:usleep");
		if (i % 5 == 0)
			scenario_sample(story.scenario, story.now_ns + 2, story.thread, "main@2 think");
		story.now_ns += 7;
	}
	g_autoptr(Timeline) timeline = story_finish(&story);
	g_autoptr(FunctionCalls) found = calls_of(timeline, "fetch");
	g_assert_cmpuint(found->calls->len, ==, 50);
	g_assert_null(found->warning);
	g_assert_cmpuint(count_calls(timeline, "think"), ==, 10);
}

static void test_short_calls_warn(void)
{
	Story story = story_begin();
	for (int i = 0; i < 10; i++) {
		story_compute(&story, 1, "main quick");
		story_compute(&story, 9, "main slow");
	}
	g_autoptr(Timeline) timeline = story_finish(&story);
	g_autoptr(FunctionCalls) quick = calls_of(timeline, "quick"), slow = calls_of(timeline, "slow");
	g_assert_nonnull(strstr(quick->warning, "near the sample period"));
	g_assert_nonnull(strstr(slow->warning, "run together"));

	g_autoptr(GError) unknown = NULL, few = NULL;
	g_assert_null(inference_function_calls(timeline, "quikc", &unknown));
	g_assert_nonnull(strstr(unknown->message, "Did you mean quick?"));
	g_assert_true(timeline_clip(timeline, 0, 3 * STORY_PERIOD_NS, NULL));
	g_assert_null(inference_function_calls(timeline, "quick", &few));
	g_assert_nonnull(strstr(few->message, "too few stacks"));
}

static void test_names(void)
{
	g_assert_true(place_name_matches("run", "run"));
	g_assert_true(place_name_matches("db::get<std::pair<int, int> >", "db::get"));
	g_assert_true(place_name_matches("db::get(int) const", "db::get"));
	g_assert_false(place_name_matches("runner", "run"));
	g_assert_false(place_name_matches("table<int>::get", "table"));
	g_assert_false(place_name_matches("operator new", "operator"));
	g_assert_false(place_name_matches("run", ""));
}

typedef struct {
	const Timeline *timeline;
	GArray *returned; /* InferredCall: those whose caller has not returned yet. */
	int64_t charged_ns;
} Checker;

static void check_call(const InferredCall *call, void *data)
{
	Checker *checker = data;
	const Thread *thread = &checker->timeline->threads[call->thread];
	const int64_t times[] = { thread->start_ns,   call->earliest_ns, call->start_ns,  call->first_seen_ns,
		                  call->last_seen_ns, call->end_ns,      call->latest_ns, thread->end_ns };
	for (size_t i = 1; i < G_N_ELEMENTS(times); i++)
		g_assert_cmpint(times[i - 1], <=, times[i]);
	g_assert_cmpint(call->sure_ns, <=, call->last_seen_ns - call->first_seen_ns);

	for (GArray *returned = checker->returned; returned->len; returned->len--) {
		const InferredCall *last = &g_array_index(returned, InferredCall, returned->len - 1);
		if (last->thread != call->thread)
			break;
		if (context_get(checker->timeline->contexts, last->context)->parent != call->context) {
			g_assert_cmpint(last->end_ns, <=, call->start_ns);
			break;
		}
		g_assert_true(call->start_ns <= last->start_ns && last->end_ns <= call->end_ns);
	}
	g_array_append_val(checker->returned, *call);
}

static void add_time(const InferredTime *time, void *data)
{
	for (int state = 0; state < SPAN_STATE_COUNT; state++)
		((Checker *)data)->charged_ns += time->state_ns[state];
}

static void test_random_schedules(void)
{
	for (uint32_t seed = 1; seed <= 60; seed++) {
		g_autoptr(Timeline) timeline = scenario_random(seed, 2000, seed % 3 ? 0 : 0.05);
		if (seed % 2)
			g_assert_true(timeline_clip(timeline, 1000, 6000, NULL));
		g_autoptr(GArray) returned = g_array_new(FALSE, FALSE, sizeof(InferredCall));
		Checker checker = { timeline, returned, 0 };
		inference_visit(timeline,
		                &(InferenceVisitor){ .call = check_call, .time = add_time, .data = &checker });
		for (ThreadId id = 1; id < timeline->thread_count; id++)
			checker.charged_ns -= timeline->threads[id].end_ns - timeline->threads[id].start_ns;
		g_assert_cmpint(checker.charged_ns, ==, 0);
	}
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/inference/boundaries", test_boundaries);
	g_test_add_func("/inference/call-sites", test_call_sites);
	g_test_add_func("/inference/inlined-functions", test_inlined_functions);
	g_test_add_func("/inference/control-flow", test_control_flow);
	g_test_add_func("/inference/parted-by-luck", test_recursive_calls_parted_by_luck);
	g_test_add_func("/inference/past-the-stack-limit", test_recursion_past_the_stack_limit);
	g_test_add_func("/inference/last-components", test_last_components);
	g_test_add_func("/inference/syscalls", test_syscalls_part_only_their_wrapper);
	g_test_add_func("/inference/absent-kernel-frames", test_absent_kernel_frames);
	g_test_add_func("/inference/cut-and-missing-stacks", test_cut_and_missing_stacks);
	g_test_add_func("/inference/recursion-and-exec", test_recursion_and_exec);
	g_test_add_func("/inference/intervals", test_intervals_share_their_samples);
	g_test_add_func("/inference/short-calls", test_short_calls_warn);
	g_test_add_func("/inference/names", test_names);
	g_test_add_func("/inference/random-schedules", test_random_schedules);
	return g_test_run();
}
