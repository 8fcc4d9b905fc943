#include "capture/code/code_notes.h"

#include "arch/x86_64/idioms.h"
#include "arch/x86_64/jump_tables.h"
#include "base/id_table.h"
#include "base/units.h"
#include "trace/code.h"

enum {
	/* While recording, a function must earn its place, so that a flat profile does not copy a whole compiler. */
	EARNING_SAMPLES = 16,
	BYTES_PER_SAMPLE = 16,
	/* At the end, any function with this fraction of the samples is stored, and lesser ones up to an allowance. */
	NOTABLE_FRACTION = 500,
	NOTABLE_SAMPLES = 8,
	FINAL_ALLOWANCE = 48 << 10,
	BARE_ALLOWANCE = 192 << 10,
};

typedef struct {
	Binary *binary;
	Symbolizer *symbolizer;
	ModuleId module;
	uint32_t size;
	uint64_t elf_address;
	uint64_t samples;
	bool settled; /* Stored, or found unreadable. */
} Function;

/* The functions, as indices plus 1, whose code is needed to tell what ran just before an address. */
typedef struct {
	uint32_t function;
	uint32_t callee;
	bool is_entry;
} Site;

struct CodeNotes {
	TraceWriter *writer;
	IdTable site_ids, function_ids;
	GArray *sites, *functions;
	uint64_t samples;
};

CodeNotes *code_notes_new(TraceWriter *writer)
{
	CodeNotes *notes = g_new0(CodeNotes, 1);
	notes->writer = writer;
	notes->sites = g_array_new(FALSE, FALSE, sizeof(Site));
	notes->functions = g_array_new(FALSE, FALSE, sizeof(Function));
	return notes;
}

void code_notes_free(CodeNotes *notes)
{
	if (!notes)
		return;
	id_table_clear(&notes->site_ids);
	id_table_clear(&notes->function_ids);
	g_array_unref(notes->sites);
	g_array_unref(notes->functions);
	g_free(notes);
}

static uint64_t hash_position(const SourceInfo *source, FrameFlags flags)
{
	static const uint64_t PRIME = 0x100000001b3;
	uint64_t hash = flags;
	for (const SourceLocation *at = source->locations; at < source->locations + source->location_count; at++) {
		hash = hash * PRIME + g_str_hash(at->function);
		hash = hash * PRIME + (at->file ? g_str_hash(at->file) : 0);
		hash = hash * PRIME + at->line;
	}
	return hash;
}

static void add_frames(CodeNotes *notes, const Function *function, const Flow *flow)
{
	uint64_t previous = 0;
	for (uint32_t i = 0; i < flow->count; i++) {
		const Instruction *at = &flow->instructions[i];
		bool pauses = at->traits & TRAIT_PAUSES || (i && at[-1].traits & TRAIT_PAUSES);
		FrameFlags flags = pauses ? FRAME_SPINS : 0;
		SourceInfo source = symbolizer_describe(function->symbolizer, at->address);
		uint64_t position = hash_position(&source, flags);
		if (i == 0 || position != previous)
			trace_writer_add_frame(notes->writer, function->module, at->address, &source, flags);
		previous = position;
	}
}

static void store(CodeNotes *notes, Function *function, CodeFlags flags)
{
	function->settled = true;
	g_autofree uint8_t *bytes = g_malloc(function->size);
	if (binary_read(function->binary, function->elf_address, bytes, function->size) != function->size)
		return;
	/* Bytes that do not decode are stored too, so that the report can say why their figures are raw. */
	bool needs_flow = flags & CODE_HAS_FRAMES || jump_tables_may_be_used(bytes, function->size);
	g_autoptr(Flow) flow = needs_flow ? flow_recover(bytes, function->size, function->elf_address) : NULL;
	g_autoptr(GArray) table_targets = flow ? jump_tables_read(flow, binary_peek, function->binary) : NULL;
	if (flow && flags & CODE_HAS_FRAMES)
		add_frames(notes, function, flow);
	code_write(notes->writer, function->module, function->elf_address, bytes, function->size, table_targets, flags);
}

static Function *function_of(const CodeNotes *notes, uint32_t id)
{
	return &g_array_index(notes->functions, Function, id - 1);
}

/* `function` gives the module. Returns 0 where the bounds are unknown or too wide. */
static uint32_t intern_bounded(CodeNotes *notes, Function function, uint64_t start, uint64_t size)
{
	if (!size || size > CODE_MAX_FUNCTION_SIZE)
		return 0;
	function.elf_address = start;
	function.size = size;
	uint32_t id = id_table_intern(&notes->function_ids, function.module, start, notes->functions->len + 1);
	if (id > notes->functions->len)
		g_array_append_val(notes->functions, function);
	return id;
}

static uint32_t intern_function(CodeNotes *notes, Function function, uint64_t elf_address)
{
	uint64_t start = 0, size = 0;
	symbolizer_bounds(function.symbolizer, elf_address, &start, &size);
	return intern_bounded(notes, function, start, size);
}

static void credit(CodeNotes *notes, uint32_t id)
{
	if (!id)
		return;
	Function *function = function_of(notes, id);
	function->samples++;
	if (!function->settled && function->samples >= EARNING_SAMPLES &&
	    function->samples * BYTES_PER_SAMPLE >= function->size)
		store(notes, function, CODE_HAS_FRAMES);
}

bool code_notes_sampled(CodeNotes *notes, ModuleId module, Binary *binary, Symbolizer *symbolizer, uint64_t elf_address)
{
	uint32_t id = id_table_intern(&notes->site_ids, module, elf_address, notes->sites->len + 1);
	if (id > notes->sites->len) {
		Function in_module = { .binary = binary, .symbolizer = symbolizer, .module = module };
		uint64_t callee = idiom_call_before(elf_address, binary_peek, binary);
		Site site = { .function = intern_function(notes, in_module, elf_address) };
		site.callee = callee ? intern_function(notes, in_module, callee) : 0;
		site.is_entry = site.function && function_of(notes, site.function)->elf_address == elf_address;
		g_array_append_val(notes->sites, site);
	}
	const Site *site = &g_array_index(notes->sites, Site, id - 1);
	notes->samples++;
	credit(notes, site->function);
	credit(notes, site->callee);
	return site->is_entry;
}

void code_notes_called_from(CodeNotes *notes, ModuleId module, Binary *binary, Symbolizer *symbolizer,
                            uint64_t elf_address)
{
	/* A sample at the return address would need the same two functions: the caller, and the call's target. */
	code_notes_sampled(notes, module, binary, symbolizer, elf_address + 1);
	notes->samples--;
}

void code_notes_seen(CodeNotes *notes, ModuleId module, Binary *binary, Symbolizer *symbolizer,
                     const SourceInfo *source)
{
	intern_bounded(notes, (Function){ .binary = binary, .symbolizer = symbolizer, .module = module },
	               source->function_start, source->function_size);
}

static int compare_most_sampled(const void *left, const void *right)
{
	const Function *a = *(Function *const *)left, *b = *(Function *const *)right;
	return COMPARE(b->samples, a->samples) ?: COMPARE(a->size, b->size) ?: COMPARE(a, b);
}

static int compare_smallest(const void *left, const void *right)
{
	const Function *a = *(Function *const *)left, *b = *(Function *const *)right;
	return COMPARE(a->size, b->size) ?: COMPARE(a, b);
}

static GPtrArray *list_unsettled(const CodeNotes *notes, GCompareFunc compare)
{
	GPtrArray *functions = g_ptr_array_new();
	for (uint32_t id = 1; id <= notes->functions->len; id++)
		if (!function_of(notes, id)->settled)
			g_ptr_array_add(functions, function_of(notes, id));
	g_ptr_array_sort(functions, compare);
	return functions;
}

static void store_within(CodeNotes *notes, Function *function, CodeFlags flags, uint32_t *allowance)
{
	if (function->size > *allowance)
		return;
	*allowance -= function->size;
	store(notes, function, flags);
}

void code_notes_finish(CodeNotes *notes)
{
	g_autoptr(GPtrArray) by_samples = list_unsettled(notes, compare_most_sampled);
	uint32_t allowance = FINAL_ALLOWANCE;
	for (guint i = 0; i < by_samples->len; i++) {
		Function *function = by_samples->pdata[i];
		if (function->samples >= MAX(NOTABLE_SAMPLES, notes->samples / NOTABLE_FRACTION))
			store(notes, function, CODE_HAS_FRAMES);
		else if (function->samples)
			store_within(notes, function, CODE_HAS_FRAMES, &allowance);
	}
	g_autoptr(GPtrArray) by_size = list_unsettled(notes, compare_smallest);
	allowance = BARE_ALLOWANCE;
	for (guint i = 0; i < by_size->len; i++)
		store_within(notes, by_size->pdata[i], 0, &allowance);
}
