#include "view/words/hot.h"

#include "timeline/places.h"

#include <string.h>

HotTerm hot_status_term(SkidStatus status)
{
	static const HotTerm terms[] = {
		[SKID_CORRECTED] = { "corrected", "is corrected" },
		[SKID_EXACT] = { "exact", "needs no correction" },
		[SKID_KERNEL] = { "kernel", "is in the kernel" },
		[SKID_NO_CODE] = { "no_code", "is in code that the trace does not hold" },
		[SKID_NO_BOUNDS] = { "no_bounds", "is in functions of unknown bounds" },
		[SKID_UNDECODABLE] = { "undecodable", "is in functions that do not decode" },
		[SKID_NO_SOURCE] = { "no_source", "is at instructions to which no known jump or call leads" },
		[SKID_UNSAMPLED] = { "unsampled", "had no sample" },
		[SKID_NO_MODEL] = { "no_model", "has a skid that no model accounts for" },
	};
	return terms[status];
}

HotTerm hot_verdict_term(LoopVerdict verdict)
{
	static const HotTerm terms[] = {
		[LOOP_CORRECTED] = { "corrected", "corrected" },
		[LOOP_TOO_MANY_PATHS] = { "too_many_paths", "kept raw: too many paths" },
		[LOOP_IRREGULAR] = { "irregular",
		                     "kept raw: it holds further loops, or calls that cannot be followed" },
		[LOOP_FEW_SAMPLES] = { "few_samples", "kept raw: too few samples" },
		[LOOP_POOR_FIT] = { "poor_fit", "kept raw: the model does not fit" },
		[LOOP_SENSITIVE] = { "sensitive", "kept raw: the result depends too much on the exact skid" },
	};
	return terms[verdict];
}

ShortText hot_format_amount(const HotProfile *profile, int64_t amount)
{
	if (!profile->event || strstr(profile->event, "-clock"))
		return format_time(amount);
	return amount < 100000 ? format_count(amount) : format_estimate((double)amount);
}

char *hot_why_no_lines(const Timeline *timeline, const Module *module, const char *function)
{
	const char *unfound = trace_property(timeline->trace, PROPERTY_LIMITATION "symbols");
	bool has_file = module->kind == MODULE_PROGRAM || module->kind == MODULE_LIBRARY;
	if (!has_file)
		return g_strdup_printf("%s has no source lines.",
		                       module->kind == MODULE_KERNEL || module->kind == MODULE_VDSO
		                               ? "The kernel's code"
		                               : "Generated code");
	if (unfound && place_is_unnamed(function))
		return g_strdup(unfound);
	return g_strdup_printf(
		"%s had no line information when the trace was made. Install its debug symbols, or if it "
		"is your own, build it with -g.",
		module->name);
}

char hot_mark(const HotFigures *figures)
{
	if (figures->uncorrected * 2 > figures->self)
		return 'r';
	return figures->estimated * 4 > figures->self ? '~' : ' ';
}

void hot_print_legend(const Screen *screen, const char *marks)
{
	if (strchr(marks, '~'))
		screen_paragraph(screen, "~ ",
		                 "Partly an estimate: the samples fell where several ways join, and went "
		                 "mostly to the busiest way that can stall.");
	if (strchr(marks, 'r'))
		screen_paragraph(screen, "r ", "Raw: mostly left where it was sampled.");
}

void hot_print_caveats(const Screen *screen, const HotProfile *profile)
{
	g_autoptr(GString) reasons = g_string_new(NULL);
	for (SkidStatus status = SKID_KERNEL; status < SKID_STATUS_COUNT; status++)
		if (profile->by_status[status] > profile->total / 200)
			g_string_append_printf(
				reasons, "%s%s %s", reasons->len ? "; " : "",
				format_share((double)profile->by_status[status], (double)profile->total).text,
				hot_status_term(status).phrase);
	if (reasons->len)
		screen_paragraph(screen, "", "Kept raw: %s.", reasons->str);
	if (profile->fit_state == HOT_FIT_LACKS_CYCLES)
		screen_paragraph(
			screen, "",
			"Correcting instruction counts takes cycles too: record with --event cycles,instructions.");
	if (profile->fit_state == HOT_FIT_LACKS_CALIBRATION)
		screen_paragraph(screen, "",
		                 "Correcting instruction counts takes the processor's skid: run 'whyslow doctor "
		                 "--calibrate' on the recording machine, then record again or pass --skid.");
}
