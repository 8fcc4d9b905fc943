/*
 * BOLT's pre-aggregated profile, which `perf2bolt --pa` reads. A line "B FROM TO COUNT MISPREDICTED" is a taken
 * branch, and "F FIRST LAST COUNT" is code that ran straight through. Address 0 is outside the binary.
 */
#include "analysis/edges/edges.h"
#include "export/export.h"

#include <inttypes.h>
#include <math.h>

static void write_edge(FILE *out, const Edge *edge, ModuleId module)
{
	uint64_t from = edge->from_module == module ? edge->from : 0, to = edge->to_module == module ? edge->to : 0;
	long long count = llround(edge->estimate);
	if (count == 0 || (edge->from_module != module && edge->to_module != module))
		return;
	if (edge->kind == EDGE_BLOCK || edge->kind == EDGE_NOT_TAKEN)
		fprintf(out, "F %" PRIx64 " %" PRIx64 " %lld\n", from,
		        to - (edge->kind == EDGE_BLOCK && !edge->runs_on), count);
	else
		fprintf(out, "B %" PRIx64 " %" PRIx64 " %lld 0\n", from, to, count);
}

bool export_bolt(const Timeline *timeline, const ExportOptions *options, FILE *out, GError **error)
{
	g_autoptr(EdgeSet) set = edges_of_timeline(timeline, error);
	ModuleId module = set ? edges_choose_module(timeline->trace, set, options->module, error) : 0;
	for (guint i = 0; module && i < set->edges->len; i++)
		write_edge(out, &g_array_index(set->edges, Edge, i), module);
	return module != 0;
}
