#include "view/text/hot/hot.h"

#include "base/text.h"
#include "timeline/places.h"
#include "view/words/hot.h"

#include <inttypes.h>

enum {
	FIGURE_COLUMNS = 42,
	NOTABLE_FRACTION = 200,
	FEW_SAMPLES = 100,
};

typedef struct {
	const Screen *screen;
	const HotProfile *profile;
	unsigned limit;
	GString *marks;
} Page;

typedef char *(*Describe)(const HotProfile *profile, const HotRow *row);

static ShortText share_of(const HotProfile *profile, int64_t amount)
{
	return format_share((double)amount, (double)profile->total);
}

static char *describe_function(G_GNUC_UNUSED const HotProfile *profile, const HotRow *row)
{
	GString *text = g_string_new(row->location->function);
	if (row->module->kind == MODULE_KERNEL)
		g_string_append(text, " [kernel]");
	else if (row->module->kind == MODULE_LIBRARY && !place_is_unnamed(row->location->function))
		g_string_append_printf(text, " [%s]", row->module->name);
	if (row->caller && row->from_caller * 2 > row->figures.self) {
		g_autofree char *caller = place_describe(row->caller);
		g_string_append_printf(text, ", %sunder %s",
		                       row->from_caller * 10 < row->figures.self * 9 ? "mostly " : "", caller);
	} else if (row->host) {
		g_string_append_printf(text, ", inlined in %s", row->host->function);
	}
	return g_string_free(text, FALSE);
}

static char *describe_line(G_GNUC_UNUSED const HotProfile *profile, const HotRow *row)
{
	if (!*row->location->file || !row->location->line)
		return NULL;
	return g_strdup_printf("%s:%u in %s", place_file_name(row->location->file), row->location->line,
	                       row->location->function);
}

static char *describe_instruction(const HotProfile *profile, const HotRow *row)
{
	if (!row->instruction)
		return NULL;
	g_autofree char *code = code_map_disassemble(profile->code, row->instruction),
			*place = place_describe(row->location);
	return g_strdup_printf("%-24s %" PRIx64 " in %s", code, row->address, place);
}

static void print_row(Page *page, const HotFigures *figures, const char *label)
{
	const Screen *screen = page->screen;
	const HotProfile *profile = page->profile;
	double percent = 100 / (double)profile->total;
	int decimals = (double)figures->high * percent < 9.95;
	g_autofree char *interval = g_strdup_printf("%.*f-%.*f%%", decimals, (double)figures->low * percent, decimals,
	                                            (double)figures->high * percent);
	g_string_append_c(page->marks, hot_mark(figures));
	fprintf(screen->out, "%10s %s%6s%s%c %s%12s%s %6s    ", hot_format_amount(profile, figures->self).text,
	        screen->bold, share_of(profile, figures->self).text, screen->plain, hot_mark(figures), screen->dim,
	        interval, screen->plain, share_of(profile, figures->raw).text);
	screen_cell(screen, label, MIN(g_utf8_strlen(label, -1), 2 * screen->width - FIGURE_COLUMNS));
	fputc('\n', screen->out);
}

/* Past the limit, a row is still shown if the samples alone would have ranked it high. */
static void print_table(Page *page, const char *title, const GArray *rows, unsigned limit, Describe describe)
{
	const HotProfile *profile = page->profile;
	unsigned shown = 0;
	int64_t least_shown = 0;
	for (guint i = 0; i < rows->len; i++) {
		const HotRow *row = &g_array_index(rows, HotRow, i);
		bool ranks = shown < limit &&
		             row->figures.self >= profile->total / MAX(NOTABLE_FRACTION, 20 * (int64_t)limit);
		bool misleads = row->figures.raw > MAX(least_shown, profile->total / 20);
		g_autofree char *label = ranks || misleads ? describe(profile, row) : NULL;
		if (!label)
			continue;
		if (!shown++)
			screen_heading(page->screen, "%17s  %12s %6s    %s", "corrected", "95% interval", "raw", title);
		least_shown = ranks ? row->figures.self : least_shown;
		print_row(page, &row->figures, label);
	}
}

static void print_loops(const Page *page)
{
	const HotProfile *profile = page->profile;
	if (profile->loops->len)
		screen_heading(page->screen, "Loops, fitted with a skid of %u cycles", profile->skid_cycles);
	for (guint i = 0; i < MIN(profile->loops->len, page->limit); i++) {
		const CountedLoop *loop = &g_array_index(profile->loops, CountedLoop, i);
		g_autofree char *place = place_describe(loop->location);
		g_autofree char *fit = g_strdup_printf(" (%u path%s, residual %.1f%%, sensitivity %.1f%%)",
		                                       loop->path_count, plural(loop->path_count),
		                                       100 * loop->fit.residual, 100 * loop->fit.sensitivity);
		screen_paragraph(page->screen, "  ", "%s: %s%s", place, hot_verdict_term(loop->verdict).phrase,
		                 loop->path_count ? fit : "");
	}
}

static void print_next_steps(const Page *page, const char *arguments)
{
	const HotProfile *profile = page->profile;
	const Screen *screen = page->screen;
	g_autofree const char **events = tally_counter_names(profile->timeline->trace);
	for (const char **event = events; *event && !profile->event; event++) {
		g_autofree char *word = text_shell_word(*event);
		fprintf(screen->out, "Also recorded: %swhyslow hot%s --event %s%s\n", screen->accent, arguments, word,
		        screen->plain);
	}
	for (guint i = 0; i < profile->functions->len; i++) {
		const HotRow *row = &g_array_index(profile->functions, HotRow, i);
		if (!profile->code->by_frame[row->frame])
			continue;
		g_autofree char *name = text_shell_word(row->location->function);
		g_autofree char *event = profile->event ? text_shell_word(profile->event) : NULL;
		fprintf(screen->out, "Look closer: %swhyslow hot%s%s%s --annotate %s%s\n", screen->accent, arguments,
		        event ? " --event " : "", event ?: "", name, screen->plain);
		return;
	}
}

void hot_print(const Screen *screen, const HotProfile *profile, const char *arguments, unsigned limit)
{
	g_autoptr(GString) marks = g_string_new(NULL);
	Page page = { screen, profile, limit, marks };
	screen_paragraph(screen, "", "%s%s%s%s, from %s sample%s.%s", screen->bold,
	                 hot_format_amount(profile, profile->total).text, profile->event ? " " : " of CPU time",
	                 profile->event ?: "", format_count(profile->samples).text, plural(profile->samples),
	                 screen->plain);
	if (!profile->samples || !profile->total) {
		screen_paragraph(screen, "", "There is nothing to rank. %s",
		                 profile->event ? "The event did not occur often enough."
		                                : "The threads hardly ran, or the trace has no timer samples. For "
		                                  "where they waited, run 'whyslow report'.");
		print_next_steps(&page, arguments);
		return;
	}
	print_table(&page, "function", profile->functions, limit, describe_function);
	print_table(&page, "line", profile->lines, limit, describe_line);
	print_table(&page, "instruction", profile->instructions, (limit + 1) / 2, describe_instruction);
	print_loops(&page);
	fputc('\n', screen->out);
	hot_print_legend(screen, marks->str);
	hot_print_caveats(screen, profile);
	if (profile->samples < FEW_SAMPLES)
		screen_paragraph(screen, "", "So few samples say little: record for longer, or with a higher -F.");
	print_next_steps(&page, arguments);
}
