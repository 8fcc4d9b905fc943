/* Private to the views of the hot profile: what its figures and verdicts are called. */
#pragma once

#include "analysis/hot/hot.h"
#include "base/units.h"
#include "view/text/screen.h"

typedef struct {
	const char *key; /* For JSON. */
	const char *phrase;
} HotTerm;

/* The phrase follows a share: "12% is in the kernel". */
HotTerm hot_status_term(SkidStatus status);
HotTerm hot_verdict_term(LoopVerdict verdict);

ShortText hot_format_amount(const HotProfile *profile, int64_t amount);

/* Why a function of this module has no source lines, and what would bring them. The caller frees it. */
char *hot_why_no_lines(const Timeline *timeline, const Module *module, const char *function);

/* One column: '~' if much of the figure is estimated, 'r' if much is raw, or a space. */
char hot_mark(const HotFigures *figures);

/* Explains those marks that are in the string. */
void hot_print_legend(const Screen *screen, const char *marks);

/* Says what stayed raw, and why. */
void hot_print_caveats(const Screen *screen, const HotProfile *profile);
