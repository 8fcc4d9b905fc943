#include "view/text/executions.h"

#include "analysis/compare/compare.h"
#include "base/text.h"
#include "base/units.h"

#include <math.h>

enum {
	BAR_COLUMNS = 50
};

static void print_title(const Screen *screen, const Executions *executions, const Spread *spread)
{
	const char *definition = executions->definition;
	screen_paragraph(screen, "", "%s%s execution%s%s%s%s%s", screen->bold, format_count(spread->count).text,
	                 plural(spread->count), screen->plain, *definition ? " (" : "", definition,
	                 *definition ? ")" : "");
	const struct {
		const char *name;
		int64_t ns;
		uint32_t least_count;
	} figures[] = {
		{ "min", spread->min_ns, 1 },
		{ "p50", spread->p50_ns, 1 },
		{ "p90", spread->p90_ns, 10 },
		{ "p99", spread->p99_ns, 100 },
		{ "p99.9", spread->p999_ns, 1000 },
		{ "max", spread->max_ns, 1 },
		{ "mean", llround(spread->mean_ns), 1 },
	};
	for (int row = 0; row < 2; row++) {
		fputc('\n', screen->out);
		for (size_t i = 0; i < G_N_ELEMENTS(figures); i++)
			if (spread->count >= figures[i].least_count)
				fprintf(screen->out, " %8s", row ? format_time(figures[i].ns).text : figures[i].name);
	}
	fputc('\n', screen->out);
}

static void print_histogram(const Screen *screen, const Spread *spread)
{
	uint32_t tallest = 1;
	for (guint i = 0; i < spread->bins->len; i++)
		tallest = MAX(tallest, g_array_index(spread->bins, Bin, i).count);
	screen_heading(screen, "%9s %9s %9s", "From", "To", "Count");
	for (guint i = 0; i < spread->bins->len; i++) {
		const Bin *bin = &g_array_index(spread->bins, Bin, i);
		fprintf(screen->out, "%9s %9s %9s%s", format_time(bin->from_ns).text, format_time(bin->to_ns).text,
		        format_count(bin->count).text, bin->count ? "  " : "");
		screen_bar(screen, 1, (int)ceil((double)bin->count / tallest * MIN(BAR_COLUMNS, screen->width - 32)));
		fputc('\n', screen->out);
	}
}

static void print_kinds(const Screen *screen, const Kinds *kinds, unsigned top)
{
	screen_heading(screen, "%9s %8s %8s %8s %8s %8s  %s", "Count", "Total", "p50", "p90", "p99", "Max", "Name");
	for (const Kind *kind = kinds->at; kind < kinds->at + MIN(top, kinds->count); kind++)
		fprintf(screen->out, "%9s %8s %8s %8s %8s %8s  %s\n", format_count(kind->count).text,
		        format_time(llround(kind->total_ns)).text, format_time(kind->p50_ns).text,
		        kind->count >= 10 ? format_time(kind->p90_ns).text : "-",
		        kind->count >= 100 ? format_time(kind->p99_ns).text : "-", format_time(kind->max_ns).text,
		        kind->name);
	if (kinds->count > top)
		fprintf(screen->out, "%9s and %s more, which --top shows\n", "", format_count(kinds->count - top).text);
}

static void print_slowest(const Screen *screen, const Executions *executions, const Spread *spread, unsigned top)
{
	g_autoptr(PathTotals) totals = path_totals_new(executions->timeline);
	screen_heading(screen, "%7s %8s %8s %8s %8s %8s %8s %6s  %s", "Slowest", "Start", "Duration", "Running",
	               "Runnable", "Blocked", "Switches", "Faults", executions->kinds ? "Name" : "Thread");
	for (uint32_t rank = 1; rank <= MIN(top, spread->count); rank++) {
		uint32_t index = spread->order[spread->count - rank];
		const Execution *execution = executions_at(executions, index);
		ExecutionTimes times = path_totals_of(totals, execution);
		fprintf(screen->out, "%7u %8s %8s", execution->id, format_time(execution->start_ns).text,
		        format_time(execution->duration_ns).text);
		for (int state = 0; state < SPAN_STATE_COUNT; state++)
			fprintf(screen->out, " %8s", times.own_ns[state] ? format_time(times.own_ns[state]).text : "0");
		fprintf(screen->out, " %8s %6s  %s%s\n", format_count(times.switches).text,
		        execution->faults == FAULTS_UNKNOWN ? "-" : format_count(execution->faults).text,
		        executions->kinds ? executions->kinds->at[executions->kinds->of[index]].name
		                          : executions->timeline->threads[execution->thread].name,
		        execution->lost_events ? " (lost events)" : "");
	}
}

void executions_print(const Screen *screen, const Executions *executions, const Spread *spread, unsigned top,
                      const char *arguments)
{
	print_title(screen, executions, spread);
	if (spread->count > 1)
		print_histogram(screen, spread);
	if (executions->kinds)
		print_kinds(screen, executions->kinds, top);
	print_slowest(screen, executions, spread, top);
	fputc('\n', screen->out);
	if (spread->count >= MIN_EXECUTIONS_TO_SPLIT)
		fprintf(screen->out, "Why the slow ones are slow:   whyslow compare%s\n", arguments);
	fprintf(screen->out, "What the slowest waited for:  whyslow path%s --id %u\n", arguments,
	        executions_at(executions, spread->order[spread->count - 1])->id);
}
