#include "view/json/path.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

json_t *json_chain(Chain chain)
{
	const Blame *last = chain_last(chain);
	json_t *stack = json_stack(blames_timeline(chain.blames)->contexts, blame_context(chain.blames, chain.id));
	json_t *object = json_add_location(json_object(), chain_location(chain));
	json_object_update_new(object, json_pack("{s:s, s:s, s:o}", "thread", last->thread, "state",
	                                         state_name(last->state), "stack", stack));
	return object;
}

json_t *json_path_states(const int64_t state_ns[LEAF_STATE_COUNT])
{
	json_t *states = json_object();
	for (int state = 0; state < LEAF_STATE_COUNT; state++) {
		g_autofree char *key = g_strconcat(state_key(state), "_ns", NULL);
		json_object_set_new(states, key, json_integer(state_ns[state]));
	}
	return states;
}

typedef struct {
	FILE *out;
	const PathOverview *overview;
	GPtrArray *texts; /* By BlameId: the fields of its chain, which many segments repeat. */
	bool is_first;
} SegmentPrinter;

static void print_segment(const Segment *segment, void *data)
{
	SegmentPrinter *printer = data;
	if (segment->blame >= printer->texts->len)
		g_ptr_array_set_size(printer->texts, (gint)segment->blame + 1);
	char **text = (char **)&printer->texts->pdata[segment->blame];
	if (!*text) {
		g_autoptr(json_t) chain = json_chain((Chain){ printer->overview->trees->blames, segment->blame });
		*text = json_dumps(chain, JSON_COMPACT | JSON_EMBED);
	}
	const Thread *threads = printer->overview->timeline->threads;
	fprintf(printer->out,
	        "%s{\"start_ns\":%" PRId64 ",\"duration_ns\":%" PRId64
	        ",\"tid\":%d,\"path_tid\":%d,\"estimated\":%s,%s}",
	        printer->is_first ? "" : ",", segment->start_ns, segment->duration_ns, threads[segment->thread].tid,
	        threads[segment->on_path].tid, segment->evidence == EVIDENCE_ESTIMATED ? "true" : "false", *text);
	printer->is_first = false;
}

static json_t *json_causes(const PathOverview *overview)
{
	json_t *causes = json_array();
	for (guint i = 0; i < overview->ranked_causes->len; i++) {
		const Cause *cause = causes_at(overview->causes, g_array_index(overview->ranked_causes, uint32_t, i));
		json_t *object = json_chain(cause->example);
		json_object_set_new(object, "total_ns", json_integer(llround(cause->ns)));
		json_array_append_new(causes, object);
	}
	return causes;
}

void path_print_json(FILE *out, const PathOverview *overview)
{
	const Execution *execution = overview->execution;
	json_t *threads = json_array();
	for (guint i = 0; i < overview->shares->len; i++) {
		const PathShare *share = &g_array_index(overview->shares, PathShare, i);
		json_array_append_new(threads, json_pack("{s:s, s:i, s:I}", "name", share->name, "count",
		                                         share->threads, "total_ns", (json_int_t)share->ns));
	}
	json_t *answer = json_pack(
		"{s:o?, s:i, s:I, s:I, s:b, s:b, s:o, s:o, s:o}", "id", execution ? json_integer(execution->id) : NULL,
		"tid", overview->timeline->threads[overview->first_thread].tid, "start_ns",
		(json_int_t)overview->start_ns, "duration_ns", (json_int_t)overview->times.duration_ns, "unfinished",
		execution && execution->unfinished, "lost_events",
		execution ? execution->lost_events : overview->timeline->gaps->len > 0, "path",
		json_path_states(overview->times.path_ns), "threads", threads, "causes", json_causes(overview));
	if (execution && execution_name(execution))
		json_object_set_new(answer, "name", json_string(execution_name(execution)));
	json_begin_list(out, answer, "segments");
	g_autoptr(GPtrArray) texts = g_ptr_array_new_with_free_func(free);
	path_walk_joined(overview->trees->walker, execution, print_segment,
	                 &(SegmentPrinter){ out, overview, texts, true });
	json_end_list(out);
}
