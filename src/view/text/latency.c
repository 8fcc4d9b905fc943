#include "view/text/latency.h"

#include "base/text.h"
#include "view/text/screen.h"

enum {
	MAX_PATHS = 5,
	MAX_PATH_FUNCTIONS = 3,
	MAX_ROUTE_NAMES = 10,
	MAX_DETAILS = 5,
	MAX_LAYERS = 10,
	MAX_INDENT = 24,
	HISTOGRAM_BINS = 10,
	BAR_COLUMNS = 30,
};

static const double MIN_PATH_SHARE = 0.01;
static const double MIN_FUNCTION_SHARE = 0.02;
static const double MIN_LAYER_SHARE = 0.001;
/* A system function or a recursive call that passes this much of its time to one callee gets no row of its own. */
static const double PASSING_SHARE = 0.95;

static bool enters_module(const ContextTree *tree, const Context *context)
{
	return context->module != context_get(tree, context->parent)->module && !context->inlined;
}

/* Whether it is part of the runtime that calls main() or a thread's function. */
static bool is_preamble(const ContextTree *tree, const Context *context)
{
	return !context_get(tree, context->culprit)->own && context->module && context->module->kind != MODULE_LABEL;
}

char *latency_route(const ContextTree *tree, ContextId context)
{
	g_autoptr(GPtrArray) names = g_ptr_array_new();
	bool has_own_code = context_get(tree, context_get(tree, context)->culprit)->own;
	for (const Context *at = context_get(tree, context); at->depth; at = context_get(tree, at->parent)) {
		bool telling = at->own ? !g_str_equal(at->name, "_start")
		                       : enters_module(tree, at) && !(has_own_code && is_preamble(tree, at));
		if (!names->len || (telling && names->pdata[names->len - 1] != at->name))
			g_ptr_array_add(names, (void *)at->name);
	}
	GString *route = g_string_new(NULL);
	for (guint i = names->len; i-- > 0;) {
		g_string_append_printf(route, "%s%s", (char *)names->pdata[i], i ? " > " : "");
		if (i > MAX_ROUTE_NAMES) {
			g_string_append(route, "... > ");
			i = MAX_ROUTE_NAMES - 1;
		}
	}
	return g_string_free(route, FALSE);
}

ShortText latency_call_count(const ContextLatency *sums)
{
	ShortText text;
	g_snprintf(text.text, sizeof text.text, "%s%s", sums->doubt ? "~" : "", format_count(sums->calls).text);
	return text;
}

static void print_path(const Screen *screen, const Latency *latency, const LatencyPath *path, guint rank)
{
	const ContextTree *tree = latency->timeline->contexts;
	g_autofree char *lead = g_strdup_printf("%2u. %8s %5s  ", rank, format_time(path->total_ns).text,
	                                        format_share((double)path->total_ns, (double)latency->total_ns).text);
	g_autofree char *route = latency_route(tree, path->leaf);
	screen_paragraph(screen, lead, "%s", route);

	g_autoptr(GString) detail = g_string_new("self time:");
	for (guint i = 0; i < MIN(path->functions->len, MAX_PATH_FUNCTIONS); i++) {
		const PathFunction *function = &g_array_index(path->functions, PathFunction, i);
		if (!i || (double)function->self_ns >= MIN_FUNCTION_SHARE * (double)path->total_ns)
			g_string_append_printf(detail, "%s %s %s", i ? "," : "",
			                       context_get(tree, function->context)->name,
			                       format_time(function->self_ns).text);
	}
	if (path->copies)
		g_string_append_printf(detail, "; with %u similar path%s", path->copies, plural(path->copies));
	screen_paragraph(screen, "                    ", "%s%s%s", screen->dim, detail->str, screen->plain);
}

static void print_paths(const Screen *screen, const Latency *latency)
{
	screen_heading(screen, "Hot paths");
	for (guint i = 0; i < MIN(latency->paths->len, MAX_PATHS); i++) {
		const LatencyPath *path = &g_array_index(latency->paths, LatencyPath, i);
		if (!i || (double)path->total_ns >= MIN_PATH_SHARE * (double)latency->total_ns)
			print_path(screen, latency, path, i + 1);
	}
}

static void print_states(const Screen *screen, const int64_t state_ns[SPAN_STATE_COUNT])
{
	for (int state = 0; state < SPAN_STATE_COUNT; state++)
		fprintf(screen->out, " %3.0f%%",
		        100.0 * (double)state_ns[state] / (double)MAX(states_sum_ns(state_ns), 1));
}

static void print_row(const Screen *screen, const Latency *latency, ContextId id, uint32_t indent)
{
	const ContextLatency *sums = latency_table_get(&latency->table, id);
	const Context *context = context_get(latency->timeline->contexts, id);
	fprintf(screen->out, "%8s %8s", format_time(sums->total_ns).text,
	        sums->self_ns ? format_time(sums->self_ns).text : "");
	bool has_calls = sums->calls && context->module && context->module->kind != MODULE_LABEL;
	fprintf(screen->out, "%s %8s", sums->doubt ? screen->dim : "", has_calls ? latency_call_count(sums).text : "");
	const int64_t lengths_ns[] = { sums->p50_ns, sums->p99_ns, sums->max_ns };
	for (size_t i = 0; i < G_N_ELEMENTS(lengths_ns); i++)
		fprintf(screen->out, " %8s",
		        !has_calls      ? ""
		        : lengths_ns[i] ? format_time(lengths_ns[i]).text
		                        : "brief");
	fputs(screen->plain, screen->out);
	print_states(screen, sums->state_ns);

	fprintf(screen->out, "  %*s", (int)MIN(indent, MAX_INDENT), "");
	if (indent > MAX_INDENT)
		fprintf(screen->out, "(%u) ", indent);
	fprintf(screen->out, "%s%s%s", context->own ? "" : screen->dim, context->name, screen->plain);
	if (context->module && context->module->kind == MODULE_KERNEL)
		fputs(" [kernel]", screen->out);
	fputc('\n', screen->out);
}

static bool is_passed_through(const Latency *latency, guint index)
{
	const ContextTree *tree = latency->timeline->contexts;
	const LatencyRow *row = &g_array_index(latency->rows, LatencyRow, index);
	const Context *context = context_get(tree, row->context);
	if (index + 1 == latency->rows->len || row[1].level <= row->level || (latency->options.function && !row->level))
		return false;
	const Context *caller = context_get(tree, context->parent);
	bool within_recursion =
		caller->name == context->name && context_get(tree, row[1].context)->name == context->name;
	bool within_system_code =
		!context->own && !caller->own && context->module && context->module->kind != MODULE_LABEL;
	return (within_recursion || within_system_code) &&
	       (double)latency_table_get(&latency->table, row[1].context)->total_ns >=
	               PASSING_SHARE * (double)latency_table_get(&latency->table, row->context)->total_ns;
}

/* Returns whether a count in doubt was printed. */
static bool print_tree(const Screen *screen, const Latency *latency)
{
	const ContextTree *tree = latency->timeline->contexts;
	screen_heading(screen, "%8s %8s %8s %8s %8s %8s %4s %4s %4s  %s", "total", "self", "calls", "p50", "p99", "max",
	               "run", "rdy", "blk", "function");
	g_autoptr(GArray) indents = g_array_new(FALSE, TRUE, sizeof(uint32_t));
	bool doubted = false;
	for (guint i = 0; i < latency->rows->len; i++) {
		const LatencyRow *row = &g_array_index(latency->rows, LatencyRow, i);
		uint32_t *indent = &g_array_index(g_array_set_size(indents, row->level + 2), uint32_t, row->level);
		bool shown = !is_passed_through(latency, i);
		indent[1] = indent[0] + shown;
		ContextId caller = context_get(tree, row->context)->parent;
		if (!row->level && caller) {
			g_autofree char *route = latency_route(tree, caller);
			screen_paragraph(screen, "", "%sfrom %s:%s", screen->dim, route, screen->plain);
		}
		if (shown)
			print_row(screen, latency, row->context, *indent);
		const ContextLatency *sums = latency_table_get(&latency->table, row->context);
		doubted |= shown && sums->calls && sums->doubt;
	}
	if (!latency->rows->len)
		fputs("No function has that much time. Lower --min.\n", screen->out);
	return doubted;
}

static void print_histogram(const Screen *screen, const Durations *durations)
{
	g_autoptr(GArray) bins = durations_bins(durations, HISTOGRAM_BINS);
	for (guint i = 0; bins->len > 1 && i < bins->len; i++) {
		const DurationBin *bin = &g_array_index(bins, DurationBin, i);
		fprintf(screen->out, "  %8s - %8s ", format_time(bin->from_ns).text, format_time(bin->to_ns).text);
		screen_bar(screen, (double)bin->count / (double)durations->count, BAR_COLUMNS);
		fprintf(screen->out, " %s\n", format_count(bin->count).text);
	}
}

static void print_details(const Screen *screen, const Latency *latency)
{
	for (guint i = 0, printed = 0; i < latency->rows->len && printed < MAX_DETAILS; i++) {
		const LatencyRow *row = &g_array_index(latency->rows, LatencyRow, i);
		if (row->level)
			continue;
		const ContextLatency *sums = latency_table_get(&latency->table, row->context);
		g_autofree char *route = latency_route(latency->timeline->contexts, row->context);
		screen_heading(screen, "%s", route);
		screen_paragraph(screen, "  ", "%s call%s took %s: at least %s and at most %s.",
		                 latency_call_count(sums).text, plural(sums->calls), format_time(sums->total_ns).text,
		                 format_time(sums->low_ns).text, format_time(sums->high_ns).text);
		print_histogram(screen, &sums->durations);
		printed++;
	}
}

static void print_layers(const Screen *screen, const Latency *latency)
{
	screen_heading(screen, "%8s %8s %17s %4s %4s %4s  %s", "self", "share", "with system code", "run", "rdy", "blk",
	               "layer");
	for (guint i = 0, printed = 0; i < latency->layers->len && printed < MAX_LAYERS; i++) {
		const LatencyLayer *layer = &g_array_index(latency->layers, LatencyLayer, i);
		int64_t own_ns = states_sum_ns(layer->own_state_ns);
		if ((double)MAX(layer->self_ns, own_ns) < MIN_LAYER_SHARE * (double)latency->total_ns)
			continue;
		fprintf(screen->out, "%8s %8s %17s", format_time(layer->self_ns).text,
		        format_share((double)layer->self_ns, (double)latency->total_ns).text,
		        own_ns ? format_time(own_ns).text : "");
		if (own_ns)
			print_states(screen, layer->own_state_ns);
		else
			fprintf(screen->out, "%15s", "");
		fprintf(screen->out, "  %s%s\n", layer->name, layer->kind == MODULE_PROGRAM ? " (program)" : "");
		printed++;
	}
}

static void print_notes(const Screen *screen, const Latency *latency, const char *arguments, bool doubted)
{
	const char *function = latency->options.function;
	fputc('\n', screen->out);
	screen_paragraph(screen, "", "%srun: on a CPU. rdy: ready, but waiting for a CPU. blk: blocked.%s", screen->dim,
	                 screen->plain);
	if (doubted)
		screen_paragraph(screen, "~ ",
		                 "These calls are too short or too close together to be counted or timed one by one. "
		                 "Their total holds. 'record -F' and 'record --syscalls' see more, and "
		                 "'record --execution FUNCTION' is exact.");
	if (!latency->timeline->has_schedule)
		screen_paragraph(screen, "", "This trace has samples alone, so time off the CPU has no stack.");
	g_autofree char *word = text_shell_word(function ? function : "FUNCTION");
	if (function)
		fprintf(screen->out, "Why some calls are slower: whyslow compare%s --execution %s\n", arguments, word);
	else
		fprintf(screen->out, "Bounds and a histogram for one function: whyslow latency%s --function %s\n",
		        arguments, word);
}

void latency_print(const Latency *latency, const char *arguments, FILE *out)
{
	if (latency->options.baseline) {
		latency_print_changes(latency, out);
		return;
	}
	Screen screen = screen_for(out);
	const char *function = latency->options.function;
	screen_paragraph(&screen, "", "Calls inferred from stacks, sampled every %s: %s %s%s.",
	                 format_time(latency->timeline->sample_period_ns).text, format_time(latency->total_ns).text,
	                 function ? "in " : "over all threads", function ? function : "");
	if (function)
		print_details(&screen, latency);
	print_paths(&screen, latency);
	bool doubted = print_tree(&screen, latency);
	print_layers(&screen, latency);
	print_notes(&screen, latency, arguments, doubted);
}
