#include "analysis/hot/skid_sources.h"

enum {
	MAX_SOURCES = 256
};

static void add(Question *question, InstructionId id, int depth_change, InstructionId gate, double part)
{
	Source source = { { id, question->map->instructions[id].frame, depth_change, 0 }, gate, part };
	if (question->sources->len < MAX_SOURCES)
		g_array_append_val(question->sources, source);
}

static void add_plain(Question *question, InstructionId id)
{
	add(question, id, 0, id, 1);
}

static void add_links(Question *question, LinkKind kind, InstructionId from)
{
	Links links = evidence_links(question->evidence, kind, from);
	for (const Link *link = links.first; link < links.end; link++)
		add_plain(question, link->to);
}

static const Routine *routine_of(const Question *question, InstructionId id)
{
	return question->map->instructions[id].routine;
}

static bool is_seen_beneath(const Question *question, InstructionId call, const Routine *routine)
{
	Links callees = evidence_links(question->evidence, LINK_CALLEES, call);
	for (const Link *callee = callees.first; callee < callees.end; callee++)
		if (callee->to == routine->first)
			return true;
	return false;
}

static void add_returns_of(Question *question, InstructionId callee, InstructionId call)
{
	Links returns = evidence_links(question->evidence, LINK_RETURNS, callee);
	for (const Link *link = returns.first; link < returns.end; link++)
		add(question, link->to, 1, call, link->rank);
}

/* Stacks name the callees of indirect calls, stubs and tail calls. With no return in sight, the call stands in. */
static void add_returns(Question *question, InstructionId call)
{
	guint first = question->sources->len;
	Links callees = evidence_links(question->evidence, LINK_CALLEES, call);
	for (const Link *callee = callees.first; callee < callees.end; callee++)
		add_returns_of(question, callee->to, call);
	InstructionId target = code_map_target(question->map, call);
	if (target && !is_seen_beneath(question, call, routine_of(question, target)))
		add_returns_of(question, routine_of(question, target)->first, call);

	double sum = 0;
	for (guint i = first; i < question->sources->len; i++)
		sum += g_array_index(question->sources, Source, i).part;
	for (guint i = first; i < question->sources->len; i++)
		g_array_index(question->sources, Source, i).part /= sum;
	if (question->sources->len == first)
		add_plain(question, call);
}

static void add_own_sources(Question *question)
{
	InstructionId sampled = question->sampled;
	const Routine *routine = routine_of(question, sampled);
	const Instruction *instruction = code_map_instruction(question->map, sampled);
	if (flow_falls_into(routine->flow, sampled - routine->first)) {
		if (instruction_is_call(instruction - 1))
			add_returns(question, sampled - 1);
		else
			add_plain(question, sampled - 1);
	}
	for (uint32_t jump = instruction->first_jump; jump != FLOW_NONE && question->sources->len < MAX_SOURCES;
	     jump = routine->flow->instructions[jump].next_jump)
		add_plain(question, routine->first + jump);
	Links jumps = evidence_links(question->evidence, LINK_INDIRECT_JUMPS, routine->first);
	for (const Link *jump = jumps.first; instruction->traits & TRAIT_INDIRECT && jump < jumps.end; jump++)
		add(question, jump->to, 0, jump->to, question->evidence->instructions[sampled].table_part);
}

static const char *function_name(const Question *question, InstructionId id)
{
	const Trace *trace = question->map->trace;
	return frame_locations(trace, trace_frame(trace, question->map->instructions[id].frame))->function;
}

/* Adds the jumps that enter the routine from `from`, or from any routine beneath `call` or of the same name. */
static bool add_entering_jumps(Question *question, const Routine *from, InstructionId call)
{
	guint before = question->sources->len;
	Links jumps = evidence_links(question->evidence, LINK_FOREIGN_JUMPS, question->sampled);
	for (const Link *jump = jumps.first; jump < jumps.end; jump++) {
		const Routine *routine = routine_of(question, jump->to);
		if (routine == from || is_seen_beneath(question, call, routine) ||
		    function_name(question, jump->to) == function_name(question, question->sampled))
			add_plain(question, jump->to);
	}
	return question->sources->len > before;
}

static void add_callers_frame(Question *question, InstructionId call)
{
	Source source = { { call, question->caller, -1, 0 }, call, 1 };
	g_array_append_val(question->sources, source);
}

static void add_entry_sources(Question *question)
{
	const CodeMap *map = question->map;
	InstructionId call = map->by_frame[question->caller];
	if (!call) {
		if (!add_entering_jumps(question, NULL, 0) && question->caller)
			add_callers_frame(question, 0);
		return;
	}
	InstructionId target = code_map_target(map, call);
	FlowKind kind = code_map_instruction(map, call)->kind;
	if (kind == FLOW_CALL && target == question->sampled) {
		add_callers_frame(question, call);
	} else if (kind == FLOW_INDIRECT_CALL) {
		add_callers_frame(question, call);
		add_entering_jumps(question, NULL, call);
	} else if (kind == FLOW_CALL && target) {
		/* The call led to a stub, a tail call or the way into a cold part, which jumped here. */
		if (!add_entering_jumps(question, routine_of(question, target), call))
			add_links(question, LINK_INDIRECT_JUMPS, routine_of(question, target)->first);
	}
}

void sources_find(Question *question)
{
	InstructionId sampled = question->sampled;
	add_own_sources(question);
	if (sampled == routine_of(question, sampled)->first)
		add_entry_sources(question);
	else
		add_links(question, LINK_FOREIGN_JUMPS, sampled);
	/* An interrupt that is held off on the way back from a fault finds the instruction about to be tried again. */
	if (question->evidence->instructions[sampled].faults)
		add_plain(question, sampled);
}
