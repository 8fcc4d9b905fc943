/* Sentences on deadlocks and hangs. */
#include "timeline/ownership.h"
#include "timeline/places.h"
#include "view/words/findings.h"
#include "view/words/phrases.h"

static void say_stuck(GString *text, const Timeline *timeline, const StuckThreads *stuck)
{
	const Wait *wait = span_wait(timeline, stuck->span);
	say_mechanism(text, timeline, wait->mechanism, wait->object);
	g_string_append(text, " in ");
	say_place(text, timeline, stuck->span->stack);
}

static void say_deadlock(GString *text, const Timeline *timeline, const Hang *hang)
{
	enum {
		MOST_TOLD = 6
	};
	const GArray *cycle = hang->cycle;
	g_string_append(text, "A deadlock has lasted ");
	int64_t ns = INT64_MAX;
	for (guint i = 0; i < cycle->len; i++)
		ns = MIN(ns, span_duration_ns(g_array_index(cycle, StuckThreads, i).span));
	SAY(text, "%s%s.", hang->suspect.span->flags & SPAN_BEGAN_EARLIER ? "over " : "", format_time(ns).text);
	for (guint i = 0; i < MIN(cycle->len, MOST_TOLD); i++) {
		const StuckThreads *stuck = &g_array_index(cycle, StuckThreads, i);
		const Thread *next = g_array_index(cycle, StuckThreads, (i + 1) % cycle->len).thread;
		const Wait *wait = span_wait(timeline, stuck->span);
		SAY(text, " Thread %s (%d) waits", stuck->thread->name, stuck->thread->tid);
		say_stuck(text, timeline, stuck);
		if (next == stuck->thread)
			g_string_append(text, wait->lock ? ", and holds it itself." : ", and alone has the other end.");
		else
			SAY(text, "; %s %s (%d).",
			    wait->lock                      ? "the holder is"
			    : wait->purpose == PURPOSE_JOIN ? "that is"
			                                    : "the other end is with",
			    next->name, next->tid);
	}
	if (cycle->len > MOST_TOLD)
		SAY(text, " %u more threads close the cycle.", cycle->len - MOST_TOLD);
	if (cycle->len > 1 && hang->on_locks > 1)
		g_string_append(text, " Take the locks in one order everywhere.");
}

void say_hang(GString *text, const Timeline *timeline, const Hang *hang)
{
	const StuckThreads *suspect = &hang->suspect;
	if (hang->cycle->len) {
		say_deadlock(text, timeline, hang);
		return;
	}
	if (hang->whole_program) {
		SAY(text, "The program %s: it made no progress in the last ",
		    hang->on_locks ? "hangs" : "hangs or has nothing to do");
		say_cost(text, timeline, (double)hang->silent_ns);
		g_string_append(text, ". ");
	}
	SAY(text, "Thread %s%s has waited %s%s", suspect->thread->name,
	    hang->on_locks || hang->stuck->len == 1 ? "" : ", the last to stop,",
	    suspect->span->flags & SPAN_BEGAN_EARLIER ? "over " : "",
	    format_time(span_duration_ns(suspect->span)).text);
	say_stuck(text, timeline, suspect);
	g_string_append(text, hang->on_locks ? " without getting it." : ".");
	const Thread *holder = &timeline->threads[hang->on_locks ? wait_last_blocker(timeline, suspect->span) : 0];
	if (holder->id)
		SAY(text, " The holder is %s (%d)%s.", holder->name, holder->tid,
		    holder->exited && holder->end_ns < span_end_ns(suspect->span) - hang->silent_ns / 2
		            ? ", which has ended"
		            : "");
	else if (hang->on_locks > 1)
		SAY(text,
		    " %u more %s for a lock too. The trace does not say who holds them, so a deadlock is not proved.",
		    hang->on_locks - 1, hang->on_locks > 2 ? "threads wait" : "thread waits");
	else if (span_wait(timeline, suspect->span)->mechanism == WAIT_CONDITION && hang->stuck->len > 1)
		g_string_append(text, " If its signal came before it slept, test the condition under the mutex.");
}

char *stuck_threads_phrase(const Timeline *timeline, const StuckThreads *group)
{
	const Span *span = group->span;
	GString *text = g_string_new(NULL);
	SAY(text, "%s (tid %d", group->thread->name, group->thread->tid);
	if (group->threads > 1)
		SAY(text, " and %u more", group->threads - 1);
	SAY(text, "): %s%s", span->flags & SPAN_BEGAN_EARLIER ? "over " : "", format_time(span_duration_ns(span)).text);
	gsize length = text->len;
	say_mechanism(text, timeline, span_wait(timeline, span)->mechanism, span_wait(timeline, span)->object);
	g_autofree char *place = place_describe_in(timeline->contexts, timeline_context(timeline, span->stack),
	                                           stack_culprit(timeline->trace, span->stack).location);
	SAY(text, "%s in %s", text->len > length ? "" : " blocked", place);
	return g_string_free(text, FALSE);
}
