#include "view/json/summary.h"

#include "timeline/ownership.h"
#include "view/words/findings.h"
#include "view/words/phrases.h"
#include "view/words/requests.h"
#include "view/words/summary.h"

#include <math.h>

json_t *summary_wall_json(const Bottlenecks *bottlenecks)
{
	g_autoptr(GArray) wall = phrase_wall_shares(bottlenecks);
	json_t *rows = json_array();
	for (guint i = 0; i < wall->len; i++) {
		const WallShare *row = &g_array_index(wall, WallShare, i);
		json_array_append_new(rows, json_pack("{s:s, s:s, s:I}", "kind", row->key, "label", row->label,
		                                      "wall_ns", (json_int_t)row->ns));
	}
	return rows;
}

static json_t *finding_json(const Summary *summary, const Finding *finding)
{
	const Timeline *timeline = summary->timeline;
	json_t *object =
		json_pack("{s:s, s:s, s:o, s:o, s:I, s:o, s:I, s:o, s:s?, s:s?, s:o}", "kind",
	                  finding_kind_name(finding->kind), "mechanism", mechanism_name(finding->mechanism), "sentence",
	                  json_take_text(finding_sentence(summary, finding)), "command",
	                  json_take_text(finding_command(summary, finding)), "weight_ns", llround(finding->ns),
	                  "gain_ns", finding->gain.known ? json_integer(llround(finding->gain.ns)) : json_null(),
	                  "count", (json_int_t)finding->count, "object",
	                  json_take_text(phrase_object(timeline, finding->object)), "thread", finding->thread, "state",
	                  finding->state, "stack", json_stack(timeline->contexts, finding->context));
	return json_add_location(object,
	                         finding->location ? finding->location : &(Location){ .function = "", .file = "" });
}

static json_t *stuck_json(const Timeline *timeline, const StuckThreads *group)
{
	const Span *span = group->span;
	json_t *object =
		json_pack("{s:o, s:s, s:i, s:i, s:I, s:b, s:o}", "object",
	                  json_take_text(phrase_object(timeline, span_wait(timeline, span)->object)), "thread",
	                  group->thread->name, "tid", group->thread->tid, "threads", (int)group->threads, "waited_ns",
	                  (json_int_t)span_duration_ns(span), "began_earlier", span->flags & SPAN_BEGAN_EARLIER,
	                  "stack", json_stack(timeline->contexts, timeline_context(timeline, span->stack)));
	return json_add_location(object, stack_culprit(timeline->trace, span->stack).location);
}

static json_t *service_json(const Summary *summary)
{
	const Spread *spread = summary->spread;
	if (!spread)
		return json_null();
	return json_pack("{s:s, s:o, s:I, s:I, s:I, s:I, s:I}", "name",
	                 service_name(summary->executions->service->address), "headline",
	                 json_take_text(service_headline(summary)), "count", (json_int_t)spread->count, "p50_ns",
	                 (json_int_t)spread->p50_ns, "p90_ns", (json_int_t)spread->p90_ns, "p99_ns",
	                 (json_int_t)spread->p99_ns, "max_ns", (json_int_t)spread->max_ns);
}

json_t *summary_json(const Summary *summary)
{
	const Timeline *timeline = summary->timeline;
	json_t *findings = json_array(), *stuck = json_array(), *cycle = json_array();
	for (guint i = 0; i < summary->findings->len; i++)
		json_array_append_new(findings, finding_json(summary, &g_array_index(summary->findings, Finding, i)));
	for (guint i = 0; summary->hang && i < summary->hang->stuck->len; i++)
		json_array_append_new(stuck,
		                      stuck_json(timeline, &g_array_index(summary->hang->stuck, StuckThreads, i)));
	for (guint i = 0; summary->hang && i < summary->hang->cycle->len; i++)
		json_array_append_new(cycle,
		                      stuck_json(timeline, &g_array_index(summary->hang->cycle, StuckThreads, i)));
	g_autoptr(GPtrArray) caveats = summary_caveats(summary);
	return json_pack("{s:o, s:o, s:I, s:o, s:o, s:o, s:o, s:o, s:o}", "headline",
	                 json_take_text(summary_headline(summary)), "service", service_json(summary), "duration_ns",
	                 (json_int_t)timeline_duration_ns(timeline), "wall", summary_wall_json(summary->bottlenecks),
	                 "findings", findings, "verdict", json_take_text(summary_verdict(summary)), "stuck", stuck,
	                 "deadlock", cycle, "caveats", json_texts(caveats));
}
