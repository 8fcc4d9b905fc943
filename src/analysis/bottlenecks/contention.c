#include "analysis/bottlenecks/contention.h"

#include "base/units.h"
#include "timeline/ownership.h"
#include "timeline/slices.h"
#include "timeline/stack_traits.h"

/* In place of a LockId. */
#define SPINNING UINT32_MAX

/* The time of one stack on one lock. Running in a lock's functions has lock 0, since a sample cannot tell which. */
typedef struct {
	LockId lock;
	StackId stack;
	ThreadId thread;
	Site sums;
} Use;

typedef struct {
	const Timeline *timeline;
	GArray *uses;
	IdTable use_ids; /* Of the thread in hand. */
	IdSlot recent;   /* A wait is blocked and then runnable in one stack. */
} Collector;

static Site *find_use(Collector *collector, const Thread *thread, LockId lock, StackId stack)
{
	GArray *uses = collector->uses;
	IdSlot *recent = &collector->recent;
	if (!recent->id || recent->narrow != lock || recent->wide != stack)
		*recent = (IdSlot){ stack, lock, id_table_intern(&collector->use_ids, lock, stack, uses->len + 1) };
	uint32_t id = recent->id;
	if (id > uses->len)
		g_array_append_val(uses, ((Use){ lock, stack, .thread = thread->id }));
	return &g_array_index(uses, Use, id - 1).sums;
}

static void add_slice(Collector *collector, const Thread *thread, const Slice *slice)
{
	const Timeline *timeline = collector->timeline;
	const Span *span = slice->span;
	double ns = (double)(slice->end_ns - slice->start_ns);
	if (span->state == SPAN_RUNNING) {
		const StackTraits *traits = stack_traits(timeline, slice->stack);
		if (traits->work == WORK_SPIN || wait_is_for_lock(traits->primitive))
			find_use(collector, thread, traits->work == WORK_SPIN ? SPINNING : 0, slice->stack)->cpu_ns +=
				ns;
		return;
	}
	bool blocked = span->state == SPAN_BLOCKED;
	LockId lock = blocked || span > thread->spans ? span_wait(timeline, blocked ? span : span - 1)->lock : 0;
	if (!lock)
		return;
	Site *use = find_use(collector, thread, lock, slice->stack);
	use->waited_ns += ns;
	use->blocked_ns += blocked ? ns : 0;
	use->waits += blocked && slice->start_ns == span->start_ns && (!span->retry || span == thread->spans);
	if (blocked && wait_release_stack(span) >= STACK_FIRST_FREE)
		find_use(collector, &timeline->threads[0], lock, wait_release_stack(span));
}

static double cost_of(const Site *site)
{
	return site->waited_ns + site->cpu_ns;
}

static uintptr_t function_of(const Timeline *timeline, StackId stack)
{
	return (uintptr_t)stack_culprit(timeline->trace, stack).location->function;
}

/* CPU time in a function's locking goes to the lock on which that function waits longest in one stack. */
static void assign_cpu_time(const Timeline *timeline, GArray *uses)
{
	g_auto(IdTable) longest = { 0 };
	Use *all = (Use *)uses->data;
	for (guint i = 0; i < uses->len; i++) {
		if (!all[i].lock || all[i].lock == SPINNING)
			continue;
		uint32_t known = id_table_find(&longest, 0, function_of(timeline, all[i].stack));
		if (!known || all[i].sums.waited_ns > all[known - 1].sums.waited_ns)
			id_table_set(&longest, 0, function_of(timeline, all[i].stack), i + 1);
	}
	for (guint i = 0; i < uses->len; i++) {
		uint32_t known = all[i].lock ? 0 : id_table_find(&longest, 0, function_of(timeline, all[i].stack));
		all[i].lock = known ? all[known - 1].lock : all[i].lock;
	}
}

static int compare_uses(const void *left, const void *right)
{
	const Use *a = left, *b = right;
	return COMPARE(cost_of(&b->sums), cost_of(&a->sums)) ?: COMPARE(a->stack, b->stack) ?: COMPARE(a->thread, b->thread);
}

static int compare_sites(const void *left, const void *right, void *tree)
{
	const Site *a = left, *b = right;
	return COMPARE(cost_of(b), cost_of(a)) ?: context_compare(tree, a->context, b->context);
}

static int compare_locks(const void *left, const void *right, void *tree)
{
	const ContendedLock *a = left, *b = right;
	return compare_sites(&a->total, &b->total, tree) ?: COMPARE(a->id, b->id);
}

typedef struct {
	const Timeline *timeline;
	GArray *locks, *spins;
	IdTable lock_ids, site_ids, threads;
} Merger;

/* `group` is unique to the site. */
static void add_to_site(Merger *merger, Site *site, uint64_t group, const Use *use)
{
	uint32_t known = merger->threads.count;
	if (use->thread)
		id_table_set(&merger->threads, use->thread, group, 1);
	site->threads += merger->threads.count - known;
	site->waits += use->sums.waits;
	site->waited_ns += use->sums.waited_ns;
	site->blocked_ns += use->sums.blocked_ns;
	site->cpu_ns += use->sums.cpu_ns;
}

/* Uses come costliest first, so the first gives a site its place. */
static void add_to_sites(Merger *merger, GArray *sites, uint32_t list, const Use *use)
{
	const Timeline *timeline = merger->timeline;
	uint32_t id = id_table_intern(&merger->site_ids, list, function_of(timeline, use->stack), sites->len + 1);
	if (id > sites->len)
		g_array_append_val(sites, ((Site){ .context = timeline_culprit(timeline, use->stack),
		                                   .location = stack_culprit(timeline->trace, use->stack).location }));
	add_to_site(merger, &g_array_index(sites, Site, id - 1), (uint64_t)list << 32 | id, use);
}

static void add_to_lock(Merger *merger, const Use *use)
{
	const Timeline *timeline = merger->timeline;
	uint32_t id = id_table_intern(&merger->lock_ids, use->lock, use->lock ? 0 : function_of(timeline, use->stack),
	                              merger->locks->len + 1);
	if (id > merger->locks->len) {
		ContendedLock lock = {
			use->lock,
			use->lock ? timeline_lock(timeline, use->lock)->mechanism
				  : stack_traits(timeline, use->stack)->primitive,
			.sites = g_array_new(FALSE, FALSE, sizeof(Site)),
			.holders = g_array_new(FALSE, FALSE, sizeof(Holder)),
		};
		g_array_append_val(merger->locks, lock);
	}
	ContendedLock *lock = &g_array_index(merger->locks, ContendedLock, id - 1);
	add_to_sites(merger, lock->sites, id, use);
	add_to_site(merger, &lock->total, (uint64_t)id << 32, use);
}

static void clear_lock(void *data)
{
	ContendedLock *lock = data;
	g_array_unref(lock->sites);
	g_array_unref(lock->holders);
}

static void merge_uses(Merger *merger, GArray *uses)
{
	ContextTree *tree = merger->timeline->contexts;
	g_array_sort(uses, compare_uses);
	for (guint i = 0; i < uses->len; i++) {
		const Use *use = &g_array_index(uses, Use, i);
		if (use->lock == SPINNING)
			add_to_sites(merger, merger->spins, 0, use);
		else
			add_to_lock(merger, use);
	}
	for (guint i = 0; i < merger->locks->len; i++) {
		ContendedLock *lock = &g_array_index(merger->locks, ContendedLock, i);
		g_array_sort_with_data(lock->sites, compare_sites, tree);
		lock->total.context = g_array_index(lock->sites, Site, 0).context;
		lock->total.location = g_array_index(lock->sites, Site, 0).location;
	}
	g_array_sort_with_data(merger->locks, compare_locks, tree);
	g_array_sort_with_data(merger->spins, compare_sites, tree);
	id_table_clear(&merger->lock_ids);
	id_table_clear(&merger->site_ids);
	id_table_clear(&merger->threads);
}

void contention_find(const Timeline *timeline, GArray **locks, GArray **spins)
{
	g_autoptr(GArray) uses = g_array_new(FALSE, FALSE, sizeof(Use));
	Collector collector = { timeline, .uses = uses };
	for (const Thread *thread = timeline->threads; thread < timeline->threads + timeline->thread_count; thread++) {
		if (!thread->selected)
			continue;
		Slices slices = slices_of(thread, thread->start_ns, thread->end_ns);
		for (Slice slice; slices_next(&slices, &slice);)
			if (slice_selected(timeline, thread, &slice))
				add_slice(&collector, thread, &slice);
		id_table_clear(&collector.use_ids);
		collector.recent.id = 0;
	}
	assign_cpu_time(timeline, uses);
	*locks = g_array_new(FALSE, FALSE, sizeof(ContendedLock));
	*spins = g_array_new(FALSE, FALSE, sizeof(Site));
	g_array_set_clear_func(*locks, clear_lock);
	merge_uses(&(Merger){ timeline, *locks, .spins = *spins }, uses);
}
