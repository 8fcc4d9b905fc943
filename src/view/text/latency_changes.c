/* The text of `latency --baseline`. */
#include "base/text.h"
#include "view/text/latency.h"
#include "view/text/screen.h"

enum {
	MAX_LISTED = 8,
	MAX_FOLLOWERS = 3,
};

static const char *const VERDICTS[] = {
	[CHANGE_UNCLEAR] = "its calls cannot be counted, so either their number or their length changed",
	[CHANGE_NEW] = "not seen in the baseline",
	[CHANGE_GONE] = "no longer seen",
	[CHANGE_MORE_CALLS] = "more calls",
	[CHANGE_FEWER_CALLS] = "fewer calls",
	[CHANGE_SLOWER_CALLS] = "slower calls",
	[CHANGE_FASTER_CALLS] = "faster calls",
	[CHANGE_MORE_AND_SLOWER] = "more calls, and slower ones",
	[CHANGE_FEWER_AND_FASTER] = "fewer calls, and faster ones",
};

static const char *const STATES[] = { "on a CPU", "waiting for a CPU", "blocked" };

/* A total is never set against a time per call: if one side cannot be counted, both give totals. */
static char *describe_side(const ContextLatency *sums, int64_t own_ns, bool as_total)
{
	if (!sums->calls || sums->doubt || as_total)
		return own_ns ? g_strdup_printf("%s in all", format_time(own_ns).text) : g_strdup("nothing");
	return g_strdup_printf("%s call%s of %s", format_count(sums->calls).text, plural(sums->calls),
	                       format_time(own_ns / (int64_t)sums->calls).text);
}

static void print_change(const Screen *screen, const Latency *latency, const LatencyChange *change, guint rank)
{
	const ContextTree *tree = latency->timeline->contexts;
	const Context *context = context_get(tree, change->context);
	int64_t delta_ns = change->follows ? change->after_ns - change->before_ns : change->caused_ns;
	g_autofree char *delta = g_strconcat(delta_ns > 0 ? "+" : "", format_time(delta_ns).text, NULL);
	g_autofree char *lead = g_strdup_printf("%2u. %9s  ", rank, delta);
	const ContextLatency *old = latency_table_get(&latency->baseline, change->context);
	const ContextLatency *new = latency_table_get(&latency->table, change->context);
	bool as_total = old->doubt || new->doubt;
	g_autofree char *before = describe_side(old, change->before_ns, as_total);
	g_autofree char *after = describe_side(new, change->after_ns, as_total);
	g_autofree char *route = latency_route(tree, change->context);
	if (change->follows) {
		screen_paragraph(screen, lead, "%s, mostly %s", route, STATES[change->state]);
		return;
	}
	screen_paragraph(screen, lead, "%s%s%s: %s. From %s to %s; the difference is mostly %s.", screen->bold,
	                 context->name, screen->plain, VERDICTS[change->kind], before, after, STATES[change->state]);
	screen_paragraph(screen, "               ", "%s%s%s", screen->dim, route, screen->plain);
}

/* `sign` picks the changes that caused time, saved it, or only followed others. */
static void print_section(const Screen *screen, const Latency *latency, const char *title, int sign)
{
	const GArray *changes = latency->changes;
	guint count = 0, limit = sign ? MAX_LISTED : MAX_FOLLOWERS;
	for (guint i = 0; i < changes->len; i++) {
		const LatencyChange *change =
			&g_array_index(changes, LatencyChange, sign < 0 ? changes->len - 1 - i : i);
		if (COMPARE(change->caused_ns, 0) != sign)
			continue;
		if (!count)
			screen_heading(screen, "%s", title);
		if (++count <= limit)
			print_change(screen, latency, change, count);
	}
	if (count > limit)
		fprintf(screen->out, "    and %u more; --json lists all\n", count - limit);
}

void latency_print_changes(const Latency *latency, FILE *out)
{
	Screen screen = screen_for(out);
	screen_paragraph(&screen, "", "The run took %s, and the baseline %s.",
	                 format_time(timeline_duration_ns(latency->timeline)).text,
	                 format_time(timeline_duration_ns(latency->options.baseline)).text);
	if (latency->options.function)
		screen_paragraph(&screen, "", "%s took %s, and %s in the baseline.", latency->options.function,
		                 format_time(latency->total_ns).text, format_time(latency->baseline_total_ns).text);
	if (!latency->changes->len) {
		screen_paragraph(&screen, "", "No function's time differs by more than chance and a tenth.");
		return;
	}
	print_section(&screen, latency, "Takes more time", 1);
	print_section(&screen, latency, "Takes less time", -1);
	print_section(&screen, latency, "Waits that only followed: for a CPU, or for other threads", 0);
	fputc('\n', out);
	screen_paragraph(&screen, "",
	                 "%sA function's time here includes the system code that it calls, but not the program's "
	                 "other functions.%s",
	                 screen.dim, screen.plain);
}
