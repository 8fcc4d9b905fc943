/* Brendan Gregg's folded stacks: "thread;outer;...;inner NANOSECONDS". */
#include "analysis/weights.h"
#include "export/export.h"

#include <inttypes.h>

static int compare_contexts(const void *a, const void *b, void *tree)
{
	return context_compare(tree, *(const ContextId *)a, *(const ContextId *)b);
}

/* The format has no escapes. A trace's names hold no line breaks, which leaves only the separator to replace. */
static void print_line(FILE *out, const ContextTree *tree, ContextId context, int64_t ns)
{
	g_autoptr(GPtrArray) names = context_names(tree, context);
	for (guint i = 0; i < names->len; i++) {
		const char *name = names->pdata[i];
		for (name = *name ? name : "[unnamed]"; *name; name++)
			putc_unlocked(*name == ';' ? ':' : *name, out);
		putc_unlocked(i + 1 < names->len ? ';' : ' ', out);
	}
	fprintf(out, "%" PRId64 "\n", ns);
}

bool export_folded(const Timeline *timeline, const ExportOptions *options, FILE *out, G_GNUC_UNUSED GError **error)
{
	ContextTree *tree = timeline->contexts;
	g_autoptr(GArray) weights = weights_collect(timeline, options->weight);
	g_autoptr(GArray) totals_ns = g_array_new(FALSE, TRUE, sizeof(int64_t));
	g_autoptr(GArray) lines = g_array_new(FALSE, FALSE, sizeof(ContextId));
	for (guint i = 0; i < weights->len; i++) {
		const StackWeight *weight = &g_array_index(weights, StackWeight, i);
		ContextId thread = context_append_label(tree, CONTEXT_ROOT, timeline_name(timeline, weight->name));
		ContextId context = weight_context(timeline, thread, weight);
		g_array_set_size(totals_ns, context_count(tree));
		if (!g_array_index(totals_ns, int64_t, context))
			g_array_append_val(lines, context);
		g_array_index(totals_ns, int64_t, context) += weight->ns;
	}

	g_array_sort_with_data(lines, compare_contexts, tree);
	for (guint i = 0; i < lines->len; i++) {
		ContextId context = g_array_index(lines, ContextId, i);
		print_line(out, tree, context, g_array_index(totals_ns, int64_t, context));
	}
	return true;
}
