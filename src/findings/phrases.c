#include "findings/phrases.h"

#include "base/units.h"
#include "timeline/ownership.h"
#include "timeline/places.h"

static int compare_shares(const void *left, const void *right)
{
	const WallShare *a = left, *b = right;
	return COMPARE(b->ns, a->ns) ?: strcmp(a->key, b->key);
}

GArray *phrase_wall_shares(const Bottlenecks *bottlenecks)
{
	const Timeline *timeline = bottlenecks->timeline;
	bool ever_parallel = bottlenecks->wall.ns[WALL_PARALLEL] || bottlenecks->wall.ns[WALL_TAKING_TURNS];
	WallShare rows[WALL_KIND_COUNT] = {
		[WALL_PARALLEL] = { .key = "parallel", .label = "running in parallel" },
		[WALL_TAKING_TURNS] = { .key = "taking_turns", .label = "running one thread, others ready" },
		[WALL_SERIAL] = { .key = "serial",
		                  .label = bottlenecks->threshold > 2 ? "running, with few threads at work"
		                           : ever_parallel            ? "running, one thread alone"
		                                                      : "running" },
		[WALL_SPINNING] = { .key = "spinning", .label = "only spinning or yielding" },
		[WALL_NO_CPU] = { .key = "no_cpu", .label = "ready, but waiting for a CPU" },
		[WALL_THROTTLED] = { .key = "throttled", .label = "stopped by a CPU quota" },
		[WALL_SLEEP] = { .key = "sleep", .label = "held up by a sleep" },
		[WALL_DISK] = { .key = "disk", .label = "held up by the disk" },
		[WALL_BLOCKED] = { .key = "blocked", .label = "held up by another wait" },
		[WALL_IDLE] = { .key = "idle",
		                .label = !timeline->has_schedule ? "on no CPU, for reasons not recorded"
		                         : !timeline->has_wakers ? "blocked, with no wake-up recorded"
		                                                 : "idle, or waiting for input" },
	};
	GArray *shares = g_array_new(FALSE, FALSE, sizeof(WallShare));
	for (WallKind kind = 0; kind < WALL_KIND_COUNT; kind++) {
		rows[kind].ns = bottlenecks->wall.ns[kind];
		if (rows[kind].ns)
			g_array_append_val(shares, rows[kind]);
	}
	g_array_sort(shares, compare_shares);
	return shares;
}

char *phrase_cost(const Timeline *timeline, double ns)
{
	int64_t duration_ns = timeline_duration_ns(timeline);
	return g_strdup_printf("%s (%s of the %s)", format_time((int64_t)ns).text,
	                       format_share(ns, (double)duration_ns).text,
	                       duration_ns == timeline->recorded_ns ? "run" : "window");
}

static void append_place(GString *text, const Timeline *timeline, const Rollup *rollup, const Module *module)
{
	if (module->kind == MODULE_GENERATED && !strcmp(rollup->location->function, module->name)) {
		g_string_append(text, "Nameless code generated at run time");
		return;
	}
	if (rollup->kind == ROLLUP_MODULE) {
		g_string_append_printf(text, "Code without symbols in %s", module->name);
		return;
	}
	g_autofree char *place = place_describe_in(timeline->contexts, rollup->context, rollup->location);
	bool beneath = rollup->kind == ROLLUP_SUBTREE ||
	               (2 * rollup->nameless_ns > rollup->ns && !place_is_unnamed(rollup->location->function));
	g_string_append_printf(text, "%s%s",
	                       rollup->kind == ROLLUP_REST ? "Other code under "
	                       : beneath                   ? "Code under "
	                                                   : "",
	                       place);
	if (!rollup->location->line && module->kind == MODULE_LIBRARY && !place_is_unnamed(rollup->location->function))
		g_string_append_printf(text, " (%s)", module->name);
}

char *phrase_rollup(const Timeline *timeline, const Rollup *rollup, bool name_thread)
{
	if (rollup->kind == ROLLUP_THREAD)
		return g_strdup_printf("Thread %s", rollup->thread);
	const Context *context = context_get(timeline->contexts, rollup->context);
	GString *text = g_string_new(NULL);
	append_place(text, timeline, rollup, context->module);
	if (name_thread && rollup->thread &&
	    !(place_is_unnamed(context->name) && g_str_equal(rollup->thread, context->module->name)))
		g_string_append_printf(text, " in thread %s", rollup->thread);

	return g_string_free(text, FALSE);
}

static char *phrase_wait_itself(const Timeline *timeline, const Activity *wait)
{
	WaitMechanism mechanism = wait_mechanism(timeline, wait->stack, wait->syscall);
	const char *how = wait_mechanism_phrase(mechanism);
	if (wait->target == WAIT_FOR_DISK)
		return g_strdup("waits for the disk");
	if (wait->target == WAIT_FOR_PAGE_FAULT)
		return g_strdup("waits for pages from the disk");
	if (mechanism == WAIT_SLEEP || (wait->target == WAIT_FOR_TIMER && !how))
		return g_strdup("sleeps");
	if (wait->target == WAIT_FOR_TIMER)
		return g_strdup_printf("waits %s until a timeout", how);
	if (wait->target == WAIT_FOR_NETWORK)
		return g_strdup("waits for the network");
	if (wait->target == WAIT_FOR_OUTSIDE && !timeline->threads[wait->waker].kernel)
		return g_strdup_printf("waits for another program (%s)", timeline->threads[wait->waker].name);
	return how ? g_strconcat("waits ", how, NULL) : g_strdup("is blocked");
}

char *phrase_wait(const Timeline *timeline, const Activity *wait)
{
	g_autofree char *text = phrase_wait_itself(timeline, wait);
	const char *entry = wait_entry_point(timeline->trace, wait->stack);
	return entry && !place_is_unnamed(entry) ? g_strconcat(text, " in ", place_short_name(entry), NULL)
	                                         : g_steal_pointer(&text);
}

/* An address in a stripped program says less than the call that it makes. */
static char *phrase_waiting_place(const Timeline *timeline, const Waiter *waiter)
{
	if (context_get(timeline->contexts, waiter->context)->module->kind == MODULE_LABEL)
		return NULL;
	g_autofree char *place = place_describe_in(timeline->contexts, waiter->context, waiter->location);
	if (!place_is_unnamed(place) || !g_str_equal(place, waiter->location->function))
		return g_steal_pointer(&place);
	const char *entry = wait_entry_point(timeline->trace, waiter->stack);
	return g_strdup(entry && !place_is_unnamed(entry)
	                        ? place_short_name(entry)
	                        : context_get(timeline->contexts, waiter->context)->module->name);
}

char *phrase_waiter(const Timeline *timeline, const Waiter *waiter, const char *awaited, double cause_ns)
{
	GString *text = g_string_new(NULL);
	const char *name = waiter->thread == awaited ? NULL : waiter->thread;
	if (waiter->threads == 1)
		g_string_printf(text, "%s%s", name ? "thread " : "another thread", name ?: "");
	else
		g_string_printf(text, "%s%s %s threads",
		                waiter->waited_ns < 0.8 * waiter->threads * cause_ns ? "up to " : "",
		                format_count(waiter->threads).text, name ?: "other");

	const char *how = wait_mechanism_phrase(waiter->mechanism);
	g_string_append_printf(text, " %s%s%s", waiter->spinning ? "spun" : "waited", how ? " " : "", how ?: "");
	g_autofree char *place = phrase_waiting_place(timeline, waiter);
	if (place)
		g_string_append_printf(text, " in %s", place);
	return g_string_free(text, FALSE);
}

char *phrase_holder(const Timeline *timeline, const Contention *lock)
{
	const Holder *holder = &lock->holder;
	if (!holder->ns || 3 * holder->ns < lock->blocked_ns)
		return NULL;
	ShortText share = format_share(MIN(holder->ns, lock->blocked_ns), lock->blocked_ns);
	if (holder->state == SPAN_RUNNABLE)
		return g_strdup_printf("For %s of the waiting, the thread ahead of them had no CPU.", share.text);
	if (context_get(timeline->contexts, holder->context)->module->kind == MODULE_LABEL)
		return NULL;
	g_autofree char *place = place_describe_in(timeline->contexts, holder->context,
	                                           stack_culprit(timeline->trace, holder->activity.stack).location);
	g_autofree char *wait = holder->state == SPAN_BLOCKED ? phrase_wait(timeline, &holder->activity) : NULL;
	return g_strdup_printf("For %s of the waiting, the thread ahead of them was in %s%s%s.", share.text, place,
	                       wait ? ", which " : "", wait ?: "");
}

const char *phrase_lock(WaitMechanism mechanism)
{
	return mechanism == WAIT_MUTEX ? "a mutex" : mechanism == WAIT_RWLOCK ? "a read-write lock" : "a file lock";
}

char *phrase_inside(const Rollup *rollup)
{
	if (rollup->callee && !place_is_unnamed(rollup->callee) && 3 * rollup->callee_ns >= rollup->ns)
		return g_strdup_printf(", %s of it in %s", format_share(rollup->callee_ns, rollup->ns).text,
		                       place_short_name(rollup->callee));
	return g_strdup(2 * rollup->kernel_ns > rollup->ns ? ", mostly in the kernel" : "");
}
