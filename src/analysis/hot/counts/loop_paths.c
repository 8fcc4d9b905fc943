#include "analysis/hot/counts/loop_paths.h"

#include "analysis/hot/counts/model.h"
#include "base/units.h"

#include <string.h>

enum {
	MAX_HEADS = 64, /* In one routine. */
	MAX_ROUTINES = 256,
	MAX_LOOPS = 32,
	MAX_PATH_LENGTH = 1024,
	MAX_VISITS = 1 << 16,
	MAX_STARTS = 4,
	NEGLIGIBLE_FRACTION = 200,
};

typedef struct {
	InstructionId head;
	uint64_t samples;
	uint32_t size;
	bool *body; /* By index in the routine. */
} NaturalLoop;

typedef struct {
	InstructionId returns[LOOP_MAX_CALL_DEPTH];
	uint32_t depth;
	uint32_t first_step; /* Where the innermost call began. */
	uint32_t outer_first_steps[LOOP_MAX_CALL_DEPTH];
} CallStack;

typedef struct {
	const CodeMap *map;
	const Evidence *evidence;
	const uint64_t *samples_beneath;
	const Routine *routine;
	const NaturalLoop *loop;
	bool skips_unsampled;
	LoopPaths *paths;
	InstructionId path[MAX_PATH_LENGTH];
	uint32_t visits;
} Walk;

/* Marks all that can be reached from `seed`, or that can reach it, without passing a marked instruction. */
static void flood(const Flow *flow, uint32_t seed, bool forwards, bool *marks)
{
	g_autoptr(GArray) pending = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	g_array_append_val(pending, seed);
	bool crossed_table = false;
	while (pending->len) {
		uint32_t index = g_array_index(pending, uint32_t, --pending->len);
		if (index >= flow->count || marks[index])
			continue;
		marks[index] = true;
		const Instruction *at = &flow->instructions[index];
		if (forwards ? index + 1 < flow->count && flow_falls_into(flow, index + 1)
		             : flow_falls_into(flow, index))
			g_array_append_vals(pending, &(uint32_t){ forwards ? index + 1 : index - 1 }, 1);
		if (forwards && instruction_jumps_directly(at))
			g_array_append_vals(pending, &(uint32_t){ flow_holding(flow, at->target) }, 1);
		for (uint32_t jump = at->first_jump; !forwards && jump != FLOW_NONE;
		     jump = flow->instructions[jump].next_jump)
			g_array_append_val(pending, jump);
		if (crossed_table || !(forwards ? at->kind == FLOW_INDIRECT_JUMP : at->traits & TRAIT_INDIRECT))
			continue;
		crossed_table = true;
		for (uint32_t i = 0; i < flow->count; i++)
			if (forwards ? flow->instructions[i].traits & TRAIT_INDIRECT
			             : flow->instructions[i].kind == FLOW_INDIRECT_JUMP)
				g_array_append_val(pending, i);
	}
}

/* The body is what lies on a cycle through the head, and can be entered by the head alone. */
static NaturalLoop find_body(const Walk *walk, uint32_t head)
{
	const Flow *flow = walk->routine->flow;
	NaturalLoop loop = { .head = walk->routine->first + head, .body = g_new0(bool, flow->count) };
	g_autofree bool *outside = g_new0(bool, flow->count), *after = g_new0(bool, flow->count);
	outside[head] = true;
	flood(flow, 0, true, outside);
	outside[head] = false;
	flood(flow, head, true, after);
	memcpy(loop.body, outside, flow->count);
	flood(flow, head, false, loop.body);
	for (uint32_t i = 0; i < flow->count; i++) {
		loop.body[i] &= after[i] && !outside[i];
		loop.size += loop.body[i];
		loop.samples += loop.body[i] ? walk->samples_beneath[walk->routine->first + i] : 0;
	}
	return loop;
}

static bool is_unsampled_block(const Walk *walk, InstructionId id)
{
	InstructionId end = routine_end(walk->map->instructions[id].routine);
	do {
		if (walk->samples_beneath[id++])
			return false;
	} while (id < end && !(code_map_instruction(walk->map, id)->traits & TRAIT_LEADER));
	return true;
}

static void give_up(Walk *walk, PathsOutcome outcome)
{
	if (walk->paths->outcome == PATHS_LISTED)
		walk->paths->outcome = outcome;
}

/* A way that cannot be followed may be left out only if next to no time is spent behind it. */
static void meet_dead_end(Walk *walk, const CallStack *calls, InstructionId id)
{
	bool is_call = instruction_is_call(code_map_instruction(walk->map, id));
	InstructionId call = is_call ? id : calls->depth ? calls->returns[calls->depth - 1] - 1 : 0;
	if (walk->samples_beneath[call] * NEGLIGIBLE_FRACTION > walk->loop->samples)
		give_up(walk, PATHS_IRREGULAR);
}

static void add_path(Walk *walk, uint32_t length)
{
	LoopPaths *paths = walk->paths;
	if (paths->path_starts->len > COUNT_MAX_PATHS)
		give_up(walk, PATHS_TOO_MANY);
	g_array_append_vals(paths->steps, walk->path, length);
	g_array_append_val(paths->path_starts, paths->steps->len);
}

static void visit(Walk *walk, InstructionId id, uint32_t length, const CallStack *calls);

static void enter_call(Walk *walk, InstructionId call, uint32_t length, const CallStack *calls)
{
	InstructionId target = code_map_target(walk->map, call);
	Links callees = evidence_links(walk->evidence, LINK_CALLEES, call);
	bool is_direct = code_map_instruction(walk->map, call)->kind == FLOW_CALL;
	if (calls->depth == LOOP_MAX_CALL_DEPTH || (is_direct ? !target : callees.first == callees.end) ||
	    call + 1 == routine_end(walk->map->instructions[call].routine)) {
		meet_dead_end(walk, calls, call);
		return;
	}
	CallStack inner = *calls;
	inner.outer_first_steps[inner.depth] = inner.first_step;
	inner.returns[inner.depth++] = call + 1;
	inner.first_step = length;
	if (is_direct)
		visit(walk, target, length, &inner);
	for (const Link *callee = callees.first; !is_direct && callee < callees.end; callee++)
		visit(walk, callee->to, length, &inner);
}

static void leave_call(Walk *walk, uint32_t length, const CallStack *calls)
{
	if (!calls->depth)
		return;
	CallStack outer = *calls;
	outer.depth--;
	outer.first_step = outer.outer_first_steps[outer.depth];
	visit(walk, outer.returns[outer.depth], length, &outer);
}

static void follow_table(Walk *walk, InstructionId jump, uint32_t length, const CallStack *calls)
{
	const Routine *routine = walk->map->instructions[jump].routine;
	bool has_table = false;
	for (InstructionId id = routine->first; id < routine_end(routine) && walk->visits++ < MAX_VISITS; id++) {
		if (code_map_instruction(walk->map, id)->traits & TRAIT_INDIRECT) {
			has_table = true;
			visit(walk, id, length, calls);
		}
	}
	if (walk->visits >= MAX_VISITS)
		give_up(walk, PATHS_TOO_MANY);
	if (!has_table)
		meet_dead_end(walk, calls, jump);
}

/* A callee that is called twice comes twice, so only the calls that are still open can close a cycle. */
static bool closes_other_cycle(const Walk *walk, InstructionId id, uint32_t length, const CallStack *calls)
{
	int depth = 0;
	for (uint32_t step = length; step-- > calls->first_step;) {
		const Instruction *instruction = code_map_instruction(walk->map, walk->path[step]);
		depth += (instruction->kind == FLOW_RETURN) - instruction_is_call(instruction);
		if (depth == 0 && walk->path[step] == id)
			return true;
	}
	return false;
}

static bool may_enter(Walk *walk, InstructionId id, uint32_t length, const CallStack *calls)
{
	const MappedInstruction *at = &walk->map->instructions[id];
	if (!calls->depth && (at->routine != walk->routine || !walk->loop->body[id - walk->routine->first]))
		return false;
	if (length == MAX_PATH_LENGTH || walk->visits++ >= MAX_VISITS)
		give_up(walk, PATHS_TOO_MANY);
	if (at->instruction->traits & TRAIT_LEADER) {
		if (walk->skips_unsampled && is_unsampled_block(walk, id))
			return false;
		if (closes_other_cycle(walk, id, length, calls))
			give_up(walk, PATHS_IRREGULAR);
	}
	return walk->paths->outcome == PATHS_LISTED;
}

static void visit(Walk *walk, InstructionId id, uint32_t length, const CallStack *calls)
{
	if (id == walk->paths->head && length && !calls->depth) {
		add_path(walk, length);
		return;
	}
	if (!may_enter(walk, id, length, calls))
		return;
	walk->path[length++] = id;
	const MappedInstruction *at = &walk->map->instructions[id];
	FlowKind kind = at->instruction->kind;
	if ((kind == FLOW_NEXT || kind == FLOW_BRANCH) && id + 1 < routine_end(at->routine))
		visit(walk, id + 1, length, calls);
	InstructionId target = instruction_jumps_directly(at->instruction) ? code_map_target(walk->map, id) : 0;
	if (target)
		visit(walk, target, length, calls);
	else if (kind == FLOW_JUMP)
		meet_dead_end(walk, calls, id);
	else if (instruction_is_call(at->instruction))
		enter_call(walk, id, length, calls);
	else if (kind == FLOW_RETURN)
		leave_call(walk, length, calls);
	else if (kind == FLOW_INDIRECT_JUMP)
		follow_table(walk, id, length, calls);
}

static bool list_from(Walk *walk, InstructionId start, bool skips_unsampled)
{
	LoopPaths *paths = walk->paths;
	paths->head = start;
	paths->outcome = PATHS_LISTED;
	g_array_set_size(paths->steps, 0);
	g_array_set_size(paths->path_starts, 1);
	walk->skips_unsampled = skips_unsampled;
	walk->visits = 0;
	visit(walk, start, 0, &(CallStack){ 0 });
	if (!paths->steps->len)
		give_up(walk, PATHS_IRREGULAR);
	return paths->outcome == PATHS_LISTED;
}

/* Nested loops are one set of paths if every cycle passes the inner head, so inner heads are starts too. */
static LoopPaths list_paths(Walk *walk, const NaturalLoop *loop, const NaturalLoop *end)
{
	LoopPaths paths = { .samples = loop->samples,
		            .steps = g_array_new(FALSE, FALSE, sizeof(InstructionId)),
		            .path_starts = g_array_new(FALSE, TRUE, sizeof(uint32_t)) };
	walk->loop = loop;
	walk->paths = &paths;
	PathsOutcome outcome = PATHS_IRREGULAR;
	int starts = 0;
	for (const NaturalLoop *inner = loop; inner < end && starts < MAX_STARTS && outcome != PATHS_LISTED; inner++) {
		if (!loop->body[inner->head - walk->routine->first])
			continue;
		starts++;
		if (list_from(walk, inner->head, false) || list_from(walk, inner->head, true) ||
		    paths.outcome == PATHS_TOO_MANY)
			outcome = paths.outcome;
	}
	paths.outcome = outcome;
	if (outcome != PATHS_LISTED)
		paths.head = loop->head;
	walk->paths = NULL;
	return paths;
}

static int compare_most_active(const void *left, const void *right, void *evidence)
{
	const InstructionEvidence *seen = ((const Evidence *)evidence)->instructions;
	InstructionId a = *(const InstructionId *)left, b = *(const InstructionId *)right;
	return COMPARE(seen[b].activity, seen[a].activity) ?: COMPARE(a, b);
}

static int compare_largest(const void *left, const void *right)
{
	const NaturalLoop *a = left, *b = right;
	return COMPARE(b->size, a->size) ?: COMPARE(a->head, b->head);
}

static void clear_natural_loop(void *loop)
{
	g_free(((NaturalLoop *)loop)->body);
}

static GArray *find_natural_loops(const Walk *walk, uint64_t min_samples)
{
	const Routine *routine = walk->routine;
	g_autoptr(GArray) joins = g_array_new(FALSE, FALSE, sizeof(InstructionId));
	for (InstructionId id = routine->first; id < routine_end(routine); id++)
		if (code_map_instruction(walk->map, id)->first_jump != FLOW_NONE)
			g_array_append_val(joins, id);
	g_array_sort_with_data(joins, compare_most_active, (void *)walk->evidence);

	GArray *loops = g_array_new(FALSE, FALSE, sizeof(NaturalLoop));
	g_array_set_clear_func(loops, clear_natural_loop);
	for (guint i = 0; i < MIN(joins->len, MAX_HEADS); i++) {
		NaturalLoop loop = find_body(walk, g_array_index(joins, InstructionId, i) - routine->first);
		if (loop.size > 1 && loop.samples >= min_samples)
			g_array_append_val(loops, loop);
		else
			clear_natural_loop(&loop);
	}
	g_array_sort(loops, compare_largest);
	return loops;
}

static void add_routine(Walk *walk, uint64_t min_samples, GArray *found)
{
	g_autoptr(GArray) loops = find_natural_loops(walk, min_samples);
	g_autofree bool *taken = g_new0(bool, walk->routine->flow->count);
	for (guint i = 0; i < loops->len && found->len < MAX_LOOPS; i++) {
		const NaturalLoop *loop = &g_array_index(loops, NaturalLoop, i);
		if (taken[loop->head - walk->routine->first])
			continue;
		LoopPaths paths = list_paths(walk, loop, loop + (loops->len - i));
		g_array_append_val(found, paths);
		for (uint32_t index = 0; paths.outcome == PATHS_LISTED && index < walk->routine->flow->count; index++)
			taken[index] |= loop->body[index];
	}
}

static void clear_paths(void *element)
{
	LoopPaths *paths = element;
	g_array_unref(paths->steps);
	g_array_unref(paths->path_starts);
}

typedef struct {
	const Routine *routine;
	uint64_t samples;
} RankedRoutine;

static int compare_most_sampled(const void *left, const void *right)
{
	const RankedRoutine *a = left, *b = right;
	return COMPARE(b->samples, a->samples) ?: COMPARE(a->routine, b->routine);
}

GArray *loop_paths_find(const CodeMap *map, const Evidence *evidence, const uint64_t *samples_beneath,
                        uint64_t min_samples)
{
	g_autoptr(GArray) ranked = g_array_new(FALSE, FALSE, sizeof(RankedRoutine));
	for (const Routine *routine = map->routines; routine < map->routines + map->routine_count; routine++) {
		RankedRoutine entry = { routine, 0 };
		for (InstructionId id = routine->first; id < routine_end(routine); id++)
			entry.samples += samples_beneath[id];
		if (entry.samples >= MAX(min_samples, 1))
			g_array_append_val(ranked, entry);
	}
	g_array_sort(ranked, compare_most_sampled);

	GArray *found = g_array_new(FALSE, FALSE, sizeof(LoopPaths));
	g_array_set_clear_func(found, clear_paths);
	Walk walk = { .map = map, .evidence = evidence, .samples_beneath = samples_beneath };
	for (guint i = 0; i < MIN(ranked->len, MAX_ROUTINES) && found->len < MAX_LOOPS; i++) {
		walk.routine = g_array_index(ranked, RankedRoutine, i).routine;
		add_routine(&walk, min_samples, found);
	}
	return found;
}
