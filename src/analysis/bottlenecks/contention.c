#include "analysis/bottlenecks/contention.h"

#include "base/units.h"
#include "timeline/ownership.h"

#include <sys/syscall.h>

typedef struct {
	uint32_t site; /* Plus one. */
	double ns;
} StackUse;

typedef struct {
	ThreadId last_thread;
	double costliest_ns;
} SiteProgress;

typedef struct {
	const Timeline *timeline;
	GArray *sites;
	GArray *progress;
	IdTable site_ids;
	StackUse *uses; /* By StackId. */
} Tally;

static Tally tally_new(const Timeline *timeline)
{
	return (Tally){ timeline, g_array_new(FALSE, TRUE, sizeof(Contention)),
		        g_array_new(FALSE, TRUE, sizeof(SiteProgress)),
		        .uses = g_new0(StackUse, timeline->trace->stacks->len) };
}

static uint32_t find_site(Tally *tally, StackId stack, WaitMechanism mechanism)
{
	ContextId context = timeline_culprit(tally->timeline, stack);
	uint32_t id = id_table_intern(&tally->site_ids, mechanism, contention_key(tally->timeline, context),
	                              tally->sites->len + 1);
	if (id > tally->sites->len) {
		g_array_append_vals(tally->sites, &(Contention){ .context = context, .mechanism = mechanism }, 1);
		g_array_set_size(tally->progress, id);
	}
	return id;
}

static void tally_add(Tally *tally, ThreadId thread, const Slice *slice, WaitMechanism mechanism)
{
	StackUse *use = &tally->uses[slice->stack];
	use->site = use->site ? use->site : find_site(tally, slice->stack, mechanism);
	Contention *site = &g_array_index(tally->sites, Contention, use->site - 1);
	SiteProgress *progress = &g_array_index(tally->progress, SiteProgress, use->site - 1);

	double ns = (double)(slice->end_ns - slice->start_ns);
	use->ns += ns;
	*(slice->span->state == SPAN_RUNNING ? &site->cpu_ns : &site->waited_ns) += ns;
	site->waits += slice->span->state == SPAN_BLOCKED;
	site->blocked_ns += slice->span->state == SPAN_BLOCKED ? ns : 0;
	site->threads += progress->last_thread != thread;
	progress->last_thread = thread;
}

static int compare_sites(const void *left, const void *right, void *tree)
{
	const Contention *a = left, *b = right;
	return COMPARE(b->waited_ns + b->cpu_ns, a->waited_ns + a->cpu_ns)
	               ?: context_compare(tree, a->context, b->context)
	                          ?: COMPARE(a->mechanism, b->mechanism);
}

static GArray *tally_finish(Tally *tally)
{
	const Trace *trace = tally->timeline->trace;
	for (StackId stack = 0; stack < trace->stacks->len; stack++) {
		const StackUse *use = &tally->uses[stack];
		SiteProgress *progress =
			use->site ? &g_array_index(tally->progress, SiteProgress, use->site - 1) : NULL;
		if (!progress || use->ns <= progress->costliest_ns)
			continue;
		progress->costliest_ns = use->ns;
		Contention *site = &g_array_index(tally->sites, Contention, use->site - 1);
		site->context = timeline_culprit(tally->timeline, stack);
		site->location = stack_culprit(trace, stack).location;
	}
	g_array_unref(tally->progress);
	id_table_clear(&tally->site_ids);
	g_free(tally->uses);
	g_array_sort_with_data(tally->sites, compare_sites, tally->timeline->contexts);
	return tally->sites;
}

static void add_thread(const Standings *standings, const Thread *thread, Tally *locks, Tally *spins)
{
	Slices slices = slices_of(thread, thread->start_ns, thread->end_ns);
	for (Slice slice; slices_next(&slices, &slice);) {
		const Span *span = slice.span;
		if (span->flags & SPAN_PREEMPTED)
			continue;
		bool running = span->state == SPAN_RUNNING;
		if (running && standings_spins(standings, slice.stack)) {
			tally_add(spins, thread->id, &slice, WAIT_OTHER);
			continue;
		}
		/* Asked as if it waited on a futex, a running stack tells whether it is inside a lock's functions. */
		WaitMechanism mechanism =
			standings_mechanism(standings, slice.stack, running ? SYSCALL_ID(SYS_futex) : span->syscall);
		if (wait_is_for_lock(mechanism))
			tally_add(locks, thread->id, &slice, mechanism);
	}
}

void contention_find(const Standings *standings, GArray **locks, GArray **spins)
{
	const Timeline *timeline = standings->timeline;
	Tally lock_tally = tally_new(timeline), spin_tally = tally_new(timeline);
	for (ThreadId id = 1; id < timeline->thread_count; id++)
		if (timeline->threads[id].selected)
			add_thread(standings, &timeline->threads[id], &lock_tally, &spin_tally);
	*locks = tally_finish(&lock_tally);
	*spins = tally_finish(&spin_tally);
}
