#include "analysis/hot/skid_evidence.h"

#include "base/units.h"

#include <math.h>
#include <string.h>

enum {
	MAX_LINKS = 64,
	/* A block's activity is drawn towards that of the blocks before it, as if they were this many instructions. */
	PRIOR_INSTRUCTIONS = 2,
	PRIOR_FALLOFF = 4,
};

static const float MIN_ACTIVITY = 0.01F;

static void count_samples(Evidence *evidence, const CodeMap *map, const Tally *tally)
{
	for (StackId id = 1; id < tally->stack_count; id++)
		evidence->instructions[code_map_at_frame(map, trace_stack(map->trace, id)->frame)].samples +=
			tally->stacks[id].samples;
}

/* A stall proves that its block ran, but its size says little of how often. */
static float count_ordinary_samples(const Instruction *block, const InstructionEvidence *seen, uint32_t length)
{
	uint32_t busiest = 0;
	for (uint32_t i = 1; i < length; i++)
		if (!(block[i - 1].traits & (TRAIT_LOADS | TRAIT_SLOW)))
			busiest = MAX(busiest, seen[i].samples);
	float sum = 0;
	bool is_join = block->first_jump != FLOW_NONE || block->traits & TRAIT_INDIRECT;
	for (uint32_t i = is_join; i < length; i++)
		sum += fminf((float)seen[i].samples, fmaxf((float)busiest, sqrtf((float)seen[i].samples)));
	return sum;
}

static float activity_before(const Flow *flow, const InstructionEvidence *seen, uint32_t leader)
{
	float most = flow_falls_into(flow, leader) ? seen[leader - 1].activity : 0;
	for (uint32_t jump = flow->instructions[leader].first_jump; jump != FLOW_NONE;
	     jump = flow->instructions[jump].next_jump)
		most = fmaxf(most, seen[jump].activity);
	return most;
}

static void estimate_activity(const Flow *flow, InstructionEvidence *seen)
{
	float dispatching = 0;
	for (uint32_t i = 0; i < flow->count; i++)
		if (flow->instructions[i].kind == FLOW_INDIRECT_JUMP)
			dispatching += seen[i].activity;
	for (uint32_t leader = 0, end; leader < flow->count; leader = end) {
		for (end = leader + 1; end < flow->count && !(flow->instructions[end].traits & TRAIT_LEADER);)
			end++;
		float own = count_ordinary_samples(flow->instructions + leader, seen + leader, end - leader);
		float prior = fmaxf(activity_before(flow, seen, leader) / PRIOR_FALLOFF,
		                    dispatching * seen[leader].table_part / 2);
		float activity = (own + prior * PRIOR_INSTRUCTIONS) / (float)(end - leader + PRIOR_INSTRUCTIONS);
		for (uint32_t i = leader; i < end; i++)
			seen[i].activity = activity + MIN_ACTIVITY;
	}
}

static void divide_table_evenly(const Flow *flow, InstructionEvidence *seen)
{
	uint32_t targets = 0;
	for (uint32_t i = 0; i < flow->count; i++)
		targets += !!(flow->instructions[i].traits & TRAIT_INDIRECT);
	for (uint32_t i = 0; i < flow->count; i++)
		if (flow->instructions[i].traits & TRAIT_INDIRECT)
			seen[i].table_part = 1 / (float)targets;
}

static void add_link(Evidence *evidence, LinkKind kind, InstructionId from, InstructionId to)
{
	Link link = { from, to, evidence->instructions[to].activity };
	g_array_append_val(evidence->links[kind], link);
}

static void link_exits(Evidence *evidence, const CodeMap *map, const Routine *routine)
{
	for (InstructionId id = routine->first; id < routine_end(routine); id++) {
		const Instruction *instruction = code_map_instruction(map, id);
		if (instruction->kind == FLOW_RETURN)
			add_link(evidence, LINK_RETURNS, routine->first, id);
		if (instruction->kind == FLOW_INDIRECT_JUMP)
			add_link(evidence, LINK_INDIRECT_JUMPS, routine->first, id);
		bool leaves = instruction_jumps_directly(instruction) &&
		              instruction->target - routine->code.elf_address >= routine->code.size;
		if (leaves && code_map_target(map, id))
			add_link(evidence, LINK_FOREIGN_JUMPS, code_map_target(map, id), id);
	}
}

static bool is_page_fault(const Trace *trace, FrameId id)
{
	const Frame *frame = trace_frame(trace, id);
	return trace_module(trace, frame->module)->kind == MODULE_KERNEL &&
	       strstr(frame_locations(trace, frame)->function, "page_fault");
}

static void read_stacks(Evidence *evidence, const CodeMap *map)
{
	const Trace *trace = map->trace;
	g_auto(IdTable) known = { 0 };
	for (StackId id = 1; id < trace->stacks->len; id++) {
		const Stack *stack = trace_stack(trace, id);
		InstructionId outer = map->by_frame[trace_stack(trace, stack->outer)->frame];
		InstructionId inner = map->by_frame[stack->frame];
		if (outer && !inner && is_page_fault(trace, stack->frame))
			evidence->instructions[outer].faults = true;
		if (!outer || !inner)
			continue;
		InstructionId callee = map->instructions[inner].routine->first;
		if (id_table_intern(&known, outer, callee, id) == id)
			add_link(evidence, LINK_CALLEES, outer, callee);
	}
}

/* Where pairs fuse, the branch after a comparison of registers is never the next instruction to run. */
static bool judge_fusion(const Evidence *evidence, const CodeMap *map)
{
	uint32_t sampled_comparisons = 0, sampled_branches = 0;
	for (InstructionId id = 1; id < map->instruction_limit; id++) {
		if ((code_map_instruction(map, id)->traits & (TRAIT_FUSES | TRAIT_LOADS)) != TRAIT_FUSES)
			continue;
		sampled_comparisons += evidence->instructions[id].samples > 0;
		sampled_branches += evidence->instructions[id + 1].samples > 0;
	}
	return sampled_branches * 4 <= sampled_comparisons;
}

static int compare_links(const void *left, const void *right)
{
	const Link *a = left, *b = right;
	return COMPARE(a->from, b->from) ?: COMPARE(b->rank, a->rank) ?: COMPARE(a->to, b->to);
}

Evidence *evidence_gather(const CodeMap *map, const Tally *tally)
{
	Evidence *evidence = g_new0(Evidence, 1);
	evidence->instructions = g_new0(InstructionEvidence, map->instruction_limit);
	for (int kind = 0; kind < LINK_KIND_COUNT; kind++)
		evidence->links[kind] = g_array_sized_new(FALSE, FALSE, sizeof(Link), 1);

	count_samples(evidence, map, tally);
	for (const Routine *routine = map->routines; routine < map->routines + map->routine_count; routine++) {
		if (routine->flow)
			divide_table_evenly(routine->flow, evidence->instructions + routine->first);
		/* The second pass lets activity reach blocks that lie before the jumps to them. */
		for (int pass = 0; routine->flow && pass < 2; pass++)
			estimate_activity(routine->flow, evidence->instructions + routine->first);
		link_exits(evidence, map, routine);
	}
	read_stacks(evidence, map);
	evidence->pairs_fuse = judge_fusion(evidence, map);
	for (int kind = 0; kind < LINK_KIND_COUNT; kind++)
		g_array_sort(evidence->links[kind], compare_links);
	return evidence;
}

void evidence_free(Evidence *evidence)
{
	for (int kind = 0; kind < LINK_KIND_COUNT; kind++)
		g_array_unref(evidence->links[kind]);
	g_free(evidence->instructions);
	g_free(evidence);
}

Links evidence_links(const Evidence *evidence, LinkKind kind, InstructionId from)
{
	const Link *links = (const Link *)evidence->links[kind]->data;
	uint32_t count = evidence->links[kind]->len, low = 0;
	for (uint32_t high = count; low < high;) {
		uint32_t middle = low + (high - low) / 2;
		if (links[middle].from < from)
			low = middle + 1;
		else
			high = middle;
	}
	uint32_t end = low;
	while (end < MIN(count, low + MAX_LINKS) && links[end].from == from)
		end++;
	return (Links){ links + low, links + end };
}
