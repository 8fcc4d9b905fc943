#include "view/json/info.h"

static json_t *json_threads(const Timeline *timeline)
{
	json_t *threads = json_array();
	for (const Thread *thread = timeline->threads; thread < timeline->threads + timeline->thread_count; thread++)
		if (thread->selected)
			json_array_append_new(
				threads, json_pack("{s:i, s:i, s:s, s:I, s:I, s:I, s:I, s:I}", "pid", thread->pid,
			                           "tid", thread->tid, "name", thread->name, "start_ns",
			                           (json_int_t)thread->start_ns, "end_ns", (json_int_t)thread->end_ns,
			                           "running_ns", (json_int_t)thread->state_ns[SPAN_RUNNING],
			                           "runnable_ns", (json_int_t)thread->state_ns[SPAN_RUNNABLE],
			                           "blocked_ns", (json_int_t)thread->state_ns[SPAN_BLOCKED]));
	return threads;
}

static json_t *json_gaps(const Timeline *timeline)
{
	json_t *gaps = json_array();
	for (guint i = 0; i < timeline->gaps->len; i++) {
		const Gap *gap = &g_array_index(timeline->gaps, Gap, i);
		json_array_append_new(gaps, json_pack("{s:I, s:I}", "start_ns", (json_int_t)gap->start_ns,
		                                      "duration_ns", (json_int_t)(gap->end_ns - gap->start_ns)));
	}
	return gaps;
}

static json_t *json_properties(const Trace *trace)
{
	json_t *properties = json_object();
	g_autoptr(GPtrArray) keys = trace_property_keys(trace, "");
	for (guint i = 0; i < keys->len; i++)
		json_object_set_new(properties, keys->pdata[i], json_string(trace_property(trace, keys->pdata[i])));
	return properties;
}

void info_print_json(const Timeline *timeline, const Trust *trust, FILE *out)
{
	const Trace *trace = timeline->trace;
	const struct {
		const char *key;
		json_int_t value;
	} numbers[] = {
		{ "format_version", timeline->trace->version },
		{ "file_bytes", trace->file_size },
		{ "start_ns", timeline->start_ns },
		{ "duration_ns", timeline_duration_ns(timeline) },
		{ "recorded_ns", timeline->recorded_ns },
		{ "sample_period_ns", timeline->sample_period_ns },
		{ "events", timeline->event_count },
		{ "stacks", timeline->stack_count },
		{ "lost_events", timeline->losses[LOSS_EVENTS] },
		{ "lost_stacks", timeline->losses[LOSS_STACKS] },
		{ "lost_mappings", timeline->losses[LOSS_MAPPINGS] },
		{ "thinned_stacks", timeline->losses[LOSS_THINNED] },
		{ "cut_stacks", timeline->cut_stacks },
		{ "stolen_ns", timeline->stolen_ns },
	};
	json_t *answer = json_object();
	for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
		json_object_set_new(answer, numbers[i].key, json_integer(numbers[i].value));

	g_autoptr(GPtrArray) limitations = trust_limitations(timeline);
	double thread_ns = MAX(trust->thread_ns, 1);
	json_object_update_new(answer,
	                       json_pack("{s:b, s:s?, s:f, s:f, s:o, s:o, s:o, s:o}", "complete", !trace->damage,
	                                 "damage", trace->damage, "whole_stack_share", trust->whole_ns / thread_ns,
	                                 "estimated_stack_share", trust->estimated_ns / thread_ns, "gaps",
	                                 json_gaps(timeline), "limitations", json_texts(limitations), "properties",
	                                 json_properties(trace), "threads", json_threads(timeline)));
	json_print_answer(out, answer);
}
