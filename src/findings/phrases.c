#include "findings/phrases.h"

#include "base/units.h"
#include "timeline/places.h"

static int compare_shares(const void *left, const void *right)
{
	const WallShare *a = left, *b = right;
	return COMPARE(b->ns, a->ns) ?: strcmp(a->key, b->key);
}

GArray *phrase_wall_shares(const Bottlenecks *bottlenecks)
{
	const Timeline *timeline = bottlenecks->timeline;
	WallShare rows[WALL_KIND_COUNT] = {
		[WALL_PARALLEL] = { "parallel", "running in parallel" },
		[WALL_SERIAL] = { "serial", bottlenecks->threshold > 2 ? "running, with few threads at work"
		                                                       : "running, one thread alone" },
		[WALL_SPINNING] = { "spinning", "only spinning or yielding" },
		[WALL_NO_CPU] = { "no_cpu", "ready, but waiting for a CPU" },
		[WALL_THROTTLED] = { "throttled", "stopped by a CPU quota" },
		[WALL_SLEEP] = { "sleep", "held up by a sleep" },
		[WALL_DISK] = { "disk", "held up by the disk" },
		[WALL_BLOCKED] = { "blocked", "held up by another wait" },
		[WALL_IDLE] = { "idle", !timeline->has_schedule ? "on no CPU, for reasons not recorded"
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

char *phrase_rollup(const Timeline *timeline, const Rollup *rollup)
{
	if (rollup->kind == ROLLUP_THREAD)
		return g_strdup_printf("Thread %s", rollup->thread);
	if (rollup->kind == ROLLUP_MODULE)
		return g_strdup_printf("Code without symbols in %s",
		                       context_get(timeline->contexts, rollup->context)->module->name);

	const Module *module = context_get(timeline->contexts, rollup->context)->module;
	g_autofree char *place = place_describe_in(timeline->contexts, rollup->context, rollup->location);
	bool name_module = !rollup->location->line && module->kind != MODULE_PROGRAM &&
	                   !place_is_unnamed(rollup->location->function);
	g_autofree char *where = name_module ? g_strdup_printf(" (%s)", module->name) : g_strdup("");
	return g_strconcat(rollup->kind == ROLLUP_REST ? "Other code under " : "", place, where,
	                   rollup->kind == ROLLUP_SUBTREE ? ", with what it calls," : "", NULL);
}

static char *phrase_wait_itself(const Timeline *timeline, const BottleneckPart *part)
{
	WaitMechanism mechanism = wait_mechanism(timeline->trace, part->stack, part->syscall);
	const char *how = wait_mechanism_phrase(mechanism);
	if (part->target == WAIT_FOR_DISK)
		return g_strdup("waits for the disk");
	if (part->target == WAIT_FOR_PAGE_FAULT)
		return g_strdup("waits for pages from the disk");
	if (mechanism == WAIT_SLEEP || (part->target == WAIT_FOR_TIMER && !how))
		return g_strdup("sleeps");
	if (part->target == WAIT_FOR_TIMER)
		return g_strdup_printf("waits %s until a timeout", how);
	if (part->target == WAIT_FOR_NETWORK)
		return g_strdup("waits for the network");
	if (part->target == WAIT_FOR_OUTSIDE && !timeline->threads[part->waker].kernel)
		return g_strdup_printf("waits for another program (%s)", timeline->threads[part->waker].name);
	return how ? g_strconcat("waits ", how, NULL) : g_strdup("is blocked");
}

char *phrase_wait(const Timeline *timeline, const BottleneckPart *part)
{
	g_autofree char *wait = phrase_wait_itself(timeline, part);
	const char *entry = wait_entry_point(timeline->trace, part->stack);
	return entry && !place_is_unnamed(entry) ? g_strconcat(wait, " in ", entry, NULL) : g_steal_pointer(&wait);
}

char *phrase_waiter(const Timeline *timeline, const Waiter *waiter, double cause_ns)
{
	GString *text = g_string_new(NULL);
	if (waiter->threads == 1 && waiter->thread)
		g_string_printf(text, "thread %s", waiter->thread);
	else if (waiter->threads == 1)
		g_string_assign(text, "another thread");
	else
		g_string_printf(text, "%s%s %s%sthreads",
		                waiter->waited_ns < 0.8 * waiter->threads * cause_ns ? "up to " : "",
		                format_count(waiter->threads).text, waiter->thread ?: "", waiter->thread ? " " : "");

	const char *how = wait_mechanism_phrase(waiter->mechanism);
	g_string_append_printf(text, " %s%s%s", waiter->spinning ? "spun" : "waited", how ? " " : "", how ?: "");
	if (context_get(timeline->contexts, waiter->context)->module->kind != MODULE_LABEL) {
		g_autofree char *place = place_describe_in(timeline->contexts, waiter->context, waiter->location);
		g_string_append_printf(text, " in %s", place);
	}
	return g_string_free(text, FALSE);
}

const char *phrase_lock(WaitMechanism mechanism)
{
	return mechanism == WAIT_MUTEX ? "a mutex" : mechanism == WAIT_RWLOCK ? "a read-write lock" : "a file lock";
}

char *phrase_inside(const Rollup *rollup)
{
	if (rollup->callee && !place_is_unnamed(rollup->callee) && 3 * rollup->callee_ns >= rollup->ns)
		return g_strdup_printf(", %s of it in %s", format_share(rollup->callee_ns, rollup->ns).text,
		                       rollup->callee);
	return g_strdup(2 * rollup->kernel_ns > rollup->ns ? ", mostly in the kernel" : "");
}
