/*
 * pprof's gzipped protocol buffer. Messages written one after another read as one whose lists are joined, so the
 * profile goes out in pieces and is never held whole.
 */
#include "analysis/weights.h"
#include "export/labels.h"
#include "export/pprof.pb-c.h"

#define ZLIB_CONST
#include <zlib.h>

enum {
	GZIP_WINDOW_BITS = 15 + 16,
	ZLIB_MEMORY_LEVEL = 8,
	/* The values of a sample: each Weight, and then this. */
	VALUE_TIMER_SAMPLES = WEIGHT_CRITICALITY + 1,
	VALUE_COUNT,
};

typedef struct {
	ThreadId thread;
	NameId name;
	StackId stack;
	SpanState state;
	int64_t values[VALUE_COUNT];
} Row;

typedef struct {
	uint64_t last_address;
	bool is_used, has_lines;
} ModuleUse;

typedef struct {
	const Timeline *timeline;
	FILE *out;
	z_stream zlib;
	GByteArray *piece;
	GHashTable *strings;
	IdTable functions, frames;
	ModuleUse *modules;
	GArray *labels; /* Pprof__Label: the thread's own, and then those of the whole profile. */
} Encoder;

enum {
	LABEL_THREAD,
	LABEL_STATE,
	LABEL_PID,
	LABEL_TID,
	OWN_LABEL_COUNT
};

static void compress_bytes(Encoder *encoder, const uint8_t *bytes, size_t size, int flush)
{
	uint8_t packed[1 << 14];
	encoder->zlib.next_in = bytes;
	encoder->zlib.avail_in = size;
	do {
		encoder->zlib.next_out = packed;
		encoder->zlib.avail_out = sizeof packed;
		deflate(&encoder->zlib, flush);
		fwrite(packed, 1, sizeof packed - encoder->zlib.avail_out, encoder->out);
	} while (!encoder->zlib.avail_out);
}

static void write_piece(Encoder *encoder, const Pprof__Profile *piece)
{
	g_byte_array_set_size(encoder->piece, pprof__profile__get_packed_size(piece));
	compress_bytes(encoder, encoder->piece->data, pprof__profile__pack(piece, encoder->piece->data), Z_NO_FLUSH);
}

/* Adds one entry to a list of the profile. */
#define WRITE_ENTRY(encoder, list, entry)                                                                              \
	do {                                                                                                           \
		Pprof__Profile piece_ = PPROF__PROFILE__INIT;                                                          \
		typeof(*piece_.list) entry_ = (entry);                                                                 \
		piece_.list = &entry_;                                                                                 \
		piece_.n_##list = 1;                                                                                   \
		write_piece(encoder, &piece_);                                                                         \
	} while (0)

static int64_t string_index(Encoder *encoder, const char *text)
{
	void *index = NULL;
	if (!g_hash_table_lookup_extended(encoder->strings, text, NULL, &index)) {
		index = GUINT_TO_POINTER(g_hash_table_size(encoder->strings));
		g_hash_table_insert(encoder->strings, g_strdup(text), index);
		WRITE_ENTRY(encoder, strings, (char *)text);
	}
	return GPOINTER_TO_UINT(index);
}

static uint64_t function_id(Encoder *encoder, const Location *location)
{
	Pprof__Function function = PPROF__FUNCTION__INIT;
	function.name_string = string_index(encoder, location->function);
	function.file_string = string_index(encoder, location->file);
	/* Given the same name twice, pprof would demangle and shorten it again. */
	if (!g_str_equal(location->linkage_name, location->function))
		function.linkage_name_string = string_index(encoder, location->linkage_name);
	function.first_line = location->function_line;

	uint32_t known = encoder->functions.count;
	function.id = id_table_intern(&encoder->functions, function.name_string,
	                              function.file_string << 32 | function.linkage_name_string, known + 1);
	if (function.id > known)
		WRITE_ENTRY(encoder, functions, &function);
	return function.id;
}

static void write_location(Encoder *encoder, Pprof__Location *place, const Location *locations, size_t count)
{
	Pprof__Line lines[TRACE_MAX_INLINE_DEPTH], *pointers[TRACE_MAX_INLINE_DEPTH];
	place->lines = pointers;
	place->n_lines = MIN(count, TRACE_MAX_INLINE_DEPTH);
	for (size_t i = 0; i < place->n_lines; i++) {
		pointers[i] = &lines[i];
		pprof__line__init(&lines[i]);
		lines[i].function_id = function_id(encoder, &locations[count - 1 - i]);
		lines[i].line = locations[count - 1 - i].line;
	}
	WRITE_ENTRY(encoder, locations, place);
	place->lines = NULL;
}

/* Frame 0 stands for the "[runnable]" that ends a wait for a CPU. */
static uint64_t location_id(Encoder *encoder, FrameId id)
{
	const Trace *trace = encoder->timeline->trace;
	uint32_t known = encoder->frames.count;
	Pprof__Location place = PPROF__LOCATION__INIT;
	place.id = id_table_intern(&encoder->frames, id, 0, known + 1);
	if (place.id <= known)
		return place.id;
	if (!id) {
		write_location(encoder, &place, &(Location){ .function = "[runnable]", .linkage_name = "", .file = "" },
		               1);
		return place.id;
	}

	const Frame *frame = trace_frame(trace, id);
	if (trace_module(trace, frame->module)->kind != MODULE_LABEL) {
		ModuleUse *use = &encoder->modules[frame->module];
		*use = (ModuleUse){ MAX(use->last_address, frame->address), true,
			            use->has_lines || frame_innermost(trace, frame)->line };
		place.mapping_id = frame->module;
		place.address = frame->address;
	}
	write_location(encoder, &place, frame_locations(trace, frame), frame->location_count);
	return place.id;
}

static void write_sample(Encoder *encoder, Row *row)
{
	const Trace *trace = encoder->timeline->trace;
	const Thread *thread = &encoder->timeline->threads[row->thread];
	uint64_t locations[TRACE_MAX_STACK_DEPTH + 1];
	Pprof__Sample sample = PPROF__SAMPLE__INIT;
	sample.location_ids = locations;
	if (row->state == SPAN_RUNNABLE)
		locations[sample.n_location_ids++] = location_id(encoder, 0);
	for (StackId at = row->stack; at && sample.n_location_ids < G_N_ELEMENTS(locations);
	     at = trace_stack(trace, at)->outer)
		locations[sample.n_location_ids++] = location_id(encoder, trace_stack(trace, at)->frame);
	sample.values = row->values;
	sample.n_values = VALUE_COUNT;

	Pprof__Label *labels = (Pprof__Label *)encoder->labels->data;
	labels[LABEL_THREAD].value_string = string_index(encoder, timeline_name(encoder->timeline, row->name));
	labels[LABEL_STATE].value_string = string_index(encoder, span_state_name(row->state));
	labels[LABEL_PID].number = thread->pid;
	labels[LABEL_TID].number = thread->tid;
	g_autofree Pprof__Label **pointers = g_new(Pprof__Label *, encoder->labels->len);
	for (; sample.n_labels < encoder->labels->len; sample.n_labels++)
		pointers[sample.n_labels] = &labels[sample.n_labels];
	sample.labels = pointers;
	WRITE_ENTRY(encoder, samples, &sample);
}

static Row *find_row(GArray *rows, IdTable *ids, ThreadId thread, NameId name, StackId stack, SpanState state)
{
	uint32_t id = id_table_intern(ids, thread, (uint64_t)stack << 32 | (name << 2 | state), rows->len + 1);
	if (id > rows->len)
		g_array_append_vals(rows, &(Row){ thread, name, stack, state, { 0 } }, 1);
	return &g_array_index(rows, Row, id - 1);
}

static GArray *collect_rows(const Timeline *timeline)
{
	GArray *rows = g_array_new(FALSE, FALSE, sizeof(Row));
	g_auto(IdTable) ids = { 0 };
	for (Weight weight = WEIGHT_WALL; weight <= WEIGHT_CRITICALITY; weight++) {
		g_autoptr(GArray) weights = weights_collect(timeline, weight);
		for (guint i = 0; i < weights->len; i++) {
			const StackWeight *part = &g_array_index(weights, StackWeight, i);
			find_row(rows, &ids, part->thread, part->name, part->stack, part->state)->values[weight] =
				part->ns;
		}
	}
	for (const Thread *thread = timeline->threads; thread < timeline->threads + timeline->thread_count; thread++)
		for (uint32_t i = 0; thread->selected && i < thread->sample_count; i++)
			if (thread_selected_at(timeline, thread, thread->samples[i].time_ns))
				find_row(rows, &ids, thread->id, thread_name_at(thread, thread->samples[i].time_ns),
				         thread->samples[i].stack, SPAN_RUNNING)
					->values[VALUE_TIMER_SAMPLES]++;
	return rows;
}

static void add_label(Encoder *encoder, const char *key, const char *value)
{
	Pprof__Label label = PPROF__LABEL__INIT;
	label.key_string = string_index(encoder, key);
	label.value_string = string_index(encoder, value);
	g_array_append_val(encoder->labels, label);
}

static void prepare_labels(Encoder *encoder, const ExportOptions *options)
{
	static const char *const own[OWN_LABEL_COUNT] = { "thread", "state", "pid", "tid" };
	for (size_t i = 0; i < OWN_LABEL_COUNT; i++)
		add_label(encoder, own[i], "");

	g_autoptr(json_t) labels = labels_collect(encoder->timeline->trace, options, "");
	for (void *at = json_object_iter(labels); at; at = json_object_iter_next(labels, at))
		add_label(encoder, json_object_iter_key(at), json_string_value(json_object_iter_value(at)));
}

/* Addresses are ELF addresses, so each mapping starts where the beginning of its file would lie. */
static void write_mapping(Encoder *encoder, ModuleId id)
{
	const Module *module = trace_module(encoder->timeline->trace, id);
	Pprof__Mapping mapping = PPROF__MAPPING__INIT;
	mapping.id = id;
	mapping.start = module->offset_shift;
	mapping.end = encoder->modules[id].last_address + 1;
	mapping.path_string = string_index(encoder, module->path);
	mapping.build_id_string = string_index(encoder, module->build_id);
	mapping.has_functions = true;
	mapping.has_files = mapping.has_lines = mapping.has_inlined_calls = encoder->modules[id].has_lines;
	WRITE_ENTRY(encoder, mappings, &mapping);
}

/* pprof takes the first mapping for the program. */
static void write_mappings(Encoder *encoder)
{
	const Trace *trace = encoder->timeline->trace;
	for (ModuleKind kind = MODULE_PROGRAM; kind < MODULE_KIND_COUNT; kind++)
		for (ModuleId id = 1; id < trace->modules->len; id++)
			if (encoder->modules[id].is_used && trace_module(trace, id)->kind == kind)
				write_mapping(encoder, id);
}

static Pprof__Quantity quantity(Encoder *encoder, const char *name, const char *unit)
{
	Pprof__Quantity result = PPROF__QUANTITY__INIT;
	result.name_string = string_index(encoder, name);
	result.unit_string = string_index(encoder, unit);
	return result;
}

static void write_header(Encoder *encoder, Weight shown)
{
	const Timeline *timeline = encoder->timeline;
	string_index(encoder, "");
	for (int value = 0; value < VALUE_COUNT; value++) {
		Pprof__Quantity column = value == VALUE_TIMER_SAMPLES
		                                 ? quantity(encoder, "samples", "count")
		                                 : quantity(encoder, weight_name(value), "nanoseconds");
		WRITE_ENTRY(encoder, quantities, &column);
	}
	const char *command = trace_property(timeline->trace, PROPERTY_COMMAND);
	if (command)
		WRITE_ENTRY(encoder, comment_strings, string_index(encoder, command));

	Pprof__Quantity period = quantity(encoder, weight_name(WEIGHT_CPU), "nanoseconds");
	uint64_t began_ns = trace_number(timeline->trace, PROPERTY_START_TIME);
	Pprof__Profile header = PPROF__PROFILE__INIT;
	header.start_unix_ns = began_ns ? (int64_t)(began_ns + timeline->start_ns) : 0;
	header.duration_ns = timeline_duration_ns(timeline);
	header.period_quantity = &period;
	header.period = timeline->sample_period_ns;
	header.default_quantity_string = string_index(encoder, weight_name(shown));
	write_piece(encoder, &header);
}

bool export_pprof(const Timeline *timeline, const ExportOptions *options, FILE *out, GError **error)
{
	g_autoptr(GByteArray) piece = g_byte_array_new();
	g_autoptr(GHashTable) strings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GArray) labels = g_array_new(FALSE, FALSE, sizeof(Pprof__Label));
	g_autofree ModuleUse *modules = g_new0(ModuleUse, timeline->trace->modules->len);
	Encoder encoder = { timeline, out, .piece = piece, .strings = strings, .modules = modules, .labels = labels };
	if (deflateInit2(&encoder.zlib, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW_BITS, ZLIB_MEMORY_LEVEL,
	                 Z_DEFAULT_STRATEGY) != Z_OK)
		return fail(error, "cannot compress the profile: out of memory");

	write_header(&encoder, options->weight);
	prepare_labels(&encoder, options);
	g_autoptr(GArray) rows = collect_rows(timeline);
	for (guint i = 0; i < rows->len; i++)
		write_sample(&encoder, &g_array_index(rows, Row, i));
	write_mappings(&encoder);

	compress_bytes(&encoder, NULL, 0, Z_FINISH);
	deflateEnd(&encoder.zlib);
	id_table_clear(&encoder.functions);
	id_table_clear(&encoder.frames);
	return true;
}
