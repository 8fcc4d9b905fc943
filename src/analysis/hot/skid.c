#include "analysis/hot/skid.h"

#include "analysis/edges/edges.h"
#include "analysis/hot/skid_sources.h"
#include "base/units.h"

/* Smaller shares are left to the others, so that a join does not spray crumbs over the profile. */
static const double MIN_FRACTION = 0.002;

typedef struct {
	uint32_t first_share;
	uint32_t share_count;
} KnownAnswer;

struct Skid {
	const CodeMap *map;
	const Tally *tally;
	Evidence *evidence;
	EdgeSet *edges;
	IdTable answer_ids; /* By instruction and caller. */
	GArray *answers, *shares;
};

Skid *skid_new(const Timeline *timeline, const CodeMap *map, const Tally *tally)
{
	Skid *skid = g_new0(Skid, 1);
	skid->map = map;
	skid->tally = tally;
	skid->evidence = evidence_gather(map, tally);
	/* Edge counts only refine the answer, so malformed ones are done without. */
	skid->edges = edges_of_timeline(timeline, NULL);
	if (skid->edges && !skid->edges->edges->len)
		g_clear_pointer(&skid->edges, edge_set_free);
	skid->answers = g_array_new(FALSE, FALSE, sizeof(KnownAnswer));
	skid->shares = g_array_new(FALSE, FALSE, sizeof(SkidShare));
	return skid;
}

void skid_free(Skid *skid)
{
	evidence_free(skid->evidence);
	g_clear_pointer(&skid->edges, edge_set_free);
	id_table_clear(&skid->answer_ids);
	g_array_unref(skid->answers);
	g_array_unref(skid->shares);
	g_free(skid);
}

static int compare_largest(const void *left, const void *right)
{
	const SkidShare *a = &((const Source *)left)->share, *b = &((const Source *)right)->share;
	return COMPARE(b->fraction, a->fraction) ?: COMPARE(a->instruction, b->instruction);
}

static void work_out(Skid *skid, InstructionId sampled, FrameId caller)
{
	g_autoptr(GArray) sources = g_array_new(FALSE, FALSE, sizeof(Source));
	Question question = { skid->map, skid->evidence, skid->edges, sampled, caller, sources };
	sources_find(&question);
	if (sources->len)
		sources_weigh(&question);
	g_array_sort(sources, compare_largest);

	KnownAnswer answer = { .first_share = skid->shares->len };
	double kept = 0;
	for (; answer.share_count < sources->len; answer.share_count++) {
		const SkidShare *share = &g_array_index(sources, Source, answer.share_count).share;
		if (share->fraction < MIN_FRACTION)
			break;
		kept += share->fraction;
		g_array_append_vals(skid->shares, share, 1);
	}
	for (guint i = answer.first_share; i < skid->shares->len; i++)
		g_array_index(skid->shares, SkidShare, i).fraction /= kept;
	g_array_append_val(skid->answers, answer);
}

static bool is_user_code(const Trace *trace, FrameId frame)
{
	ModuleKind kind = trace_module(trace, trace_frame(trace, frame)->module)->kind;
	return kind != MODULE_LABEL && kind != MODULE_KERNEL;
}

static SkidStatus why_undecoded(const CodeMap *map, const Frame *frame)
{
	ModuleKind kind = trace_module(map->trace, frame->module)->kind;
	if (kind == MODULE_LABEL || kind == MODULE_KERNEL)
		return kind == MODULE_KERNEL ? SKID_KERNEL : SKID_UNSAMPLED;
	if (code_map_routine(map, frame->module, frame->address))
		return SKID_UNDECODABLE;
	return frame->function_size || !map->routine_count ? SKID_NO_CODE : SKID_NO_BOUNDS;
}

SkidAnswer skid_explain(Skid *skid, StackId id)
{
	const CodeMap *map = skid->map;
	const Stack *stack = trace_stack(map->trace, id);
	const StackTally *tally = &skid->tally->stacks[id];
	if (!tally->late_samples)
		return (SkidAnswer){ .status = tally->samples ? SKID_EXACT : SKID_UNSAMPLED };
	InstructionId sampled = code_map_at_frame(map, stack->frame);
	if (!sampled)
		return (SkidAnswer){ .status = why_undecoded(map, trace_frame(map->trace, stack->frame)) };
	if (code_map_instruction(map, sampled)->traits & TRAIT_REPEATS)
		return (SkidAnswer){ .status = SKID_EXACT };

	FrameId caller = trace_stack(map->trace, stack->outer)->frame;
	if (sampled != map->instructions[sampled].routine->first || !is_user_code(map->trace, caller))
		caller = 0;
	uint32_t number = id_table_intern(&skid->answer_ids, sampled, caller, skid->answers->len + 1);
	if (number > skid->answers->len)
		work_out(skid, sampled, caller);
	const KnownAnswer *answer = &g_array_index(skid->answers, KnownAnswer, number - 1);
	if (!answer->share_count)
		return (SkidAnswer){ .status = SKID_NO_SOURCE };
	return (SkidAnswer){ SKID_CORRECTED, answer->share_count,
		             &g_array_index(skid->shares, SkidShare, answer->first_share) };
}

static StackId intern_stack(Trace *trace, IdTable *known, StackId outer, FrameId frame)
{
	StackId id = id_table_intern(known, outer, frame, trace->stacks->len);
	if (id == trace->stacks->len) {
		Stack stack = { outer, frame, outer ? trace_stack(trace, outer)->root : id,
			        trace_stack(trace, outer)->depth + 1 };
		g_array_append_val(trace->stacks, stack);
	}
	return id;
}

static StackId move_stack(Trace *trace, const CodeMap *map, IdTable *known, StackId id, const SkidShare *share)
{
	Stack stack = *trace_stack(trace, id);
	if (share->depth_change < 0)
		return stack.outer;
	if (share->depth_change > 0) {
		const Frame *leaf = trace_frame(trace, stack.frame);
		FrameId call = trace_find_frame(trace, leaf->module, leaf->address - 1)
		                       ?: map->instructions[map->by_frame[stack.frame] - 1].frame;
		if (stack.depth >= TRACE_MAX_STACK_DEPTH)
			return id;
		stack.outer = intern_stack(trace, known, stack.outer, call);
	}
	return intern_stack(trace, known, stack.outer, share->frame);
}

StackId *skid_corrected_stacks(const Timeline *timeline)
{
	Trace *trace = timeline->trace;
	g_autoptr(CodeMap) map = code_map_new(trace);
	GArray *corrected = g_array_sized_new(FALSE, FALSE, sizeof(StackId), trace->stacks->len);
	if (map->routine_count) {
		g_autoptr(Tally) tally = tally_time(timeline);
		g_autoptr(Skid) skid = skid_new(timeline, map, tally);
		g_auto(IdTable) known = { 0 };
		for (StackId id = 1; id < tally->stack_count; id++)
			id_table_intern(&known, trace_stack(trace, id)->outer, trace_stack(trace, id)->frame, id);
		for (StackId id = 0; id < tally->stack_count; id++) {
			SkidAnswer answer = skid_explain(skid, id);
			StackId moved = answer.share_count ? move_stack(trace, map, &known, id, answer.shares) : id;
			g_array_append_val(corrected, moved);
		}
	}
	for (StackId id = corrected->len; id < trace->stacks->len; id++)
		g_array_append_val(corrected, id);
	return (StackId *)(void *)g_array_free(corrected, FALSE);
}
