/*
 * Shares the samples of a join among the ways into it. Frequency alone would not do: a rare load that misses the cache
 * costs more than a frequent addition. So each way first gets what an ordinary instruction of its frequency collects,
 * and the excess goes to those that are able to stall.
 */
#include "analysis/hot/skid_sources.h"

/* The odds that an execution takes very long, in relative terms. */
enum {
	ODDS_QUICK = 1,
	ODDS_BRANCH = 4,
	ODDS_COMPUTED_JUMP = 40,
	ODDS_STORE_OR_GLOBAL = 100,
	ODDS_MISPREDICTED = 400,
	ODDS_STALL = 1000,
};

enum {
	ORDINARY_SPREAD = 2,
	MISPREDICTION_SIGN = 6, /* A branch's other side has this many times the samples of an ordinary instruction. */
};

/* An edge that no burst saw may still run, this much less often than the others. */
static const double UNSEEN_EDGE = 1e-3;

typedef struct {
	double activity;
	double ordinary_samples;
	double odds;
} Claim;

static Source *source_at(const Question *question, guint index)
{
	return &g_array_index(question->sources, Source, index);
}

static const InstructionEvidence *seen_at(const Question *question, InstructionId id)
{
	return &question->evidence->instructions[id];
}

static double count_crossings(const Question *question, InstructionId gate)
{
	const MappedInstruction *from = &question->map->instructions[gate],
				*to = &question->map->instructions[question->sampled];
	const CodeRecord *code = &from->routine->code;
	uint64_t address = from->instruction->address;
	bool by_block = from->instruction->kind == FLOW_NEXT || instruction_is_call(from->instruction);
	size_t count;
	const Edge *edges = edge_set_range(question->edges, code->module, by_block ? code->elf_address : address,
	                                   address + 1, &count);
	double crossings = 0;
	for (size_t i = 0; i < count; i++) {
		const Edge *edge = &edges[i];
		bool arrives = edge->to == to->instruction->address && edge->to_module == to->routine->code.module;
		if (edge->kind == EDGE_BLOCK ? by_block && edge->to > address : !by_block && arrives)
			crossings += edge->estimate;
	}
	return crossings;
}

/* Divides the sources' joint activity anew, as bursts counted them. */
static void apply_edge_counts(const Question *question, Claim *claims)
{
	guint count = question->sources->len;
	g_autofree double *crossings = g_new0(double, count);
	double all_crossings = 0, all_activity = 0;
	for (guint i = 0; i < count; i++) {
		const Source *source = source_at(question, i);
		if (!source->gate)
			return;
		crossings[i] =
			count_crossings(question, source->gate) * (source->share.depth_change > 0 ? source->part : 1);
		all_crossings += crossings[i];
		all_activity += claims[i].activity;
	}
	for (guint i = 0; all_crossings > 0 && all_crossings < G_MAXFLOAT && i < count; i++)
		claims[i].activity =
			all_activity * (crossings[i] / all_crossings + UNSEEN_EDGE * claims[i].activity / all_activity);
}

static double odds_of(const Instruction *instruction)
{
	if (instruction->traits & TRAIT_SLOW || (instruction->traits & (TRAIT_LOADS | TRAIT_GLOBAL)) == TRAIT_LOADS)
		return ODDS_STALL;
	if (instruction->traits & (TRAIT_STORES | TRAIT_GLOBAL))
		return ODDS_STORE_OR_GLOBAL;
	if (instruction->kind == FLOW_NEXT || instruction->kind == FLOW_JUMP)
		return ODDS_QUICK;
	return instruction->kind == FLOW_BRANCH ? ODDS_BRANCH : ODDS_COMPUTED_JUMP;
}

/* A loop so small that it retires in one go shows all its samples at its head. */
static bool closes_silent_loop(const Question *question, InstructionId branch)
{
	enum {
		MAX_RETIRED_AT_ONCE = 8
	};
	if (branch < question->sampled || branch - question->sampled >= MAX_RETIRED_AT_ONCE)
		return false;
	for (InstructionId id = question->sampled + 1; id <= branch; id++)
		if (seen_at(question, id)->samples)
			return false;
	return true;
}

/* Mispredictions show on both sides of a branch, so the other side vouches for as much on this one. */
static void judge_branch(const Question *question, InstructionId branch, Claim *claim)
{
	const CodeMap *map = question->map;
	InstructionId other = branch + 1 == question->sampled ? code_map_target(map, branch) : branch + 1;
	if (other && other != question->sampled && other < map->instruction_limit) {
		claim->ordinary_samples += ORDINARY_SPREAD * (double)seen_at(question, other)->samples;
		if (seen_at(question, other)->samples > MISPREDICTION_SIGN * (seen_at(question, branch)->activity + 1))
			claim->odds = ODDS_MISPREDICTED;
	}
	if (question->evidence->pairs_fuse && closes_silent_loop(question, branch))
		claim->ordinary_samples += seen_at(question, question->sampled)->samples;
}

/* Of a fused pair, only the comparison can miss the cache. */
static void prefer_fused_load(const Question *question, Source *source, Claim *claim)
{
	InstructionId branch = source->share.instruction;
	const MappedInstruction *pair = &question->map->instructions[branch - 1];
	InstructionTraits wanted = TRAIT_FUSES | TRAIT_LOADS;
	if (!question->evidence->pairs_fuse || seen_at(question, branch)->samples || !pair->instruction ||
	    (pair->instruction->traits & wanted) != wanted)
		return;
	source->share.instruction = branch - 1;
	source->share.frame = pair->frame;
	claim->odds = MAX(claim->odds, odds_of(pair->instruction));
}

static void judge(const Question *question, Source *source, Claim *claim)
{
	InstructionId id = source->share.instruction;
	claim->ordinary_samples = ORDINARY_SPREAD * claim->activity;
	claim->odds = id ? odds_of(code_map_instruction(question->map, id)) : ODDS_COMPUTED_JUMP;
	if (id && code_map_instruction(question->map, id)->kind == FLOW_BRANCH) {
		judge_branch(question, id, claim);
		prefer_fused_load(question, source, claim);
	}
}

void sources_weigh(Question *question)
{
	guint count = question->sources->len;
	g_autofree Claim *claims = g_new0(Claim, count);
	for (guint i = 0; i < count; i++) {
		const Source *source = source_at(question, i);
		claims[i].activity = seen_at(question, source->gate ?: question->sampled)->activity * source->part;
	}
	if (question->edges && count > 1)
		apply_edge_counts(question, claims);

	double ordinary = 0, stalling = 0;
	for (guint i = 0; i < count; i++) {
		judge(question, source_at(question, i), &claims[i]);
		ordinary += claims[i].ordinary_samples;
		stalling += claims[i].activity * claims[i].odds;
	}
	double excess = 1 - ordinary / MAX(seen_at(question, question->sampled)->samples, ordinary);
	for (guint i = 0; i < count; i++)
		source_at(question, i)->share.fraction = (1 - excess) * claims[i].ordinary_samples / ordinary +
		                                         excess * claims[i].activity * claims[i].odds / stalling;
}
