#include "view/text/summary.h"

#include "base/units.h"
#include "timeline/ownership.h"
#include "timeline/places.h"
#include "view/words/findings.h"
#include "view/words/phrases.h"
#include "view/words/requests.h"
#include "view/words/summary.h"

enum {
	BAR_COLUMNS = 24,
	MAX_STUCK_SHOWN = 12,
	MAX_FRAMES_SHOWN = 12,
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

void summary_print_stack(const Screen *screen, const char *lead, const ContextTree *tree, ContextId context)
{
	g_autoptr(GPtrArray) names = g_ptr_array_new();
	guint outermost = 0, innermost = 0; /* Of the program's own frames, counting from 1 at the inner end. */
	for (const Context *frame = context_get(tree, context);
	     frame->depth && !g_str_has_prefix(frame->name, "__libc_start"); frame = context_get(tree, frame->parent)) {
		if (frame->module && frame->module->kind == MODULE_KERNEL)
			continue;
		g_ptr_array_add(names, (void *)frame->name);
		outermost = frame->own ? names->len : outermost;
		innermost = innermost ? innermost : outermost;
	}
	guint hidden = innermost > 2 ? innermost - 2 : 0;
	guint count = (outermost ? outermost : names->len) - hidden;
	g_autoptr(GString) text = g_string_new(count > MAX_FRAMES_SHOWN ? "... > " : NULL);
	for (guint i = MIN(count, MAX_FRAMES_SHOWN); i-- > 0;)
		g_string_append_printf(text, "%s%s", (const char *)names->pdata[hidden + i], i ? " > " : "");
	if (count > 1)
		screen_paragraph(screen, lead, "%s%s%s", screen->dim, text->str, screen->plain);
}

static void print_stuck(const Screen *screen, const Timeline *timeline, const GArray *stuck)
{
	screen_heading(screen, "Threads still waiting");
	for (guint i = 0; i < MIN(stuck->len, MAX_STUCK_SHOWN); i++) {
		const StuckThreads *group = &g_array_index(stuck, StuckThreads, i);
		const Span *span = group->span;
		ContextId context = timeline_context(timeline, span->stack);
		g_autoptr(GString) how = g_string_new(NULL);
		say_mechanism(how, timeline, span_wait(timeline, span)->mechanism, span_wait(timeline, span)->object);
		g_autofree char *others =
			group->threads > 1 ? g_strdup_printf(" and %u more", group->threads - 1) : g_strdup("");
		g_autofree char *place = place_describe_in(timeline->contexts, context,
		                                           stack_culprit(timeline->trace, span->stack).location);
		screen_paragraph(screen, "  ", "%s (tid %d%s): %s%s%s in %s", group->thread->name, group->thread->tid,
		                 others, span->flags & SPAN_BEGAN_EARLIER ? "over " : "",
		                 format_time(span_duration_ns(span)).text, how->len ? how->str : " blocked", place);
		summary_print_stack(screen, "      ", timeline->contexts, context);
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
