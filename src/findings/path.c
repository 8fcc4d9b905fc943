/* The summary's findings on a job of several processes: which programs its critical path runs through. */
#include "analysis/path/path.h"
#include "base/units.h"
#include "findings/path_words.h"
#include "findings/summary.h"

enum {
	MAX_FINDINGS = 3
};

static const double LEAST_SHARE = 0.1;

static bool has_several_processes(const Timeline *timeline)
{
	const Thread *first = NULL;
	for (const Thread *thread = timeline->threads; thread < timeline->threads + timeline->thread_count; thread++) {
		if (first && thread->span_count && thread->pid != first->pid)
			return true;
		first = !first && thread->span_count ? thread : first;
	}
	return false;
}

static const char *name_on_path(Chain chain)
{
	const Blame *last = chain_last(chain);
	return last->rival ? blame_get(chain.blames, last->waiter)->thread : last->thread;
}

/* The theme in which threads of this name spend most of their time on the path, and its largest cause. */
static const Cause *main_cause_of(const PathOverview *overview, const char *name, double *theme_ns)
{
	const Causes *causes = overview->causes;
	g_autofree double *by_theme = g_new0(double, causes->themes->len);
	g_autofree const Cause **leaders = g_new0(const Cause *, causes->themes->len);
	const Cause *best = NULL;
	for (guint i = 0; i < overview->ranked_causes->len; i++) {
		const Cause *cause = causes_at(causes, g_array_index(overview->ranked_causes, uint32_t, i));
		if (name_on_path(cause->example) != name)
			continue;
		leaders[cause->theme] = leaders[cause->theme] ? leaders[cause->theme] : cause;
		by_theme[cause->theme] += cause->ns;
		if (!best || by_theme[cause->theme] > by_theme[best->theme])
			best = leaders[cause->theme];
	}
	*theme_ns = best ? by_theme[best->theme] : 0;
	return best;
}

static void add_share(Summary *summary, const PathOverview *overview, const PathShare *share)
{
	double theme_ns = 0;
	const Cause *cause = main_cause_of(overview, share->name, &theme_ns);
	if (!cause)
		return;
	g_autofree char *activity =
		chain_describe_briefly(cause->example, causes_theme(overview->causes, cause->theme));
	g_autofree char *several = share->threads > 1 ? g_strdup_printf("one or another of %s threads named ",
	                                                                format_count(share->threads).text)
	                                              : NULL;
	bool is_first = share->name == overview->timeline->threads[overview->first_thread].name;
	summary_add(summary, (Finding){
				     .kind = FINDING_PATH,
				     .sentence = g_strdup_printf(
					     "%s of the run (%s) is spent %s %s%s. For %s of that, %s.",
					     format_time(share->ns).text,
					     format_share((double)share->ns, (double)overview->times.duration_ns).text,
					     is_first ? "in" : "waiting for", several ? several : "", share->name,
					     format_time((int64_t)theme_ns).text, activity),
				     .command = summary_command(summary, "path", NULL),
				     .weight_ns = share->ns,
				     .context = blame_context(cause->example.blames, cause->example.id),
				     .location = chain_location(cause->example),
				     .thread = share->name,
				     .state = path_state_name(chain_last(cause->example)->state),
			     });
}

void findings_from_path(Summary *summary)
{
	const Timeline *timeline = summary->timeline;
	if (!timeline->has_wakers || !has_several_processes(timeline))
		return;
	g_autoptr(PathOverview) overview = path_overview_new(timeline, NULL);
	/* A server that we only watched has no end for a path to lead to. */
	const Thread *first = &timeline->threads[overview->first_thread];
	bool is_job = first->exited || !trace_property(timeline->trace, PROPERTY_ATTACHED);
	double duration_ns = (double)overview->times.duration_ns;
	if (!is_job || (double)overview->other_processes_ns < duration_ns / 2)
		return;
	for (guint i = 0; i < MIN(overview->shares->len, MAX_FINDINGS); i++) {
		const PathShare *share = &g_array_index(overview->shares, PathShare, i);
		if (!i || (double)share->ns >= LEAST_SHARE * duration_ns)
			add_share(summary, overview, share);
	}
}
