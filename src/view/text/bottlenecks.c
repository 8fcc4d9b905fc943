#include "view/text/bottlenecks.h"

#include "view/text/summary.h"
#include "view/words/bottlenecks.h"
#include "view/words/phrases.h"

enum {
	MAX_THREADS = 8
};

/* The share of the window below which a thread is left to the JSON. */
static const double LEAST_SHOWN = 0.01;

#define DETAIL "                  "

static ShortText time_and_share(double ns, double whole_ns)
{
	ShortText lead;
	g_snprintf(lead.text, sizeof lead.text, "  %5s %8s  ", whole_ns ? format_share(ns, whole_ns).text : "",
	           phrase_time(ns).text);
	return lead;
}

static void print_section(const Screen *screen, const Section *section, double window_ns)
{
	if (section->topics->len)
		screen_heading(screen, "%s", section->heading);
	else if (section->if_empty)
		screen_paragraph(screen, "\n", "%s", section->if_empty);
	for (guint i = 0; i < section->topics->len; i++) {
		const Topic *topic = &g_array_index(section->topics, Topic, i);
		screen_paragraph(screen, time_and_share(topic->ns, section->of_wall_time ? window_ns : 0).text,
		                 "%s%s%s%s", screen->bold, topic->subject, screen->plain, topic->rest);
		for (guint j = 0; j < topic->details->len; j++)
			screen_paragraph(screen, DETAIL, "%s", (const char *)topic->details->pdata[j]);
	}
}

static void print_threads(const Screen *screen, const GArray *threads, double window_ns)
{
	screen_heading(screen, "Threads");
	fprintf(screen->out, "%s  %14s  %14s %8s  %s%s\n", screen->dim, "criticality", "runnable share", "tid", "name",
	        screen->plain);
	guint shown = 0;
	for (; shown < MIN(threads->len, MAX_THREADS); shown++) {
		const ThreadCriticality *row = &g_array_index(threads, ThreadCriticality, shown);
		if (shown && (double)(row->criticality_ns + row->runnable_share_ns) < MAX(LEAST_SHOWN * window_ns, 1))
			break;
		fprintf(screen->out, "%s%14s %8d  %s\n", time_and_share((double)row->criticality_ns, window_ns).text,
		        format_time(row->runnable_share_ns).text, row->thread->tid, row->thread->name);
	}
	if (shown < threads->len)
		fprintf(screen->out, "  and %s more, which --json lists\n", format_count(threads->len - shown).text);
}

void bottlenecks_print(const Bottlenecks *bottlenecks, FILE *out)
{
	Screen screen = screen_for(out);
	double window_ns = (double)timeline_duration_ns(bottlenecks->timeline);
	g_autofree char *headline = bottlenecks_headline(bottlenecks);
	g_autoptr(GArray) sections = bottlenecks_sections(bottlenecks);
	screen_paragraph(&screen, "", "%s%s%s", screen.bold, headline, screen.plain);
	summary_print_wall(&screen, bottlenecks);
	for (guint i = 0; i < sections->len; i++)
		print_section(&screen, &g_array_index(sections, Section, i), window_ns);
	print_threads(&screen, bottlenecks->threads, window_ns);
}
