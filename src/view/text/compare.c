#include "view/text/compare.h"

#include "base/units.h"
#include "view/words/chains.h"
#include "view/words/executions.h"

#include <math.h>

static void print_theme(const Screen *screen, const Comparison *comparison, const Score *score, unsigned number)
{
	const Causes *causes = comparison->causes;
	g_autofree char *lead = score_is_cause(score) ? g_strdup_printf("%3u. ", number) : g_strdup("   - ");
	g_autofree char *sentence = comparison_theme_sentence(comparison, score);
	g_autofree char *outline =
		chain_outline(causes_at(causes, causes_theme(causes, score->index)->main_cause)->example);
	screen_paragraph(screen, lead, "%s", sentence);
	screen_paragraph(screen, "     ", "%s%s%s", screen->dim, outline, screen->plain);
}

static void print_themes(const Screen *screen, const Comparison *comparison, bool causes, const char *heading)
{
	g_autoptr(GPtrArray) told = comparison_told_themes(comparison, causes);
	if (told->len && heading)
		screen_heading(screen, "%s", heading);
	else if (told->len)
		fputc('\n', screen->out);
	for (guint i = 0; i < told->len; i++)
		print_theme(screen, comparison, told->pdata[i], i + 1);
}

static void print_row(const Screen *screen, const char *name, double fast_ns, double slow_ns)
{
	fprintf(screen->out, "  %-20s %10s %10s", name, format_time(llround(fast_ns)).text,
	        format_time(llround(slow_ns)).text);
	g_autofree char *change =
		g_strconcat(slow_ns > fast_ns ? "+" : "", format_time(llround(slow_ns - fast_ns)).text, NULL);
	fprintf(screen->out, " %11s\n", change);
}

static void print_states(const Screen *screen, const Comparison *comparison)
{
	const Group *fast = &comparison->groups.fast, *slow = &comparison->groups.slow;
	bool two = comparison_has_two_recordings(comparison);
	screen_heading(screen, "%-22s %10s %10s %11s", "On the critical path", two ? "Before" : "Fast",
	               two ? "After" : "Slow", "Difference");
	for (int state = 0; state < LEAF_STATE_COUNT; state++)
		if (comparison_tells_state(comparison, state))
			print_row(screen, state_name(state), fast->path_ns[state], slow->path_ns[state]);
	print_row(screen, "total", fast->mean_ns, slow->mean_ns);
}

void compare_print(const Screen *screen, const Comparison *comparison, const char *arguments)
{
	g_autofree char *headline = comparison_headline(comparison);
	g_autofree char *remainder = comparison_remainder_sentence(comparison);
	g_autofree char *split = comparison_split_sentence(comparison);
	screen_paragraph(screen, "", "%s%s%s", screen->bold, headline, screen->plain);
	print_themes(screen, comparison, true, NULL);
	if (remainder) {
		fputc('\n', screen->out);
		screen_paragraph(screen, "", "%s", remainder);
	}
	print_themes(screen, comparison, false, "Time that only moved");
	print_states(screen, comparison);
	fputc('\n', screen->out);
	screen_paragraph(screen, "", "%s", split);
	g_autofree char *estimate = comparison_estimate_sentence(comparison);
	if (estimate)
		screen_paragraph(screen, "", "%s", estimate);
	if (comparison->example)
		fprintf(screen->out, "To see one execution with the first cause: whyslow path%s --id %u\n", arguments,
		        comparison->example->id);
}
