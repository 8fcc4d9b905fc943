#include "view/json/bottlenecks.h"

#include "view/json/summary.h"
#include "view/words/phrases.h"

#include <math.h>

/* Sums of thread time are doubles, and may exceed any integer. */
static json_int_t whole_ns(double ns)
{
	return (json_int_t)MIN(ns + 0.5, 0x1p62);
}

typedef json_t *RowWriter(const Timeline *timeline, const void *row);

static json_t *json_rows(const Timeline *timeline, const GArray *rows, RowWriter *write)
{
	json_t *array = json_array();
	for (guint i = 0; i < rows->len; i++)
		json_array_append_new(
			array, write(timeline, rows->data + (size_t)i * g_array_get_element_size((GArray *)rows)));
	return array;
}

static json_t *write_thread(const ThreadCriticality *row)
{
	return json_pack("{s:i, s:i, s:s, s:I, s:I, s:I, s:b}", "pid", row->thread->pid, "tid", row->thread->tid,
	                 "name", row->thread->name, "criticality_ns", (json_int_t)row->criticality_ns,
	                 "blocked_share_ns", (json_int_t)row->blocked_ns, "runnable_share_ns",
	                 (json_int_t)row->runnable_share_ns, "heartbeat", row->thread->heartbeat);
}

static json_t *write_place(G_GNUC_UNUSED const Timeline *timeline, const void *data)
{
	const CriticalPlace *place = data;
	return json_add_location(json_pack("{s:I}", "critical_ns", (json_int_t)place->critical_ns), place->location);
}

static json_t *write_waiter(const Timeline *timeline, const void *data)
{
	const Waiter *waiter = data;
	json_t *object =
		json_pack("{s:s?, s:i, s:I, s:s?, s:b, s:b, s:o}", "thread", waiter->thread, "threads",
	                  (int)waiter->threads, "waited_ns", whole_ns(waiter->waited_ns), "call",
	                  stack_traits(timeline, waiter->stack)->entry, "spinning", waiter->mechanism == WAIT_SPIN,
	                  "loose", waiter->loose, "stack", json_stack(timeline->contexts, waiter->context));
	return json_add_location(object, waiter->location);
}

static json_t *write_wait(const Timeline *timeline, const Bottleneck *finding, const char *time_key)
{
	const BottleneckPart *part = bottleneck_main_part(finding);
	json_t *object = json_pack(
		"{s:I, s:s, s:s, s:s?, s:s?, s:o}", time_key, (json_int_t)finding->critical_ns, "thread",
		finding->thread, "state", span_state_name(finding->state), "waits_for",
		finding->state == SPAN_BLOCKED ? state_name(timeline_wait(timeline, part->activity.wait)->state) : NULL,
		"call", stack_traits(timeline, part->activity.stack)->entry, "stack",
		json_stack(timeline->contexts, finding->context));
	return json_add_location(object, finding->location);
}

static json_t *write_idle(const Timeline *timeline, const void *finding)
{
	return write_wait(timeline, finding, "idle_ns");
}

static json_t *write_finding(const Timeline *timeline, const void *data)
{
	const Bottleneck *finding = data;
	json_t *object = write_wait(timeline, finding, "critical_ns");
	json_object_update_new(object, json_pack("{s:I, s:o, s:o}", "spinning_ns", (json_int_t)finding->spinning_ns,
	                                         "lines", json_rows(timeline, finding->lines, write_place), "waiters",
	                                         json_rows(timeline, finding->waiters, write_waiter)));
	return object;
}

static json_t *write_site(const Timeline *timeline, const void *data)
{
	const Site *site = data;
	json_t *object = json_pack("{s:i, s:I, s:I, s:I, s:o}", "threads", (int)site->threads, "waits",
	                           (json_int_t)site->waits, "waited_ns", whole_ns(site->waited_ns), "cpu_ns",
	                           whole_ns(site->cpu_ns), "stack", json_stack(timeline->contexts, site->context));
	return json_add_location(object, site->location);
}

static json_t *write_holder(const Timeline *timeline, const void *data)
{
	const Holder *holder = data;
	return json_pack("{s:s?, s:s, s:I, s:o}", "thread", holder->thread, "state", span_state_name(holder->state),
	                 "waited_ns", whole_ns(holder->ns), "stack", json_stack(timeline->contexts, holder->context));
}

static json_t *write_lock(const Timeline *timeline, const void *data)
{
	const ContendedLock *lock = data;
	const Lock *known = timeline_lock(timeline, lock->id);
	char *name = g_strdup(known->title) ?: phrase_lock_name(timeline, known->object);
	json_t *object = write_site(timeline, &lock->total);
	json_object_update_new(
		object, json_pack("{s:o, s:b, s:o, s:o, s:o?}", "name", json_take_text(name), "inferred",
	                          lock_holder_is_inferred(known), "sites", json_rows(timeline, lock->sites, write_site),
	                          "holders", json_rows(timeline, lock->holders, write_holder), "holder",
	                          lock->holders->len ? write_holder(timeline, lock->holders->data) : NULL));
	return object;
}

json_t *bottlenecks_threads_json(const Bottlenecks *bottlenecks, guint most)
{
	json_t *rows = json_array();
	for (guint i = 0; i < MIN(bottlenecks->threads->len, most); i++)
		json_array_append_new(rows, write_thread(&g_array_index(bottlenecks->threads, ThreadCriticality, i)));
	return rows;
}

json_t *bottlenecks_parallelism_json(const Parallelism *parallelism)
{
	json_t *running = json_array(), *runnable = json_array();
	for (guint i = 0; i < parallelism->curve->len; i++) {
		const ParallelismPoint *point = &g_array_index(parallelism->curve, ParallelismPoint, i);
		json_array_append_new(running, json_real(round(point->running * 100.0) / 100));
		json_array_append_new(runnable, json_real(round(point->runnable * 100.0) / 100));
	}
	return json_pack("{s:i, s:f, s:f, s:I, s:o, s:o}", "p95", (int)parallelism->usual, "mean_running",
	                 parallelism->mean_running, "mean_runnable", parallelism->mean_runnable, "step_ns",
	                 (json_int_t)parallelism->step_ns, "running", running, "runnable", runnable);
}

json_t *bottlenecks_json(const Bottlenecks *bottlenecks)
{
	const Timeline *timeline = bottlenecks->timeline;
	json_t *answer = json_pack(
		"{s:I, s:I, s:I, s:f, s:o}", "duration_ns", (json_int_t)timeline_duration_ns(timeline), "critical_ns",
		(json_int_t)bottlenecks->critical_ns, "idle_ns", (json_int_t)bottlenecks->wall.ns[WALL_IDLE],
		"threshold", bottlenecks->threshold, "wall", summary_wall_json(bottlenecks));
	json_object_set_new(answer, "findings", json_rows(timeline, bottlenecks->findings, write_finding));
	json_object_set_new(answer, "functions", json_rows(timeline, bottlenecks->functions, write_place));
	json_object_set_new(answer, "lines", json_rows(timeline, bottlenecks->lines, write_place));
	json_object_set_new(answer, "locks", json_rows(timeline, bottlenecks->locks, write_lock));
	json_object_set_new(answer, "spinning", json_rows(timeline, bottlenecks->spins, write_site));
	json_object_set_new(answer, "idle", json_rows(timeline, bottlenecks->idle, write_idle));
	json_object_set_new(answer, "threads", bottlenecks_threads_json(bottlenecks, G_MAXUINT));
	json_object_set_new(answer, "parallelism", bottlenecks_parallelism_json(&bottlenecks->parallelism));
	return answer;
}
