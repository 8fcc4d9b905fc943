#include "view/text/path.h"

#include "base/text.h"
#include "base/units.h"
#include "view/words/chains.h"

#include <math.h>

enum {
	MAX_THEMES = 8,
	MAX_SHARES = 8,
	BAR_COLUMNS = 30,
};

static const double LEAST_SHARE = 0.02;

static void print_title(const Screen *screen, const PathOverview *overview)
{
	const Execution *execution = overview->execution;
	const Thread *thread = &overview->timeline->threads[overview->first_thread];
	g_autofree char *subject =
		execution ? g_strdup_printf("%s %u", execution->request ? "Request" : "Execution", execution->id)
			  : g_strdup("The run");
	screen_paragraph(screen, "", "%s%s %s %s%s from %s, on thread %s (%d).", screen->bold, subject,
	                 execution && execution->unfinished ? "is unfinished after" : "takes",
	                 format_time(overview->times.duration_ns).text, screen->plain,
	                 format_time(overview->start_ns).text, thread->name, thread->tid);
	if (execution && execution_name(execution))
		screen_paragraph(screen, "It asks for: ", "%s", execution_name(execution));
}

static void print_share(const Screen *screen, const char *name, int64_t ns, int64_t whole_ns)
{
	fputs("  ", screen->out);
	screen_cell(screen, name, 24);
	fprintf(screen->out, " %9s %6s  ", format_time(ns).text, format_share((double)ns, (double)whole_ns).text);
	double fraction = (double)ns / (double)whole_ns;
	screen_bar(screen, 1, (int)lround(fraction * MIN(BAR_COLUMNS, screen->width - 46)));
	fputc('\n', screen->out);
}

static void print_shares(const Screen *screen, const PathOverview *overview)
{
	screen_heading(screen, "By state");
	for (int state = 0; state < LEAF_STATE_COUNT; state++)
		if (overview->times.path_ns[state])
			print_share(screen, state_name(state), overview->times.path_ns[state],
			            overview->times.duration_ns);
	if (overview->shares->len < 2)
		return;
	screen_heading(screen, "By thread");
	for (guint i = 0; i < MIN(overview->shares->len, MAX_SHARES); i++) {
		const PathShare *share = &g_array_index(overview->shares, PathShare, i);
		g_autofree char *name = share->threads == 1 ? g_strdup(share->name)
		                                            : g_strdup_printf("%s (%s)", share->name,
		                                                              format_count(share->threads).text);
		print_share(screen, name, share->ns, overview->times.duration_ns);
	}
}

static void print_themes(const Screen *screen, const PathOverview *overview)
{
	screen_heading(screen, "Where the time goes");
	for (guint i = 0; i < MIN(overview->ranked_themes->len, MAX_THEMES); i++) {
		uint32_t index = g_array_index(overview->ranked_themes, uint32_t, i);
		const Theme *theme = causes_theme(overview->causes, index);
		if (i && theme->ns < LEAST_SHARE * (double)overview->times.duration_ns)
			break;
		g_autofree char *lead = g_strdup_printf("  %u. ", i + 1);
		g_autofree char *place = theme_describe(overview->causes, index);
		g_autofree char *outline = chain_outline(causes_at(overview->causes, theme->main_cause)->example);
		g_autoptr(GString) mechanism = g_string_new(NULL);
		say_theme_mechanism(mechanism, overview->causes, index);
		screen_paragraph(screen, lead, "%s (%s) is %s.%s", format_time(llround(theme->ns)).text,
		                 format_share(theme->ns, (double)overview->times.duration_ns).text, place,
		                 mechanism->str);
		screen_paragraph(screen, "     ", "%s%s%s", screen->dim, outline, screen->plain);
	}
}

static void print_steps(const Screen *screen, const PathOverview *overview)
{
	screen_heading(screen, "%9s %9s  %s", "At", "For", "PathStep");
	for (guint i = 0; i < overview->steps->len; i++) {
		const PathStep *step = &g_array_index(overview->steps, PathStep, i);
		Theme theme = *causes_theme(overview->causes, step->theme);
		theme.thread_names = chain_last(step->chain)->rival ? theme.thread_names : 1;
		g_autofree char *words = chain_describe_briefly(step->chain, &theme);
		g_autofree char *lead =
			g_strdup_printf("%9s %9s  ", format_time(step->start_ns - overview->start_ns).text,
		                        format_time(step->duration_ns).text);
		if (step->mixed)
			screen_paragraph(screen, lead, "%sshort steps; for %s of their time, %s%s", screen->dim,
			                 format_share((double)step->theme_ns, (double)step->duration_ns).text, words,
			                 screen->plain);
		else
			screen_paragraph(screen, lead, "%s", words);
	}
}

void path_print(const Screen *screen, const PathOverview *overview)
{
	print_title(screen, overview);
	if (!overview->times.duration_ns)
		return;
	print_themes(screen, overview);
	print_shares(screen, overview);
	if (overview->steps->len > 1)
		print_steps(screen, overview);
}
