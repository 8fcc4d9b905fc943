#include "view/text/edges.h"

#include "base/text.h"
#include "base/units.h"
#include "timeline/places.h"

#include <inttypes.h>

enum {
	FUNCTION_COLUMNS = 30,
	TARGETS_SHOWN = 4,
	/* Below this, the luck of the draw shows in the counts of any program that has phases. */
	ENOUGH_BURSTS = 100,
};

char *edges_describe_coverage(const BurstTotals *totals)
{
	uint64_t sampled_ns = totals->covered_ns + totals->kernel_ns + totals->untranslatable_ns + totals->refused_ns +
	                      totals->unready_ns;
	const struct {
		uint64_t ns;
		const char *where;
	} parts[] = {
		{ totals->kernel_ns, "in system calls" },
		{ totals->untranslatable_ns, "in generated or modified code" },
		{ totals->refused_ns, "in threads that were left alone" },
		{ totals->unready_ns, "in code that was not translated in time" },
		{ totals->cpu_ns - MIN(totals->cpu_ns, sampled_ns), "in threads that no burst reached" },
	};
	GString *text = g_string_new(NULL);
	g_string_printf(text, "Bursts cover %s of %s of CPU time",
	                format_share(totals->covered_ns, totals->cpu_ns).text, format_time(totals->cpu_ns).text);
	const char *joint = "; %s was %s";
	for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
		if (parts[i].ns <= totals->cpu_ns / 100)
			continue;
		g_string_append_printf(text, joint, format_share(parts[i].ns, totals->cpu_ns).text, parts[i].where);
		joint = ", %s %s";
	}
	return g_string_free(g_string_append_c(text, '.'), false);
}

char *edges_doubt_coverage(const Trace *trace)
{
	BurstTotals totals;
	if (!burst_totals_read(trace, &totals) || !totals.burst_count)
		return NULL;
	if (burst_totals_are_thin(&totals)) {
		g_autofree char *coverage = edges_describe_coverage(&totals);
		bool is_unready = totals.unready_ns > totals.untranslatable_ns + totals.refused_ns;
		return g_strdup_printf(
			"these counts are not to be trusted, as they leave out much of the program. %s%s", coverage,
			is_unready ? " Record for longer, with a larger --budget, or with this trace as --prefill."
				   : "");
	}
	if (!burst_totals_are_cold(&totals))
		return NULL;
	return g_strdup_printf(
		"these counts can be several times too low, and shares between functions are rough. The "
		"code is so wide that bursts spent %s of their time on blocks that they had not yet run. "
		"Ratios at one site hold. Record with a longer --burst and a larger --budget.",
		format_share(totals.cold_ns, totals.covered_ns).text);
}

static void print_position(const Screen *screen, const CodeSite *site)
{
	if (site->line)
		fprintf(screen->out, "%s%s:%u%s", screen->dim, place_file_name(site->file), site->line, screen->plain);
	else if (*site->module->name)
		fprintf(screen->out, "%s%s+0x%" PRIx64 "%s", screen->dim, site->module->name, site->address,
		        screen->plain);
}

static void print_site(const Screen *screen, const CodeSite *site)
{
	fputs("  ", screen->out);
	screen_cell(screen, site->function, FUNCTION_COLUMNS);
	fputs("  ", screen->out);
	print_position(screen, site);
	fputc('\n', screen->out);
}

/* Returns how many rows to show. */
static guint begin_table(const Screen *screen, const char *title, const char *columns, const GArray *rows,
                         unsigned limit)
{
	if (rows->len == 0)
		return 0;
	if (rows->len > limit)
		screen_heading(screen, "%s (%u of %s)", title, limit, format_count(rows->len).text);
	else
		screen_heading(screen, "%s", title);
	fprintf(screen->out, "%s%s%s\n", screen->dim, columns, screen->plain);
	return MIN(rows->len, limit);
}

static void print_branches(const Screen *screen, const EdgeReport *report, unsigned limit)
{
	guint shown = begin_table(screen, "Branches", "      runs   share   taken  in", report->branches, limit);
	for (guint i = 0; i < shown; i++) {
		const BranchRow *row = &g_array_index(report->branches, BranchRow, i);
		double runs = (double)row->taken + row->not_taken;
		fprintf(screen->out, "  %8s  %6s  %5.1f%%", format_estimate(runs).text,
		        format_share(runs, report->branch_total).text, runs ? 100 * (row->taken / runs) : 0);
		print_site(screen, &row->site);
	}
}

static void print_loops(const Screen *screen, const EdgeReport *report, unsigned limit)
{
	guint shown = begin_table(screen, "Loops", "  iterations    trips each  in", report->loops, limit);
	for (guint i = 0; i < shown; i++) {
		const LoopRow *row = &g_array_index(report->loops, LoopRow, i);
		fprintf(screen->out, "  %10s  %12s", format_estimate(row->iterations).text,
		        row->trips ? format_estimate(row->trips).text : "unknown");
		print_site(screen, &row->site);
	}
}

static void print_calls(const Screen *screen, const EdgeReport *report, unsigned limit)
{
	guint shown =
		begin_table(screen, "Calls", "     calls  to                              from", report->calls, limit);
	for (guint i = 0; i < shown; i++) {
		const TransferRow *row = &g_array_index(report->calls, TransferRow, i);
		fprintf(screen->out, "  %8s  ", format_estimate(row->count).text);
		screen_cell(screen, row->target.real_function, FUNCTION_COLUMNS);
		print_site(screen, &row->site);
	}
}

static void print_indirect(const Screen *screen, const EdgeReport *report, unsigned limit)
{
	guint shown = begin_table(screen, "Indirect calls and jumps", "      runs  kind  in", report->indirect, limit);
	for (guint i = 0; i < shown; i++) {
		const IndirectRow *row = &g_array_index(report->indirect, IndirectRow, i);
		fprintf(screen->out, "  %8s  %s", format_estimate(row->count).text, row->is_jump ? "jump" : "call");
		print_site(screen, &row->site);
		for (guint j = 0; j < MIN(row->targets->len, TARGETS_SHOWN); j++) {
			const TransferRow *target = &g_array_index(row->targets, TransferRow, j);
			fprintf(screen->out, "  %14s  -> %s  ", format_share(target->count, row->count).text,
			        row->is_jump ? target->target.function : target->target.real_function);
			print_position(screen, &target->target);
			fputc('\n', screen->out);
		}
		if (row->targets->len > TARGETS_SHOWN)
			fprintf(screen->out, "%18sand %u more\n", "", row->targets->len - TARGETS_SHOWN);
	}
}

static const char *caveat(const EdgeReport *report)
{
	if (burst_totals_are_thin(&report->totals))
		return "";
	if (report->totals.unready_ns > report->totals.covered_ns / 4)
		return " The counts therefore favour small loops over code that is spread widely: record for longer, "
		       "or with a larger --budget, or pass this trace to --prefill.";
	if (report->batch_count < ENOUGH_BURSTS)
		return " So few bursts can miss a phase of the program: record for longer, or with a larger --budget.";
	return "";
}

char *edges_headline(const EdgeReport *report)
{
	if (!report->has_totals)
		return g_strdup_printf("From %s recorded branches. The counts are of those, and not of the whole run.",
		                       format_count(report->observed_branches).text);
	g_autofree char *coverage = edges_describe_coverage(&report->totals);
	return g_strdup_printf("Estimated from %s branches in %s burst%s. %s%s",
	                       format_count(report->observed_branches).text, format_count(report->batch_count).text,
	                       plural(report->batch_count), coverage, caveat(report));
}

void edges_print(const Screen *screen, const EdgeReport *report, unsigned limit)
{
	g_autofree char *headline = edges_headline(report);
	screen_paragraph(screen, "", "%s", headline);
	print_branches(screen, report, limit);
	print_loops(screen, report, limit);
	print_indirect(screen, report, limit);
	print_calls(screen, report, limit);
}
