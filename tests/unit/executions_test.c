#include "analysis/compare/filter.h"
#include "analysis/executions/executions.h"
#include "support/requests.h"

enum {
	BEGIN = MARKER_BEGIN,
	END = MARKER_END,
	KEYED_BEGIN = MARKER_BEGIN | MARKER_KEYED,
	KEYED_END = MARKER_END | MARKER_KEYED,
};

typedef struct {
	int64_t time_ns;
	ThreadId thread;
	unsigned flags;
	uint64_t key;
} Mark;

/* Threads 1 and 2 share a process, and 3 has its own. */
static Timeline *timeline_of(const Mark *marks)
{
	Scenario *scenario = scenario_new(1);
	scenario_start(scenario, 0, scenario_thread(scenario, "one"));
	scenario_start(scenario, 0, scenario_thread(scenario, "two"));
	scenario_start(scenario, 0, scenario_process(scenario, "three"));
	for (; marks->thread; marks++)
		scenario_mark(scenario, marks->time_ns, marks->thread, marks->flags, marks->key);
	return scenario_finish(scenario, 100);
}

/* `expected` has "start-end" for each finished execution, then "start?" for each unfinished one. */
static void assert_pairs(const char *expected, uint32_t stray_ends, const Mark *marks)
{
	g_autoptr(Timeline) timeline = timeline_of(marks);
	g_autoptr(Executions) executions = executions_from_markers(timeline);
	g_autoptr(GString) found = g_string_new(NULL);
	for (guint i = 0; i < executions->finished->len; i++)
		g_string_append_printf(found, "%ld-%ld ", executions_at(executions, i)->start_ns,
		                       execution_end_ns(executions_at(executions, i)));
	for (guint i = 0; i < executions->unfinished->len; i++)
		g_string_append_printf(found, "%ld? ", g_array_index(executions->unfinished, Execution, i).start_ns);
	g_assert_cmpstr(g_strchomp(found->str), ==, expected);
	g_assert_cmpuint(executions->stray_ends, ==, stray_ends);
}

#define ASSERT_PAIRS(expected, stray_ends, ...) assert_pairs(expected, stray_ends, (Mark[]){ __VA_ARGS__, { 0 } })

static void test_pairing_by_thread(void)
{
	ASSERT_PAIRS("1-3 2-4", 0, { 1, 1, BEGIN, 0 }, { 2, 2, BEGIN, 0 }, { 3, 1, END, 0 }, { 4, 2, END, 0 });
	ASSERT_PAIRS("3-4 2? 5?", 1, { 1, 1, END, 0 }, { 2, 1, BEGIN, 0 }, { 3, 1, BEGIN, 0 }, { 4, 1, END, 0 },
	             { 5, 1, BEGIN, 0 });
	ASSERT_PAIRS("1?", 0, { 1, 1, BEGIN, 0 }, { 2, 1, END | MARKER_ABANDONED, 0 });
	ASSERT_PAIRS("1-5 5-7 7?", 0, { 1, 1, KEYED_BEGIN | END, 1 }, { 5, 1, KEYED_BEGIN | END, 2 },
	             { 7, 1, KEYED_BEGIN | END, 3 });
}

static void test_pairing_by_key(void)
{
	/* Interleaved on one thread, and handed to another. */
	ASSERT_PAIRS("1-4 2-6 3-5", 0, { 1, 1, KEYED_BEGIN, 7 }, { 2, 1, KEYED_BEGIN, 8 }, { 3, 1, KEYED_BEGIN, 9 },
	             { 4, 1, KEYED_END, 7 }, { 5, 3, KEYED_END, 9 }, { 6, 2, KEYED_END, 8 });
	/* One key everywhere: the own thread comes first, then the own process. */
	ASSERT_PAIRS("1-3 2-4", 0, { 1, 1, KEYED_BEGIN, 7 }, { 2, 2, KEYED_BEGIN, 7 }, { 3, 1, KEYED_END, 7 },
	             { 4, 2, KEYED_END, 7 });
	ASSERT_PAIRS("1-3 2-4", 0, { 1, 1, KEYED_BEGIN, 7 }, { 2, 3, KEYED_BEGIN, 7 }, { 3, 2, KEYED_END, 7 },
	             { 4, 2, KEYED_END, 7 });
	/* A length and a status, equal once by luck. */
	ASSERT_PAIRS("1-2 3-4 5-6", 0, { 1, 1, KEYED_BEGIN, 0 }, { 2, 1, KEYED_END, 0 }, { 3, 1, KEYED_BEGIN, 512 },
	             { 4, 1, KEYED_END, 0 }, { 5, 1, KEYED_BEGIN, 64 }, { 6, 1, KEYED_END, 0 });
}

static void test_window_keeps_ids(void)
{
	g_autoptr(Timeline) timeline = timeline_of(
		(Mark[]){ { 10, 1, BEGIN, 0 }, { 30, 1, END, 0 }, { 40, 1, BEGIN, 0 }, { 50, 1, END, 0 }, { 0 } });
	g_assert_true(timeline_clip(timeline, 20, 100, NULL));
	g_autoptr(Executions) executions = executions_from_markers(timeline);
	g_assert_cmpuint(executions->finished->len, ==, 1);
	g_assert_cmpuint(executions_at(executions, 0)->id, ==, 2);
	g_assert_cmpuint(executions->filtered_out, ==, 1);
}

/* Execution i lasts 10 i, and every fourth spends that asleep. Events are lost during the third. */
static Timeline *hundred_executions(void)
{
	Scenario *scenario = scenario_new(5);
	ThreadId app = scenario_thread(scenario, "app-1");
	int64_t now_ns = 0;
	scenario_start(scenario, 0, app);
	for (int i = 1; i <= 100; i++) {
		scenario_mark(scenario, ++now_ns, app, BEGIN, 0);
		if (i == 3)
			trace_writer_add_event(scenario->writer,
			                       &(Event){ now_ns + 2, 1, .count = 1, .kind = EVENT_LOSS });
		if (i % 4)
			scenario_compute(scenario, &now_ns, app, 10 * i, "main");
		else
			scenario_sleep(scenario, &now_ns, app, 10 * i, "main Map<int,int>::grow(int,bool)");
		scenario_mark(scenario, now_ns, app, END, 0);
	}
	return scenario_finish(scenario, now_ns);
}

static void test_spread(void)
{
	g_autoptr(Timeline) timeline = hundred_executions();
	g_autoptr(Executions) executions = executions_from_markers(timeline);
	g_autoptr(Spread) spread = spread_new(executions);
	g_assert_cmpint(spread->p50_ns, ==, 500);
	g_assert_cmpint(spread->p99_ns, ==, 990);
	g_assert_cmpint(spread->max_ns, ==, 1000);
	g_assert_cmpfloat(spread->mean_ns, ==, 505);
	uint32_t binned = 0;
	for (guint i = 0; i < spread->bins->len; i++)
		binned += g_array_index(spread->bins, Bin, i).count;
	g_assert_cmpuint(binned, ==, 100);
	g_assert_cmpuint(executions->with_lost_events, ==, 1);
	g_assert_true(executions_by_id(executions, 3)->lost_events);
}

static void test_filters(void)
{
	static const struct {
		const char *text;
		unsigned count;
		const char *error;
	} cases[] = {
		{ "duration>900ns", 10, NULL },
		{ " >= 0.9 us ", 11, NULL },
		{ "duration<=p50", 50, NULL },
		{ "timer>0, duration<100ns", 2, NULL },
		{ "blocked>0 and id!=4", 24, NULL },
		{ "path.running>0", 75, NULL },
		{ "thread=app-*,id=7", 1, NULL },
		{ "under:Map<int,int>::grow(int,bool)>0,start<1us", 3, NULL },
		{ "under:Map<int,int>::grow>0", 25, NULL },
		{ "", 0, "is not a filter" },
		{ "duration", 0, "is not a filter" },
		{ "duration>", 0, "is not a filter" },
		{ "duraton>1ms", 0, "Did you mean duration" },
		{ "duration>10", 0, "is not a time" },
		{ "duration>p101", 0, "is not a percentile" },
		{ "faults>many", 0, "is not a count" },
		{ "thread>a", 0, "= or != only" },
		{ "under:Map>0", 0, "no execution spends time under" },
		{ "under:mian>0", 0, "Did you mean main" },
		{ "duration>1s", 0, "duration runs from 10 ns to 1.00 us" },
	};
	g_autoptr(Timeline) timeline = hundred_executions();
	g_autoptr(Executions) executions = executions_from_markers(timeline);
	g_autoptr(ExecutionTrees) trees = execution_trees_new(timeline, executions);
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autoptr(GError) error = NULL;
		g_autoptr(Filter) filter = filter_parse(cases[i].text, &error);
		g_autofree bool *matches = filter ? filter_apply(filter, trees, &error) : NULL;
		g_test_message("%s: %s", cases[i].text, error ? error->message : "");
		unsigned count = 0;
		for (uint32_t index = 0; matches && index < trees->count; index++)
			count += matches[index];
		g_assert_cmpuint(count, ==, cases[i].count);
		g_assert_true(cases[i].error ? error && strstr(error->message, cases[i].error) : !error);
	}
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/executions/pairing-by-thread", test_pairing_by_thread);
	g_test_add_func("/executions/pairing-by-key", test_pairing_by_key);
	g_test_add_func("/executions/window-keeps-ids", test_window_keeps_ids);
	g_test_add_func("/executions/spread", test_spread);
	g_test_add_func("/executions/filters", test_filters);
	return g_test_run();
}
