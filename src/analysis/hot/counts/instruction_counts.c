#include "analysis/hot/counts/instruction_counts.h"

#include "analysis/hot/counts/loop_paths.h"
#include "analysis/hot/skid.h"
#include "base/units.h"

#include <math.h>

/* Of each counter, in one loop. */
enum {
	MIN_SAMPLES = 200
};

/* A listed loop, with its instructions numbered from 0. */
typedef struct {
	GArray *ids;   /* InstructionId by number. */
	GArray *steps; /* Numbers. */
	double *cycles, *observed;
	int64_t total;
	uint64_t samples, cycle_samples;
} Body;

typedef struct {
	const CodeMap *map;
	GArray *paths;   /* LoopPaths */
	Body *bodies;    /* Likewise. */
	IdTable numbers; /* By loop and instruction, plus 1. */
	uint32_t *owner; /* By instruction: the index, plus 1, of the loop of its own routine that holds it. */
} Loops;

static uint64_t *count_samples_beneath(const CodeMap *map, const Tally *instructions, const Tally *cycles)
{
	uint64_t *beneath = g_new0(uint64_t, map->instruction_limit);
	g_autofree uint64_t *by_stack = g_new0(uint64_t, instructions->stack_count);
	for (StackId id = instructions->stack_count; id-- > 1;) {
		const Stack *stack = trace_stack(map->trace, id);
		by_stack[id] += (uint64_t)instructions->stacks[id].samples + cycles->stacks[id].samples;
		by_stack[stack->outer] += by_stack[id];
		beneath[map->by_frame[stack->frame]] += by_stack[id];
	}
	beneath[0] = 0;
	return beneath;
}

static void number_instructions(Loops *loops, uint32_t index)
{
	const LoopPaths *paths = &g_array_index(loops->paths, LoopPaths, index);
	const MappedInstruction *instructions = loops->map->instructions;
	Body *body = &loops->bodies[index];
	body->ids = g_array_new(FALSE, FALSE, sizeof(InstructionId));
	body->steps = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	for (guint step = 0; paths->outcome == PATHS_LISTED && step < paths->steps->len; step++) {
		InstructionId id = g_array_index(paths->steps, InstructionId, step);
		uint32_t number = id_table_intern(&loops->numbers, index, id, body->ids->len + 1) - 1;
		if (number == body->ids->len)
			g_array_append_val(body->ids, id);
		g_array_append_val(body->steps, number);
		if (instructions[id].routine == instructions[paths->head].routine)
			loops->owner[id] = index + 1;
	}
	body->cycles = g_new0(double, body->ids->len);
	body->observed = g_new0(double, body->ids->len);
}

typedef struct {
	uint32_t loop;   /* An index plus 1. */
	uint32_t number; /* Plus 1, and 0 if the stack has no sample in a listed loop. */
} Position;

/* A callee's samples belong to the loop that called it. */
static Position position_of_samples(const Loops *loops, const Tally *tally, StackId sampled)
{
	const Trace *trace = loops->map->trace;
	InstructionId leaf = code_map_at_frame(loops->map, trace_stack(trace, sampled)->frame);
	StackId id = tally->stacks[sampled].samples ? sampled : STACK_NONE;
	for (int depth = 0; id && depth <= LOOP_MAX_CALL_DEPTH; depth++, id = trace_stack(trace, id)->outer) {
		uint32_t loop = loops->owner[loops->map->by_frame[trace_stack(trace, id)->frame]];
		if (loop)
			return (Position){ loop, id_table_find(&loops->numbers, loop - 1, leaf) };
	}
	return (Position){ 0 };
}

static void gather_instructions(Loops *loops, const Tally *tally, uint32_t *stack_loops)
{
	for (StackId id = 1; id < tally->stack_count; id++) {
		Position at = position_of_samples(loops, tally, id);
		if (!at.number)
			continue;
		Body *body = &loops->bodies[at.loop - 1];
		body->observed[at.number - 1] += (double)tally->stacks[id].amount;
		body->total += tally->stacks[id].amount;
		body->samples += tally->stacks[id].samples;
		stack_loops[id] = at.loop;
	}
}

static void gather_cycles(Loops *loops, const Timeline *timeline, const Tally *tally)
{
	g_autoptr(Skid) skid = skid_new(timeline, loops->map, tally);
	for (StackId id = 1; id < tally->stack_count; id++) {
		Position at = position_of_samples(loops, tally, id);
		if (!at.number)
			continue;
		Body *body = &loops->bodies[at.loop - 1];
		body->cycle_samples += tally->stacks[id].samples;
		SkidAnswer answer = skid_explain(skid, id);
		if (!answer.share_count)
			body->cycles[at.number - 1] += (double)tally->stacks[id].amount;
		for (uint32_t i = 0; i < answer.share_count; i++) {
			uint32_t number = id_table_find(&loops->numbers, at.loop - 1, answer.shares[i].instruction);
			if (number)
				body->cycles[number - 1] +=
					answer.shares[i].fraction * (double)tally->stacks[id].amount;
		}
	}
}

static const char *function_of(const CodeMap *map, InstructionId id)
{
	return frame_innermost(map->trace, trace_frame(map->trace, map->instructions[id].frame))->function;
}

/* Numbers follow the paths, so the instructions of a block are numbered in a row. */
static uint32_t assign_groups(const CodeMap *map, const GArray *ids, uint32_t *groups)
{
	uint32_t count = 0;
	for (guint i = 0; i < ids->len; i++) {
		const InstructionId *id = &g_array_index(ids, InstructionId, i);
		count += i == 0 || code_map_instruction(map, *id)->traits & TRAIT_LEADER ||
		         function_of(map, id[0]) != function_of(map, id[-1]);
		groups[i] = count - 1;
	}
	return count;
}

static void add_rounded_counts(InstructionCounts *result, const Body *body, const double *counts)
{
	double sum = 0;
	int64_t given = 0;
	for (guint i = 0; i < body->ids->len; i++) {
		sum += counts[i];
		int64_t due = i + 1 < body->ids->len ? MIN(llround(sum), body->total) : body->total;
		result->counts[g_array_index(body->ids, InstructionId, i)] += due - given;
		given = due;
	}
}

static CountedLoop fit_loop(InstructionCounts *result, const Loops *loops, uint32_t index, unsigned skid_cycles)
{
	const CodeMap *map = loops->map;
	const LoopPaths *paths = &g_array_index(loops->paths, LoopPaths, index);
	const Body *body = &loops->bodies[index];
	const Frame *head = trace_frame(map->trace, map->instructions[paths->head].frame);
	CountedLoop counted = {
		.module = trace_module(map->trace, head->module),
		.location = frame_locations(map->trace, head),
		.address = code_map_instruction(map, paths->head)->address,
		.verdict = paths->outcome == PATHS_TOO_MANY ? LOOP_TOO_MANY_PATHS : LOOP_IRREGULAR,
		.samples = paths->samples,
	};
	if (paths->outcome != PATHS_LISTED)
		return counted;
	if (MIN(body->samples, body->cycle_samples) < MIN_SAMPLES || !body->total) {
		counted.verdict = LOOP_FEW_SAMPLES;
		return counted;
	}

	g_autofree uint32_t *groups = g_new(uint32_t, body->ids->len);
	CountLoop loop = {
		.instruction_count = body->ids->len,
		.cycles = body->cycles,
		.observed = body->observed,
		.groups = groups,
		.group_count = assign_groups(map, body->ids, groups),
		.samples = MIN(body->samples, body->cycle_samples),
		.path_count = paths->path_starts->len - 1,
		.steps = &g_array_index(body->steps, uint32_t, 0),
		.path_starts = &g_array_index(paths->path_starts, uint32_t, 0),
	};
	g_autofree double *counts = g_new(double, body->ids->len);
	counted.path_count = loop.path_count;
	counted.fit = count_model_fit(&loop, skid_cycles, counts);
	counted.verdict = !counted.fit.fits ? LOOP_POOR_FIT : !counted.fit.is_stable ? LOOP_SENSITIVE : LOOP_CORRECTED;
	if (!counted.fit.finished)
		counted.verdict = LOOP_TOO_MANY_PATHS;
	if (counted.verdict == LOOP_CORRECTED)
		add_rounded_counts(result, body, counts);
	return counted;
}

static void loops_clear(Loops *loops)
{
	for (guint i = 0; i < loops->paths->len; i++) {
		g_array_unref(loops->bodies[i].ids);
		g_array_unref(loops->bodies[i].steps);
		g_free(loops->bodies[i].cycles);
		g_free(loops->bodies[i].observed);
	}
	g_array_unref(loops->paths);
	g_free(loops->bodies);
	g_free(loops->owner);
	id_table_clear(&loops->numbers);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Loops, loops_clear)

static Loops find_loops(const CodeMap *map, const Tally *instructions, const Tally *cycles)
{
	g_autofree uint64_t *beneath = count_samples_beneath(map, instructions, cycles);
	Evidence *evidence = evidence_gather(map, cycles);
	Loops loops = { .map = map, .paths = loop_paths_find(map, evidence, beneath, MIN_SAMPLES) };
	evidence_free(evidence);
	loops.bodies = g_new0(Body, loops.paths->len);
	loops.owner = g_new0(uint32_t, map->instruction_limit);
	for (guint i = 0; i < loops.paths->len; i++)
		number_instructions(&loops, i);
	return loops;
}

static int compare_most_sampled(const void *left, const void *right)
{
	const CountedLoop *a = left, *b = right;
	return COMPARE(b->samples, a->samples) ?: COMPARE(a->module, b->module) ?: COMPARE(a->address, b->address);
}

InstructionCounts *instruction_counts_correct(const Timeline *timeline, const CodeMap *map, const Tally *instructions,
                                              const Tally *cycles, unsigned skid_cycles)
{
	g_auto(Loops) loops = find_loops(map, instructions, cycles);
	g_autofree uint32_t *stack_loops = g_new0(uint32_t, instructions->stack_count);
	gather_instructions(&loops, instructions, stack_loops);
	gather_cycles(&loops, timeline, cycles);

	InstructionCounts *result = g_new(InstructionCounts, 1);
	result->loops = g_array_new(FALSE, FALSE, sizeof(CountedLoop));
	result->is_corrected = g_new(bool, instructions->stack_count);
	result->counts = g_new0(int64_t, map->instruction_limit);
	for (guint i = 0; i < loops.paths->len; i++) {
		CountedLoop counted = fit_loop(result, &loops, i, skid_cycles);
		g_array_append_val(result->loops, counted);
	}
	for (StackId id = 0; id < instructions->stack_count; id++)
		result->is_corrected[id] =
			stack_loops[id] &&
			g_array_index(result->loops, CountedLoop, stack_loops[id] - 1).verdict == LOOP_CORRECTED;
	g_array_sort(result->loops, compare_most_sampled);
	return result;
}

void instruction_counts_free(InstructionCounts *counts)
{
	g_array_unref(counts->loops);
	g_free(counts->is_corrected);
	g_free(counts->counts);
	g_free(counts);
}
