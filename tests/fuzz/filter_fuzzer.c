/* The syntax of --fast and --slow, and of times. */
#include "analysis/compare/filter.h"
#include "base/units.h"
#include "fuzz/fuzz.h"
#include "support/requests.h"

static ExecutionTrees *some_requests(void)
{
	Scenario *scenario = scenario_new(10);
	ThreadId thread = scenario_thread(scenario, "reader");
	scenario_start(scenario, 0, thread);
	int64_t now_ns = 0;
	for (int i = 1; i <= 8; i++) {
		scenario_mark(scenario, now_ns, thread, MARKER_BEGIN, 0);
		scenario_compute(scenario, &now_ns, thread, 30, "main parse");
		scenario_sleep(scenario, &now_ns, thread, 10 * i, "main fetch");
		scenario_mark(scenario, now_ns++, thread, MARKER_END, 0);
	}
	Timeline *timeline = scenario_finish(scenario, now_ns);
	return execution_trees_new(timeline, executions_from_markers(timeline));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	static ExecutionTrees *trees;
	if (!trees)
		trees = some_requests();

	g_autofree char *text = g_strndup((const char *)bytes, size);
	int64_t ns = 0;
	g_assert_true(!parse_time(text ? text : "", 0, &ns, NULL) || ns >= 0);
	g_autoptr(GError) error = NULL;
	g_autoptr(Filter) filter = filter_parse(text ? text : "", &error);
	g_autofree bool *matches = filter ? filter_apply(filter, trees, &error) : NULL;
	g_assert_true(!matches != !error);
	return 0;
}
