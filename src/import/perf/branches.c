#include "import/perf/branches.h"

#include "arch/x86_64/instruction.h"
#include "base/units.h"
#include "trace/edges.h"

enum {
	/* A longer run means that entries are missing, as when an interrupt came between them. */
	MAX_BLOCK_SIZE = 4096,
	MAX_PAIRS = 1 << 20,
	TYPE_SHIFT = 20,
	TYPE_MASK = 0xf,
	UNCOUNTED = EDGE_KIND_COUNT,
};

typedef struct {
	ModuleId id;              /* 0 for an address outside all mappings. */
	const CodeModule *module; /* NULL in the kernel. */
	uint64_t address;
	FrameId frame;
} Place;

/* A taken branch, or a run from `from` up to the branch at `to`. */
typedef struct {
	Place from, to;
	uint64_t count;
	uint8_t type; /* A PERF_BR_ constant. */
} Pair;

typedef struct {
	GArray *pairs;
	IdTable ids; /* By the two frames. */
} PairSet;

struct PerfBranches {
	PerfCode *code;
	PairSet taken, runs;
	uint64_t entries, dropped, untyped;
};

PerfBranches *perf_branches_new(PerfCode *code)
{
	PerfBranches *branches = g_new0(PerfBranches, 1);
	branches->code = code;
	branches->taken.pairs = g_array_new(FALSE, FALSE, sizeof(Pair));
	branches->runs.pairs = g_array_new(FALSE, FALSE, sizeof(Pair));
	return branches;
}

void perf_branches_free(PerfBranches *branches)
{
	g_array_unref(branches->taken.pairs);
	g_array_unref(branches->runs.pairs);
	id_table_clear(&branches->taken.ids);
	id_table_clear(&branches->runs.ids);
	g_free(branches);
}

static Place locate(PerfCode *code, AddressView *view, uint64_t address)
{
	if (address >> 63) {
		KernelPlace place = perf_kernel_locate(&code->kernel, address);
		return (Place){ place.module == code->kernel.elsewhere ? 0 : place.module, NULL, place.address,
			        place.frame };
	}
	const CodeRegion *region = address_view_find(address, view);
	const CodeModule *module = region ? region->module : NULL;
	if (!module || module->kind == MODULE_GENERATED)
		return (Place){ 0 };
	address -= region->bias;
	return (Place){ frames_module(code->frames, module), module, address, perf_code_frame(code, module, address) };
}

static void count_pair(PerfBranches *branches, PairSet *set, Place from, Place to, uint8_t type)
{
	uint32_t id = id_table_find(&set->ids, from.frame, to.frame);
	if (id) {
		g_array_index(set->pairs, Pair, id - 1).count++;
	} else if (set->pairs->len < MAX_PAIRS) {
		Pair pair = { from, to, 1, type };
		g_array_append_val(set->pairs, pair);
		id_table_set(&set->ids, from.frame, to.frame, set->pairs->len);
	} else {
		branches->dropped++;
	}
}

/* A filter that lets only one kind of branch through also gives their type. */
static uint8_t type_of(uint64_t filter, const PerfBranch *branch)
{
	uint8_t type =
		filter & PERF_SAMPLE_BRANCH_TYPE_SAVE ? branch->flags >> TYPE_SHIFT & TYPE_MASK : PERF_BR_UNKNOWN;
	filter &= PERF_SAMPLE_BRANCH_ANY | PERF_SAMPLE_BRANCH_ANY_CALL | PERF_SAMPLE_BRANCH_ANY_RETURN |
	          PERF_SAMPLE_BRANCH_IND_CALL | PERF_SAMPLE_BRANCH_COND | PERF_SAMPLE_BRANCH_IND_JUMP |
	          PERF_SAMPLE_BRANCH_CALL;
	if (type == PERF_BR_UNKNOWN && (filter == PERF_SAMPLE_BRANCH_ANY_CALL || filter == PERF_SAMPLE_BRANCH_CALL))
		return PERF_BR_CALL;
	if (type == PERF_BR_UNKNOWN && filter == PERF_SAMPLE_BRANCH_IND_CALL)
		return PERF_BR_IND_CALL;
	return type == PERF_BR_UNKNOWN && filter == PERF_SAMPLE_BRANCH_ANY_RETURN ? PERF_BR_RET : type;
}

void perf_branches_add(PerfBranches *branches, const PerfFileRecord *record, Cursor entries, int64_t time_ns)
{
	uint64_t filter = record->event->attr.branch_sample_type;
	if (filter & PERF_SAMPLE_BRANCH_CALL_STACK)
		return;
	AddressView view = address_spaces_view(branches->code->spaces, record->pid, time_ns);
	/* Some Intel CPUs give the newest entry twice, which would make up a run between the two. */
	if (cursor_left(&entries) >= 2 * sizeof(PerfBranch) &&
	    memcmp(entries.at, entries.at + sizeof(PerfBranch), offsetof(PerfBranch, flags)) == 0)
		cursor_take(&entries, sizeof(PerfBranch));
	for (Place next = { 0 }; cursor_left(&entries);) {
		PerfBranch branch;
		cursor_copy(&entries, &branch, sizeof branch);
		branches->entries++;
		Place from = locate(branches->code, &view, branch.from), to = locate(branches->code, &view, branch.to);
		/* Across the kernel's border, a branch is a syscall or an interrupt. */
		if (from.id && !((branch.from ^ branch.to) >> 63))
			count_pair(branches, &branches->taken, from, to.id ? to : (Place){ 0 },
			           type_of(filter, &branch));
		if (filter & PERF_SAMPLE_BRANCH_ANY && to.id && to.id == next.id &&
		    next.address - to.address < MAX_BLOCK_SIZE)
			count_pair(branches, &branches->runs, to, next, PERF_BR_UNKNOWN);
		next = from;
	}
}

static bool decode_at(const Place *place, uint64_t address, NativeInstruction *instruction)
{
	uint8_t bytes[INSTRUCTION_MAX_SIZE];
	const Binary *binary = place->module ? place->module->binary : NULL;
	return binary &&
	       instruction_decode(bytes, binary_read(binary, address, bytes, sizeof bytes), address, instruction);
}

static unsigned kind_of(PerfBranches *branches, const Pair *pair)
{
	static const uint8_t by_flow[] = {
		[NATIVE_BRANCH] = EDGE_TAKEN,
		[NATIVE_COUNT_BRANCH] = EDGE_TAKEN,
		[NATIVE_JUMP] = EDGE_JUMP,
		[NATIVE_CALL] = EDGE_CALL,
		[NATIVE_INDIRECT_JUMP] = EDGE_INDIRECT_JUMP,
		[NATIVE_INDIRECT_CALL] = EDGE_INDIRECT_CALL,
	};
	static const uint8_t by_type[] = {
		[PERF_BR_UNKNOWN] = EDGE_TAKEN, [PERF_BR_COND] = EDGE_TAKEN,
		[PERF_BR_UNCOND] = EDGE_JUMP,   [PERF_BR_IND] = EDGE_INDIRECT_JUMP,
		[PERF_BR_CALL] = EDGE_CALL,     [PERF_BR_IND_CALL] = EDGE_INDIRECT_CALL,
	};
	NativeInstruction instruction;
	if (decode_at(&pair->from, pair->from.address, &instruction))
		return instruction.flow < G_N_ELEMENTS(by_flow) && by_flow[instruction.flow] ? by_flow[instruction.flow]
		                                                                             : UNCOUNTED;
	branches->untyped += pair->type == PERF_BR_UNKNOWN ? pair->count : 0;
	return pair->type < G_N_ELEMENTS(by_type) ? by_type[pair->type] : UNCOUNTED;
}

static void add_edge(GArray *edges, EdgeKind kind, const Pair *pair, uint64_t from, uint64_t to)
{
	Edge edge = { from, to, pair->from.id, pair->to.id, pair->count, .kind = kind };
	g_array_append_val(edges, edge);
}

/* A run that passes a jump or a return, or that misses its last instruction, never happened. */
static void add_decoded_run(PerfBranches *branches, GArray *edges, const Pair *run)
{
	guint known = edges->len;
	NativeInstruction instruction;
	for (uint64_t at = run->from.address; at <= run->to.address && decode_at(&run->from, at, &instruction);) {
		uint64_t end = instruction_end(&instruction);
		perf_code_frame(branches->code, run->from.module, at);
		if (at == run->to.address) {
			add_edge(edges, EDGE_BLOCK, run, run->from.address, end);
			g_array_index(edges, Edge, edges->len - 1).runs_on =
				instruction.flow == NATIVE_CALL || instruction.flow == NATIVE_INDIRECT_CALL;
			return;
		}
		if (native_is_conditional(instruction.flow))
			add_edge(edges, EDGE_NOT_TAKEN, run, at, end);
		else if (instruction.flow >= NATIVE_JUMP && instruction.flow <= NATIVE_RETURN)
			break;
		at = end;
	}
	g_array_set_size(edges, known);
}

static int compare_sources(const void *left, const void *right)
{
	const Edge *a = left, *b = right;
	return COMPARE(a->from_module, b->from_module) ?: COMPARE(a->from, b->from) ?: COMPARE(a->to, b->to);
}

/* Without the code, the only branches known are those seen taken. Sizes are unknown too, and count as 1. */
static void add_blind_run(GArray *edges, guint taken_count, GArray *passes, const Pair *run)
{
	const Edge *taken = (const Edge *)edges->data,
		   first = { .from = run->from.address, .from_module = run->from.id };
	guint low = 0;
	for (guint high = taken_count; low < high;) {
		guint middle = (low + high) / 2;
		if (compare_sources(&taken[middle], &first) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	for (; low < taken_count && taken[low].from_module == run->from.id && taken[low].from < run->to.address; low++)
		g_array_index(passes, uint64_t, low) += run->count;
	add_edge(edges, EDGE_BLOCK, run, run->from.address, run->to.address + 1);
}

static void add_blind_passes(GArray *edges, const GArray *passes)
{
	for (guint i = 0; i < passes->len; i++) {
		Edge edge = g_array_index(edges, Edge, i);
		const Edge *before = i ? &g_array_index(edges, Edge, i - 1) : NULL;
		bool repeats = before && before->from == edge.from && before->from_module == edge.from_module;
		edge.observed = g_array_index(passes, uint64_t, i);
		if (edge.kind != EDGE_TAKEN || !edge.observed || repeats)
			continue;
		edge.kind = EDGE_NOT_TAKEN;
		edge.to = edge.from + 1;
		edge.to_module = edge.from_module;
		g_array_append_val(edges, edge);
	}
}

static void note_limits(const PerfBranches *branches)
{
	Import *import = branches->code->import;
	import_count(import, "branch records", branches->entries);
	import_limitation(
		import, "branch_scale",
		"Branch counts are those in the sampled records, not totals: compare them only with each other.");
	if (branches->untyped)
		import_limitation(
			import, "branch_kinds",
			"For %s of the branch records the code is missing, so calls, jumps and returns show as "
			"taken branches. Record their kinds with: perf record -j any,save_type",
			format_share(branches->untyped, branches->entries).text);
	if (branches->dropped)
		import_limitation(import, "branch_limit", "Branches past the limit of %s distinct ones were left out.",
		                  format_count(MAX_PAIRS).text);
}

void perf_branches_finish(PerfBranches *branches, int64_t time_ns)
{
	if (!branches->entries)
		return;
	g_autoptr(GArray) edges = g_array_new(FALSE, FALSE, sizeof(Edge));
	for (guint i = 0; i < branches->taken.pairs->len; i++) {
		const Pair *pair = &g_array_index(branches->taken.pairs, Pair, i);
		unsigned kind = kind_of(branches, pair);
		if (kind != UNCOUNTED)
			add_edge(edges, kind, pair, pair->from.address, pair->to.address);
	}
	g_array_sort(edges, compare_sources);

	g_autoptr(GArray) passes = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(uint64_t)), edges->len);
	for (guint i = 0; i < branches->runs.pairs->len; i++) {
		const Pair *run = &g_array_index(branches->runs.pairs, Pair, i);
		if (run->from.module && run->from.module->binary)
			add_decoded_run(branches, edges, run);
		else
			add_blind_run(edges, passes->len, passes, run);
	}
	add_blind_passes(edges, passes);
	edges_write(branches->code->import->writer, &(EdgeBatch){ .time_ns = time_ns, .scale = 1 }, (Edge *)edges->data,
	            edges->len);
	note_limits(branches);
}
