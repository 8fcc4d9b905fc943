#include "view/text/whatif.h"

#include "base/text.h"
#include "timeline/places.h"
#include "view/text/screen.h"
#include "view/words/phrases.h"
#include "view/words/whatif.h"

static void print_estimate(FILE *out, const char *label, const Estimate *estimate)
{
	g_autofree char *effect = whatif_effect(estimate);
	fprintf(out, "  %-8s %9s %9s %9s  %8s to %-8s  %s\n", label, phrase_time(estimate->recorded_ns).text,
	        phrase_time(estimate->replayed_ns).text, phrase_time(estimate->predicted_ns).text,
	        phrase_time(estimate->low_ns).text, phrase_time(estimate->high_ns).text, effect);
}

static void print_prediction(const Screen *screen, const WhatIf *whatif)
{
	g_autofree char *question = whatif_question(whatif);
	const Estimate *leading = whatif->by_tail ? &whatif->p99 : &whatif->forecast.length;
	g_autofree char *effect = whatif_effect(leading);
	screen_paragraph(screen, "", "%s%s, %s would be %s: %s.%s", screen->bold, question,
	                 whatif->by_tail ? "the 99th percentile" : "the run", phrase_time(leading->predicted_ns).text,
	                 effect, screen->plain);
	fprintf(screen->out, "\n%s  %-8s %9s %9s %9s  %14s%s\n", screen->dim, "", "recorded", "replayed", "predicted",
	        "bounds", screen->plain);
	print_estimate(screen->out, "run", &whatif->forecast.length);
	if (!whatif->executions)
		return;
	print_estimate(screen->out, "median", &whatif->median);
	print_estimate(screen->out, "99th", &whatif->p99);
	fputc('\n', screen->out);
	screen_paragraph(screen, "  ", "The percentiles are of %s executions, each arriving when it did.",
	                 format_count(whatif->executions->finished->len).text);
}

static void print_function(const Screen *screen, const WhatIf *whatif, const FunctionGain *function)
{
	const Estimate *estimate = whatif->by_tail ? &function->p99 : &function->length;
	double whole_ns = estimate->replayed_ns;
	fprintf(screen->out, "  %8s %5s  %5s to %-5s %9s", phrase_time(function->gain_ns).text,
	        format_share(function->gain_ns, whole_ns).text,
	        format_share(MAX(whole_ns - estimate->high_ns, 0), whole_ns).text,
	        format_share(MAX(whole_ns - estimate->low_ns, 0), whole_ns).text, phrase_time(function->own_ns).text);
	if (whatif->executions)
		fprintf(screen->out, " %8s %8s", phrase_time(function->median.predicted_ns).text,
		        phrase_time(function->p99.predicted_ns).text);
	fprintf(screen->out, "  %s\n", place_short_name(function->location->function));
}

static void print_ranking(const Screen *screen, const WhatIf *whatif)
{
	const Estimate *length = &whatif->forecast.length;
	screen_paragraph(screen, "", "%sThe run took %s, and its replay on %u CPU%s %s.%s", screen->bold,
	                 phrase_time(length->recorded_ns).text, whatif->recorded_cpus, plural(whatif->recorded_cpus),
	                 phrase_time(length->replayed_ns).text, screen->plain);
	if (whatif->executions)
		screen_paragraph(
			screen, "", "Its %s executions replay with a median of %s and a 99th percentile of %s.",
			format_count(whatif->executions->finished->len).text,
			phrase_time(whatif->median.replayed_ns).text, phrase_time(whatif->p99.replayed_ns).text);
	if (!whatif->functions->len)
		return;
	screen_heading(screen, "What %s would gain without each function's own time",
	               whatif->by_tail ? "the 99th percentile" : "the run");
	fprintf(screen->out, "%s  %14s  %14s %9s%s  function%s\n", screen->dim, "gain", "bounds    ", "own time",
	        whatif->executions ? "   median     99th" : "", screen->plain);
	for (guint i = 0; i < whatif->functions->len; i++)
		print_function(screen, whatif, &g_array_index(whatif->functions, FunctionGain, i));
}

void whatif_print(const WhatIf *whatif, const char *arguments, FILE *out)
{
	Screen screen = screen_for(out);
	if (whatif->ranks)
		print_ranking(&screen, whatif);
	else
		print_prediction(&screen, whatif);
	g_autofree char *next = whatif_next_limit(whatif);
	screen_heading(&screen, "The next limit");
	screen_paragraph(&screen, "  ", "%s", next);
	if (whatif->functions->len) {
		g_autofree char *speedup =
			g_strconcat(g_array_index(whatif->functions, FunctionGain, 0).location->function, "=50", NULL);
		g_autofree char *word = text_shell_word(speedup);
		fprintf(out, "  %s$ whyslow whatif%s --speedup %s%s\n", screen.accent, arguments, word, screen.plain);
	}

	g_autoptr(GPtrArray) caveats = whatif_caveats(whatif);
	if (caveats->len)
		screen_heading(&screen, "Keep in mind");
	for (guint i = 0; i < caveats->len; i++)
		screen_paragraph(&screen, "  - ", "%s%s%s", screen.warning, (const char *)caveats->pdata[i],
		                 screen.plain);
}
