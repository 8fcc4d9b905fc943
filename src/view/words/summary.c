#include "view/words/summary.h"

#include "base/text.h"
#include "base/units.h"

enum {
	MAX_COMMAND_LENGTH = 40,
	FEW_SAMPLES = 30,
};

char *summary_headline(const Summary *summary)
{
	const Timeline *timeline = summary->timeline;
	const Trust *trust = &summary->trust;
	const char *command = trace_property(timeline->trace, PROPERTY_COMMAND);
	command = command && *command ? command : "The program";
	g_autofree char *start = g_utf8_substring(command, 0, MIN(g_utf8_strlen(command, -1), MAX_COMMAND_LENGTH));
	GString *text = g_string_new(start);
	g_string_append(text, strlen(start) < strlen(command) ? "...: " : ": ");

	int64_t duration_ns = timeline_duration_ns(timeline);
	g_string_append(text, format_time(duration_ns).text);
	if (duration_ns != timeline->recorded_ns)
		g_string_append_printf(text, " from %s on", format_time(timeline->start_ns).text);
	g_string_append_printf(text, ", %s thread%s", format_count(trust->threads).text, plural(trust->threads));
	if (trust->processes > 1)
		g_string_append_printf(text, " in %s processes", format_count(trust->processes).text);
	g_string_append_printf(text, ", %.1f", trust->state_ns[SPAN_RUNNING] / (double)MAX(duration_ns, 1));
	int64_t cpus = trace_number(timeline->trace, PROPERTY_CPU_COUNT);
	if (cpus > 0)
		g_string_append_printf(text, " of %s", format_count(cpus).text);
	g_string_append(text, cpus == 1 ? " CPU busy" : " CPUs busy");
	return g_string_free(text, FALSE);
}

static char *say_calm(const Summary *summary)
{
	int64_t cpus = trace_number(summary->timeline->trace, PROPERTY_CPU_COUNT);
	bool one_at_a_time = cpus > 1 && summary->bottlenecks->parallelism.usual == 1 &&
	                     !summary->trust.unselected_threads &&
	                     g_array_index(summary->findings, Finding, 0).kind == FINDING_HOT;
	g_autofree char *unused = one_at_a_time
	                                  ? g_strdup_printf(" It runs one thread at a time, on a machine with %s CPUs.",
	                                                    format_count(cpus).text)
	                                  : NULL;
	return g_strconcat("No stall, lock or imbalance slows the program.", unused, NULL);
}

char *summary_verdict(const Summary *summary)
{
	const Timeline *timeline = summary->timeline;
	if (summary->service_leads && summary->findings->len)
		return NULL;
	for (guint i = 0; i < summary->findings->len; i++)
		if (!finding_is_calm(&g_array_index(summary->findings, Finding, i)))
			return NULL;
	if (summary->executions->service && service_is_irregular(summary->executions->service))
		return g_strdup("The trace cannot show whether requests are slow. The note below says why.");
	if (summary->findings->len)
		return timeline->has_wakers ? say_calm(summary) : NULL;
	const char *reason = "no function, lock or wait accounts for much of the time";
	if (!summary->trust.threads)
		reason = "the trace shows no thread of the program";
	else if (2 * summary->bottlenecks->wall.ns[WALL_IDLE] > timeline_duration_ns(timeline))
		reason = "for most of the time no thread was at work";
	else if (summary->trust.state_ns[SPAN_RUNNING] < (double)timeline->sample_period_ns * FEW_SAMPLES)
		reason = "the program ran too briefly to judge";
	return g_strdup_printf("Nothing stands out: %s.", reason);
}
