#include "burst/edge_log.h"

#include "arch/x86_64/instruction.h"
#include "base/address_set.h"
#include "burst/translator/code_cache.h"

typedef struct {
	uint32_t module;
	uint64_t address;
} CodePlace;

struct EdgeLog {
	const BurstModules *modules;
	ModuleNamer name_module;
	void *data;
	GArray *named; /* NamedModule, by the id of a BurstModule. */
	AddressSet seen;
	GArray *places; /* Those of `seen`, in order. */
};

EdgeLog *edge_log_new(const BurstModules *modules, ModuleNamer name_module, void *data)
{
	EdgeLog *log = g_new(EdgeLog, 1);
	*log = (EdgeLog){
		.modules = modules,
		.name_module = name_module,
		.data = data,
		.named = g_array_new(false, true, sizeof(NamedModule)),
		.places = g_array_new(false, false, sizeof(CodePlace)),
	};
	return log;
}

void edge_log_free(EdgeLog *log)
{
	g_array_unref(log->named);
	address_set_clear(&log->seen);
	g_array_unref(log->places);
	g_free(log);
}

static NamedModule find_named(EdgeLog *log, uint32_t module)
{
	if (module >= log->named->len)
		g_array_set_size(log->named, module + 1);
	NamedModule *named = &g_array_index(log->named, NamedModule, module);
	if (module && !named->id)
		*named = log->name_module(burst_modules_get(log->modules, module), log->data);
	return *named;
}

static void note_place(EdgeLog *log, uint32_t module, uint64_t address)
{
	const unsigned address_bits = 47;
	if (module && address_set_add(&log->seen, (uint64_t)module << address_bits ^ address))
		g_array_append_val(log->places, ((CodePlace){ module, address }));
}

void edge_log_add(EdgeLog *log, TraceWriter *writer, const EdgeBatch *batch, Edge *edges, size_t count)
{
	for (Edge *edge = edges; edge < edges + count; edge++) {
		note_place(log, edge->from_module, edge->from);
		if (edge->kind >= EDGE_JUMP)
			note_place(log, edge->to_module, edge->to);
		edge->from_module = find_named(log, edge->from_module).id;
		edge->to_module = find_named(log, edge->to_module).id;
	}
	edges_write(writer, batch, edges, count);
}

static guint hash_source(const SourceInfo *source)
{
	guint hash = 0;
	for (const SourceLocation *at = source->locations; at < source->locations + source->location_count; at++)
		hash = ((hash * 1000003 + g_str_hash(at->function)) * 1000003 + at->line) * 1000003 + at->discriminator;
	return hash;
}

/* The lines that never ran are named too: a compiler must be told that they are cold. */
static void add_lines(TraceWriter *writer, NamedModule module, const Binary *binary, uint64_t start, uint64_t size)
{
	g_autofree uint8_t *bytes = g_malloc(size);
	size = binary_read(binary, start, bytes, size);
	guint previous = 0;
	NativeInstruction instruction;
	for (size_t at = 0; at < size && instruction_decode(bytes + at, size - at, start + at, &instruction);
	     at += instruction.size) {
		if (instruction.flow == NATIVE_NOP)
			continue;
		SourceInfo source = symbolizer_describe(module.symbolizer, start + at);
		guint hash = hash_source(&source);
		if (hash != previous && !trace_writer_find_frame(writer, module.id, start + at))
			trace_writer_add_frame(writer, module.id, start + at, &source, 0);
		previous = native_is_straight(instruction.flow) ? hash : 0;
	}
}

void edge_log_finish(EdgeLog *log, TraceWriter *writer)
{
	g_auto(IdTable) functions = { 0 };
	for (guint i = 0; i < log->places->len; i++) {
		const CodePlace *place = &g_array_index(log->places, CodePlace, i);
		NamedModule module = find_named(log, place->module);
		SourceInfo source = symbolizer_describe(module.symbolizer, place->address);
		if (!trace_writer_find_frame(writer, module.id, place->address))
			trace_writer_add_frame(writer, module.id, place->address, &source, 0);
		if (source.locations[0].line && source.function_size <= CODE_PIECE_MAX_SIZE &&
		    id_table_intern(&functions, module.id, source.function_start, i + 1) == i + 1)
			add_lines(writer, module, burst_modules_get(log->modules, place->module)->binary,
			          source.function_start, source.function_size);
	}
}
