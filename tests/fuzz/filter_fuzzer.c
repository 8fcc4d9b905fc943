/* The syntax of --fast and --slow, and of times. */
#include "analysis/executions_filter.h"
#include "base/units.h"
#include "fuzz/fuzz.h"
#include "support/scenario.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	static ExecutionTrees *trees;
	if (!trees)
		trees = execution_trees_new(scenario_random(1, 200, 0), NULL);

	g_autofree char *text = g_strndup((const char *)bytes, size);
	int64_t ns = 0;
	g_assert_true(!parse_time(text ? text : "", 0, &ns, NULL) || ns >= 0);
	g_autoptr(GError) error = NULL;
	g_autoptr(Filter) filter = filter_parse(text ? text : "", &error);
	g_autofree bool *matches = filter ? filter_apply(filter, trees, &error) : NULL;
	g_assert_true(!matches != !error);
	return 0;
}
