#include "view/text/summary.h"

#include "base/units.h"
#include "view/words/bottlenecks.h"
#include "view/words/findings.h"
#include "view/words/phrases.h"
#include "view/words/requests.h"
#include "view/words/summary.h"

enum {
	BAR_COLUMNS = 24,
	MAX_STUCK_SHOWN = 12,
};

static const double LEAST_ROW_SHARE = 0.005;

void summary_print_wall(const Screen *screen, const Bottlenecks *bottlenecks)
{
	double duration_ns = (double)timeline_duration_ns(bottlenecks->timeline);
	g_autoptr(GArray) wall = phrase_wall_shares(bottlenecks);
	if (wall->len)
		screen_heading(screen, "Where the wall time went");
	for (guint i = 0; i < wall->len; i++) {
		const WallShare *row = &g_array_index(wall, WallShare, i);
		if ((double)row->ns < LEAST_ROW_SHARE * duration_ns)
			break;
		fprintf(screen->out, "  %5s %8s  ", format_share((double)row->ns, duration_ns).text,
		        format_time(row->ns).text);
		screen_bar(screen, (double)row->ns / duration_ns, screen->width < 80 ? BAR_COLUMNS / 4 : BAR_COLUMNS);
		fprintf(screen->out, "  %s\n", row->label);
	}
}

static void print_stuck(const Screen *screen, const Timeline *timeline, const GArray *stuck)
{
	screen_heading(screen, "Threads still waiting");
	for (guint i = 0; i < MIN(stuck->len, MAX_STUCK_SHOWN); i++) {
		const StuckThreads *group = &g_array_index(stuck, StuckThreads, i);
		g_autofree char *line = stuck_threads_phrase(timeline, group);
		g_autofree char *outline =
			stack_outline(timeline->contexts, timeline_context(timeline, group->span->stack));
		screen_paragraph(screen, "  ", "%s", line);
		if (outline)
			screen_paragraph(screen, "      ", "%s%s%s", screen->dim, outline, screen->plain);
	}
	if (stuck->len > MAX_STUCK_SHOWN)
		fprintf(screen->out, "  and %u more, which --json lists\n", stuck->len - MAX_STUCK_SHOWN);
}

void summary_print(const Summary *summary, FILE *out)
{
	Screen screen = screen_for(out);
	g_autofree char *headline = summary_headline(summary), *verdict = summary_verdict(summary);
	g_autoptr(GPtrArray) caveats = summary_caveats(summary);
	screen_paragraph(&screen, "", "%s%s%s", screen.bold, headline, screen.plain);
	g_autofree char *service = service_headline(summary);
	if (service)
		screen_paragraph(&screen, "", "%s", service);
	if (!summary->service_leads)
		summary_print_wall(&screen, summary->bottlenecks);

	screen_heading(&screen, "Findings");
	if (verdict)
		screen_paragraph(&screen, "  ", "%s", verdict);
	for (guint i = 0; i < summary->findings->len; i++) {
		const Finding *finding = &g_array_index(summary->findings, Finding, i);
		g_autofree char *number = g_strdup_printf("  %u. ", i + 1);
		g_autofree char *sentence = finding_sentence(summary, finding),
				*command = finding_command(summary, finding);
		screen_paragraph(&screen, number, "%s", sentence);
		if (command)
			fprintf(out, "     %s$ %s%s\n", screen.accent, command, screen.plain);
	}
	if (summary->service_leads)
		summary_print_wall(&screen, summary->bottlenecks);
	if (summary->hang)
		print_stuck(&screen, summary->timeline, summary->hang->stuck);

	if (caveats->len)
		screen_heading(&screen, "Keep in mind");
	for (guint i = 0; i < caveats->len; i++)
		screen_paragraph(&screen, "  - ", "%s%s%s", screen.warning, (const char *)caveats->pdata[i],
		                 screen.plain);
}
