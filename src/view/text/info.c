#include "view/text/info.h"

#include "base/text.h"
#include "base/units.h"
#include "view/text/screen.h"

enum {
	MAX_GAPS_SHOWN = 10,
	MAX_THREADS_SHOWN = 40,
};

#define ROW(screen, label, ...) screen_paragraph(screen, pad_label(label).text, __VA_ARGS__)

static ShortText pad_label(const char *label)
{
	ShortText lead;
	g_snprintf(lead.text, sizeof lead.text, "  %-17s", label);
	return lead;
}

static void print_recording(const Screen *screen, const Timeline *timeline, const Trust *trust)
{
	static const char *const properties[][2] = {
		{ "Command", PROPERTY_COMMAND },    { "Attached to", PROPERTY_ATTACHED },
		{ "Cgroups", PROPERTY_CGROUPS },    { "Outcome", PROPERTY_OUTCOME },
		{ "Executions", PROPERTY_MARKERS }, { "Request names", PROPERTY_REQUEST_NAMES },
		{ "Made by", PROPERTY_PRODUCER },   { "Kernel", PROPERTY_KERNEL },
		{ "CPU", PROPERTY_CPU_MODEL },      { "CPUs", PROPERTY_CPU_COUNT },
	};
	const Trace *trace = timeline->trace;
	fprintf(screen->out, "%sRecording%s\n", screen->bold, screen->plain);
	for (size_t i = 0; i < G_N_ELEMENTS(properties); i++)
		if (trace_property(trace, properties[i][1]))
			ROW(screen, properties[i][0], "%s", trace_property(trace, properties[i][1]));

	int64_t unix_ns = trace_number(trace, PROPERTY_START_TIME);
	g_autoptr(GDateTime) start = unix_ns > 0 ? g_date_time_new_from_unix_utc(unix_ns / NS_PER_S) : NULL;
	g_autofree char *date = start ? g_date_time_format(start, "%F %T UTC") : NULL;
	if (date)
		ROW(screen, "Started", "%s", date);
	ROW(screen, "Duration", "%s", format_time(timeline->recorded_ns).text);
	if (timeline_duration_ns(timeline) != timeline->recorded_ns)
		ROW(screen, "Window", "%s to %s", format_time(timeline->start_ns).text,
		    format_time(timeline->end_ns).text);
	ROW(screen, "Events", "%s, with %s stacks", format_count(timeline->event_count).text,
	    format_count(timeline->stack_count).text);
	if (trust->has_samples)
		ROW(screen, "Sample period", "%s", format_time(timeline->sample_period_ns).text);
	ROW(screen, "File", "%s bytes, format version %u", format_count(trace->file_size).text, trace->version);
}

static void print_trust(const Screen *screen, const Timeline *timeline, const Trust *trust)
{
	screen_heading(screen, "How far it can be trusted");
	if (timeline->trace->damage)
		ROW(screen, "Damage", "%s", timeline->trace->damage);
	ROW(screen, "Lost events", "%s", format_count(timeline->losses[LOSS_EVENTS]).text);
	for (guint i = 0; i < MIN(timeline->gaps->len, MAX_GAPS_SHOWN); i++) {
		const Gap *gap = &g_array_index(timeline->gaps, Gap, i);
		ROW(screen, "", "in the %s from %s", format_time(gap->end_ns - gap->start_ns).text,
		    format_time(gap->start_ns).text);
	}
	if (timeline->gaps->len > MAX_GAPS_SHOWN)
		ROW(screen, "", "and in %u more gaps, which --json lists", timeline->gaps->len - MAX_GAPS_SHOWN);
	if (timeline->losses[LOSS_MAPPINGS])
		ROW(screen, "Lost mappings", "%s", format_count(timeline->losses[LOSS_MAPPINGS]).text);
	ROW(screen, "Stacks", "%s lost, %s cut short, %s left out to keep the overhead low",
	    format_count(timeline->losses[LOSS_STACKS]).text, format_count(timeline->cut_stacks).text,
	    format_count(timeline->losses[LOSS_THINNED]).text);
	ROW(screen, "Whole stacks", "%.2f%% of thread time (%s truncated, %s with no stack)",
	    100 * trust->whole_ns / MAX(trust->thread_ns, 1), format_share(trust->truncated_ns, trust->thread_ns).text,
	    format_share(trust->missing_ns, trust->thread_ns).text);
	ROW(screen, "Estimated stacks", "%s of thread time", format_share(trust->estimated_ns, trust->thread_ns).text);
	ROW(screen, "Stolen time", "%s, taken from the whole machine by a hypervisor",
	    format_time(timeline->stolen_ns).text);

	g_autoptr(GPtrArray) limitations = trust_limitations(timeline);
	for (guint i = 0; i < limitations->len; i++)
		ROW(screen, "Limitation", "%s", (const char *)limitations->pdata[i]);
}

static int compare_by_running(const void *left, const void *right)
{
	const Thread *a = *(const Thread *const *)left, *b = *(const Thread *const *)right;
	return COMPARE(b->state_ns[SPAN_RUNNING], a->state_ns[SPAN_RUNNING]) ?: COMPARE(a->id, b->id);
}

static void print_threads(const Screen *screen, const Timeline *timeline, const Trust *trust)
{
	g_autoptr(GPtrArray) threads = g_ptr_array_new();
	for (ThreadId id = 1; id < timeline->thread_count; id++)
		if (timeline->threads[id].selected)
			g_ptr_array_add(threads, &timeline->threads[id]);
	g_ptr_array_sort(threads, compare_by_running);

	screen_heading(screen, "%s thread%s in %s process%s", format_count(trust->threads).text, plural(trust->threads),
	               format_count(trust->processes).text, trust->processes == 1 ? "" : "es");
	fprintf(screen->out, "%s  %8s %8s %9s %9s %9s  %s%s\n", screen->dim, "pid", "tid", "running", "runnable",
	        "blocked", "name", screen->plain);
	for (guint i = 0; i < MIN(threads->len, MAX_THREADS_SHOWN); i++) {
		const Thread *thread = threads->pdata[i];
		fprintf(screen->out, "  %8d %8d %9s %9s %9s  %s\n", thread->pid, thread->tid,
		        format_time(thread->state_ns[SPAN_RUNNING]).text,
		        format_time(thread->state_ns[SPAN_RUNNABLE]).text,
		        format_time(thread->state_ns[SPAN_BLOCKED]).text, thread->name);
	}
	if (threads->len > MAX_THREADS_SHOWN)
		fprintf(screen->out, "  and %s that ran less, which --json lists\n",
		        format_count(threads->len - MAX_THREADS_SHOWN).text);
}

void info_print(const Timeline *timeline, const Trust *trust, FILE *out)
{
	Screen screen = screen_for(out);
	print_recording(&screen, timeline, trust);
	print_trust(&screen, timeline, trust);
	print_threads(&screen, timeline, trust);
}
