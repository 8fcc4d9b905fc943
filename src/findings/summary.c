#include "findings/summary.h"

#include "base/text.h"
#include "base/units.h"
#include "timeline/places.h"

enum {
	MAX_FINDINGS = 5,
	MAX_COMMAND_LENGTH = 40,
	/* A finding that stalls other threads leads one that merely uses this many times as much of the run. */
	STALL_FACTOR = 5,
	LOCK_FACTOR = 2,
	FEW_SAMPLES = 30,
};

const char *finding_kind_name(FindingKind kind)
{
	static const char *const names[] = {
		"slow_executions", "hang",         "path", "bottleneck", "hot", "lock",
		"spinning",        "cpu_shortage", "idle", "variation",
	};
	return names[kind];
}

void summary_add(Summary *summary, Finding finding)
{
	g_array_append_val(summary->findings, finding);
}

char *summary_command(const Summary *summary, const char *verb, const char *extra)
{
	return g_strconcat("whyslow ", verb, summary->arguments, extra && *extra != ' ' ? " " : "", extra, NULL);
}

char *summary_command_on(const Summary *summary, const char *verb, const char *flag, const char *function)
{
	if (!g_str_equal(place_short_name(function), function))
		return NULL;
	g_autofree char *word = text_shell_word(function);
	g_autofree char *extra = g_strjoin(" ", flag, word, NULL);
	return summary_command(summary, verb, extra);
}

static FindingKind rank_class(const Finding *finding)
{
	return finding->kind > FINDING_PATH && finding->kind <= FINDING_IDLE ? FINDING_PATH : finding->kind;
}

static double rank_weight(const Finding *finding)
{
	return (double)finding->weight_ns * (finding->stalls_others ? STALL_FACTOR : 1) *
	       (finding->blocks_lock ? LOCK_FACTOR : 1);
}

static int compare_findings(const void *left, const void *right)
{
	const Finding *a = left, *b = right;
	return COMPARE(rank_class(a), rank_class(b))
	               ?: COMPARE(rank_weight(b), rank_weight(a)) ?: strcmp(a->sentence, b->sentence);
}

static bool same_subject(const Finding *later, const Finding *earlier)
{
	if (!later->location || !earlier->location)
		return !later->location && !earlier->location && later->thread && later->thread == earlier->thread;
	/* A path's sentence may name a caller of its location. */
	if (earlier->kind == FINDING_PATH && later->kind == FINDING_HOT && later->thread == earlier->thread &&
	    strstr(earlier->sentence, place_short_name(later->location->function)))
		return true;
	return later->location->function == earlier->location->function;
}

static bool repeats(const Finding *later, const Finding *earlier)
{
	if (!same_subject(later, earlier))
		return false;
	if (later->kind == FINDING_VARIATION)
		return earlier->kind == FINDING_LOCK;
	if (earlier->kind == FINDING_HANG)
		return later->kind != FINDING_HOT;
	if (later->kind == earlier->kind && later->kind != FINDING_BOTTLENECK && later->kind != FINDING_HOT)
		return false;
	if (later->state && earlier->state && !g_str_equal(later->state, earlier->state))
		return false;
	/* A function that is briefly a bottleneck may also be where most of the CPU goes. */
	return later->kind == FINDING_BOTTLENECK || later->weight_ns < 2 * earlier->weight_ns;
}

static void rank_findings(GArray *findings)
{
	g_array_sort(findings, compare_findings);
	for (guint i = 0; i < findings->len;) {
		/* A variation is the only pointer to a slow tail, so one always gets a place. */
		const Finding *finding = &g_array_index(findings, Finding, i);
		bool dropped = i >= MAX_FINDINGS &&
		               (finding->kind != FINDING_VARIATION || finding[-1].kind == FINDING_VARIATION);
		for (guint earlier = 0; earlier < i && !dropped; earlier++)
			dropped = repeats(finding, &g_array_index(findings, Finding, earlier));
		if (dropped)
			g_array_remove_index(findings, i);
		else
			i++;
	}
}

static char *write_headline(const Summary *summary)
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

static char *write_verdict(const Summary *summary)
{
	const Timeline *timeline = summary->timeline;
	const char *reason = "no function, lock or wait accounts for much of the time";
	if (!summary->trust.threads)
		reason = "the trace shows no thread of the program";
	else if (2 * summary->bottlenecks->wall.ns[WALL_IDLE] > timeline_duration_ns(timeline))
		reason = "for most of the time no thread was at work";
	else if (summary->trust.state_ns[SPAN_RUNNING] < (double)timeline->sample_period_ns * FEW_SAMPLES)
		reason = "the program ran too briefly to judge";
	return g_strdup_printf("Nothing stands out: %s.", reason);
}

static void clear_finding(void *data)
{
	Finding *finding = data;
	g_free(finding->sentence);
	g_free(finding->command);
}

Summary *summary_new(const Timeline *timeline, const char *arguments)
{
#if WHYSLOW_LATENCY
	VariationSearch *variations = findings_start_latency(timeline);
#endif
	Summary *summary = g_new0(Summary, 1);
	summary->timeline = timeline;
	summary->arguments = arguments;
	summary->trust = trust_measure(timeline);
	summary->bottlenecks = bottlenecks_find(timeline, 0);
	summary->hang = hang_find(summary->bottlenecks->standings);
	summary->headline = write_headline(summary);
	summary->wall = phrase_wall_shares(summary->bottlenecks);
	summary->caveats = summary_caveats(summary);

	summary->findings = g_array_new(FALSE, FALSE, sizeof(Finding));
	g_array_set_clear_func(summary->findings, clear_finding);
	findings_from_executions(summary);
	findings_from_hang(summary);
	findings_from_path(summary);
	findings_from_bottlenecks(summary);
	findings_from_contention(summary);
	findings_from_cpu(summary);
#if WHYSLOW_LATENCY
	findings_from_latency(summary, variations);
#endif
	rank_findings(summary->findings);
	summary->verdict = summary->findings->len ? NULL : write_verdict(summary);
	return summary;
}

void summary_free(Summary *summary)
{
	bottlenecks_free(summary->bottlenecks);
	g_clear_pointer(&summary->hang, hang_free);
	g_array_unref(summary->wall);
	g_array_unref(summary->findings);
	g_ptr_array_unref(summary->caveats);
	g_free(summary->headline);
	g_free(summary->verdict);
	g_free(summary);
}
