#include "view/words/whatif.h"

#include "base/text.h"
#include "findings/thresholds.h"
#include "timeline/places.h"
#include "view/words/findings.h"
#include "view/words/phrases.h"

#include <math.h>

static const double LEAST_EFFECT = 0.01, LEAST_DOUBT = 0.03, CPUS_FULL = 0.8;

char *whatif_question(const WhatIf *whatif)
{
	const Question *question = &whatif->question;
	GString *text = g_string_new(NULL);
	for (size_t i = 0; i < question->speedup_count; i++) {
		const Speedup *speedup = &question->speedups[i];
		SAY(text, "%s%s", !i ? "With " : i + 1 < question->speedup_count ? ", " : " and ", speedup->function);
		if (speedup->percent == 100)
			SAY(text, " taking no time");
		else
			SAY(text, " taking %g%% less time", speedup->percent);
	}
	if (question->cpus)
		SAY(text, "%s %u CPU%s in place of %u", text->len ? ", on" : "On", question->cpus,
		    plural(question->cpus), whatif->recorded_cpus);
	return g_string_free(text, FALSE);
}

char *whatif_effect(const Estimate *estimate)
{
	double change_ns = estimate->predicted_ns - estimate->replayed_ns;
	if (fabs(change_ns) <= LEAST_EFFECT * estimate->replayed_ns)
		return g_strdup("no change");
	if (estimate->predicted_ns >= 2 * estimate->replayed_ns)
		return g_strdup_printf("%.1f times as long", estimate->predicted_ns / MAX(estimate->replayed_ns, 1));
	return g_strdup_printf("%s %s", format_share(fabs(change_ns), estimate->replayed_ns).text,
	                       change_ns < 0 ? "less" : "more");
}

char *whatif_next_limit(const WhatIf *whatif)
{
	GString *text = g_string_new(NULL);
	if (whatif->functions->len)
		SAY(text, "Without %s, ",
		    place_short_name(g_array_index(whatif->functions, FunctionGain, 0).location->function));
	else
		SAY(text, "%s", whatif->ranks ? "Here " : "Then ");
	if (whatif->next)
		SAY(text, "%s is the limit: removing it would take up to %s more off %s.",
		    place_short_name(whatif->next->function), phrase_time(whatif->next_gain_ns).text,
		    whatif->by_tail ? "the 99th percentile" : "the run");
	else
		SAY(text, "no single function is the limit.");
	uint32_t cpus = whatif->question.cpus ?: whatif->recorded_cpus;
	if (whatif->next_saturated >= CPUS_FULL)
		SAY(text, " %s busy for %s of that run.", cpus == 1 ? "The one CPU is" : "Every CPU is",
		    format_share(whatif->next_saturated, 1).text);
	return g_string_free(text, FALSE);
}

static void add_mismatch(GPtrArray *caveats, const char *what, const Estimate *estimate)
{
	if (fabs(estimate->replayed_ns - estimate->recorded_ns) >= LEAST_DOUBT * estimate->recorded_ns)
		g_ptr_array_add(caveats,
		                g_strdup_printf("With no change, the replay gives %s for %s, which was %s. The bounds "
		                                "are wider by that.",
		                                phrase_time(estimate->replayed_ns).text, what,
		                                phrase_time(estimate->recorded_ns).text));
}

GPtrArray *whatif_caveats(const WhatIf *whatif)
{
	GPtrArray *caveats = g_ptr_array_new_with_free_func(g_free);
	const Doubts *doubts = &whatif->forecast.doubts;
	add_mismatch(caveats, "the run", &whatif->forecast.length);
	if (whatif->executions) {
		add_mismatch(caveats, "the median", &whatif->median);
		add_mismatch(caveats, "the 99th percentile", &whatif->p99);
	}
	if (doubts->lost > 0)
		g_ptr_array_add(
			caveats,
			g_strdup_printf("Events were lost in %s of the recording. The bounds are wider by that.",
		                        format_share(doubts->lost, 1).text));
	if (doubts->spinning >= LEAST_DOUBT)
		g_ptr_array_add(caveats,
		                g_strdup_printf("Threads spin for %s of the time, and the trace does not say for "
		                                "whom. The replay takes that for work, so the bounds are wide.",
		                                format_share(doubts->spinning, 1).text));
	if (doubts->throttled >= LEAST_DOUBT)
		g_ptr_array_add(caveats,
		                g_strdup("A CPU quota held the program back. The replay keeps those pauses, though "
		                         "less work would shorten them."));
	if (doubts->order >= LEAST_DOUBT)
		g_ptr_array_add(caveats, g_strdup("It matters in which order threads take their locks, and whether one "
		                                  "is awaited or told to stop. The bounds "
		                                  "also cover the recorded order."));
	if (doubts->looseness >= LEAST_DOUBT)
		g_ptr_array_add(caveats,
		                g_strdup("The trace does not show whether like threads take over each other's jobs, "
		                         "or whether clients ask sooner when answered sooner. The bounds cover both."));
	if (whatif->question.cpus > whatif->recorded_cpus)
		g_ptr_array_add(caveats,
		                g_strdup("The replay has the recorded threads, and only the locks on which they met. "
		                         "On more CPUs, a program may start more threads and contend more."));
	return caveats;
}

void say_gain(GString *text, const Timeline *timeline, const Finding *finding)
{
	const Gain *gain = &finding->gain;
	double run_ns = (double)timeline_duration_ns(timeline);
	SAY(text, finding->lock ? " Ending these waits would " : " Removing it would ");
	if (!gain->firm)
		SAY(text, "shorten the run by %s to %s.", format_share(gain->low_ns, run_ns).text,
		    format_share(gain->high_ns, run_ns).text);
	else if (gain->ns < LEAST_GAIN * run_ns)
		SAY(text, "not by itself shorten the run.");
	else
		SAY(text, "shorten the run by up to %s (%s).", phrase_time(gain->ns).text,
		    format_share(gain->ns, run_ns).text);
}
