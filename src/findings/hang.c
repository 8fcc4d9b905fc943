#include "base/units.h"
#include "findings/summary.h"
#include "timeline/ownership.h"
#include "timeline/places.h"

void findings_from_hang(Summary *summary)
{
	const Hang *hang = summary->hang;
	if (!hang)
		return;
	const Timeline *timeline = summary->timeline;
	const StuckThreads *first = &g_array_index(hang->stuck, StuckThreads, 0);
	ContextId context = timeline_culprit(timeline, first->span->stack);
	const Location *location = stack_culprit(timeline->trace, first->span->stack).location;
	g_autofree char *place = place_describe_in(timeline->contexts, context, location);
	g_autofree char *cost = phrase_cost(timeline, (double)hang->silent_ns);

	GString *text = g_string_new(NULL);
	if (hang->whole_program)
		g_string_printf(text, "The program %s: it made no progress in the last %s. ",
		                hang->on_locks ? "hangs" : "hangs or has nothing to do", cost);
	if (hang->on_locks)
		g_string_append_printf(text, "Thread %s has waited %s%s for %s in %s without getting it.",
		                       first->thread->name, first->span->flags & SPAN_BEGAN_EARLIER ? "over " : "",
		                       format_time(span_duration_ns(first->span)).text, phrase_lock(first->mechanism),
		                       place);
	else
		g_string_append(text, "Each thread's stack is below.");
	if (hang->on_locks > 1)
		g_string_append_printf(text, " %u more %s for a lock too, which may be a deadlock.", hang->on_locks - 1,
		                       hang->on_locks > 2 ? "threads wait" : "thread waits");

	/* No command shows more than the stacks that follow the findings. */
	summary_add(summary, (Finding){ .kind = FINDING_HANG,
	                                .sentence = g_string_free(text, FALSE),
	                                .weight_ns = hang->silent_ns,
	                                .context = context,
	                                .location = location,
	                                .thread = first->thread->name,
	                                .state = span_state_name(SPAN_BLOCKED) });
}
