#include "trace/edges.h"

#include "base/units.h"

enum {
	HEAD_KIND = 0x0f,
	HEAD_RUNS_ON = 0x10,
	HEAD_NEW_MODULES = 0x20,
	EDGE_MAX_SIZE = 1 + 5 * VARINT_MAX_SIZE,
	BATCH_MAX_SIZE = 3 * VARINT_MAX_SIZE + sizeof(double),
	EDGES_PER_RECORD = 32768,
};

/* These bounds keep every sum finite, and every estimate of a sound trace well inside them. */
#define MAX_SCALE 1e12
#define MAX_ESTIMATE 1e18

static uint8_t *put_edge(uint8_t *out, const Edge *edge, const Edge *previous)
{
	bool new_modules = edge->from_module != previous->from_module || edge->to_module != previous->to_module;
	*out++ = edge->kind | (edge->runs_on ? HEAD_RUNS_ON : 0) | (new_modules ? HEAD_NEW_MODULES : 0);
	if (new_modules)
		out = varint_put(varint_put(out, edge->from_module), edge->to_module);
	out = varint_put(out, zigzag_encode(edge->from - previous->from));
	out = varint_put(out, zigzag_encode(edge->to - edge->from));
	return varint_put(out, edge->observed);
}

void edges_write(TraceWriter *writer, const EdgeBatch *batch, const Edge *edges, size_t count)
{
	g_autofree uint8_t *record = g_malloc(BATCH_MAX_SIZE + MIN(count, EDGES_PER_RECORD) * EDGE_MAX_SIZE);
	double scale = MIN(batch->scale, MAX_SCALE);
	for (size_t first = 0; first < count; first += EDGES_PER_RECORD) {
		uint8_t *out = varint_put(record, first / EDGES_PER_RECORD);
		out = varint_put(varint_put(out, (uint32_t)batch->tid), zigzag_encode(batch->time_ns));
		out = mempcpy(out, &scale, sizeof scale);
		for (size_t i = first; i < MIN(count, first + EDGES_PER_RECORD); i++)
			out = put_edge(out, &edges[i], i > first ? &edges[i - 1] : &(Edge){ 0 });
		trace_writer_attach(writer, RECORD_EDGES, record, out - record);
	}
}

/* `edge` holds the previous one on entry. */
static void read_edge(const Trace *trace, Cursor *in, Edge *edge)
{
	uint8_t head = cursor_u8(in);
	edge->kind = head & HEAD_KIND;
	edge->runs_on = head & HEAD_RUNS_ON;
	if (head & HEAD_NEW_MODULES) {
		edge->from_module = cursor_index(in, trace->modules->len);
		edge->to_module = cursor_index(in, trace->modules->len);
	}
	edge->from += zigzag_decode(cursor_varint(in));
	edge->to = edge->from + zigzag_decode(cursor_varint(in));
	edge->observed = cursor_varint(in);
	if (edge->kind == EDGE_BLOCK && (edge->to <= edge->from || edge->to_module != edge->from_module))
		cursor_fail(in);
}

static int compare_edges(gconstpointer left, gconstpointer right)
{
	const Edge *a = left, *b = right;
	return COMPARE(a->from_module, b->from_module) ?: COMPARE(a->from, b->from) ?: COMPARE(a->kind, b->kind)
	       ?: COMPARE(a->to_module, b->to_module) ?: COMPARE(a->to, b->to) ?: COMPARE(a->runs_on, b->runs_on);
}

typedef struct {
	GArray *edges;
	IdTable starts; /* A module and an address to a small id. */
	IdTable ends;   /* That id and the other end to another. */
	IdTable indices;
} Merger;

static void merge_edge(Merger *merger, const Edge *edge, double scale)
{
	uint32_t start = id_table_intern(&merger->starts, edge->from_module, edge->from, merger->starts.count + 1);
	uint32_t span = id_table_intern(&merger->ends, start, edge->to, merger->ends.count + 1);
	uint64_t rest = (uint64_t)edge->to_module << 8 | edge->kind << 1 | edge->runs_on;
	uint32_t index = id_table_intern(&merger->indices, span, rest, merger->edges->len + 1) - 1;
	if (index == merger->edges->len) {
		g_array_append_val(merger->edges, *edge);
		g_array_index(merger->edges, Edge, index).observed = 0;
	}
	Edge *merged = &g_array_index(merger->edges, Edge, index);
	merged->observed += edge->observed;
	merged->estimate = MIN(merged->estimate + edge->observed * scale, MAX_ESTIMATE);
}

static bool read_record(const Trace *trace, GBytes *record, EdgeBatchFilter filter, const void *data, Merger *merger,
                        uint64_t *batch_count)
{
	Cursor in = cursor_over(g_bytes_get_data(record, NULL), g_bytes_get_size(record));
	uint64_t part = cursor_varint(&in);
	EdgeBatch batch = { .tid = cursor_index(&in, INT32_MAX) };
	batch.time_ns = zigzag_decode(cursor_varint(&in));
	cursor_copy(&in, &batch.scale, sizeof batch.scale);
	if (in.failed || !(batch.scale >= 0 && batch.scale <= MAX_SCALE))
		return false;
	if (filter && !filter(&batch, data))
		return true;

	*batch_count += part == 0;
	for (Edge edge = { 0 }; cursor_left(&in);) {
		read_edge(trace, &in, &edge);
		if (!in.failed && edge.kind < EDGE_KIND_COUNT && edge.observed)
			merge_edge(merger, &edge, batch.scale);
	}
	return !in.failed;
}

EdgeSet *edges_read(const Trace *trace, EdgeBatchFilter filter, const void *data, GError **error)
{
	g_autoptr(EdgeSet) set = g_new0(EdgeSet, 1);
	set->edges = g_array_new(false, false, sizeof(Edge));
	Merger merger = { .edges = set->edges };
	const GPtrArray *records = trace_attachments(trace, RECORD_EDGES);
	bool is_sound = true;
	for (guint i = 0; is_sound && i < records->len; i++)
		is_sound = read_record(trace, records->pdata[i], filter, data, &merger, &set->batch_count);
	id_table_clear(&merger.starts);
	id_table_clear(&merger.ends);
	id_table_clear(&merger.indices);
	if (!is_sound) {
		fail(error, "the trace's branch counts are malformed");
		return NULL;
	}
	g_array_sort(set->edges, compare_edges);
	return g_steal_pointer(&set);
}

void edge_set_free(EdgeSet *set)
{
	g_array_unref(set->edges);
	g_free(set);
}

static size_t first_from(const EdgeSet *set, ModuleId module, uint64_t address)
{
	size_t low = 0, high = set->edges->len;
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		const Edge *edge = &g_array_index(set->edges, Edge, middle);
		if ((COMPARE(edge->from_module, module) ?: COMPARE(edge->from, address)) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

const Edge *edge_set_range(const EdgeSet *set, ModuleId module, uint64_t start, uint64_t end, size_t *count)
{
	size_t first = first_from(set, module, start);
	*count = first_from(set, module, MAX(start, end)) - first;
	return *count ? &g_array_index(set->edges, Edge, first) : NULL;
}

#define TOTALS_FIELDS(totals)                                                                                          \
	{                                                                                                              \
		&(totals)->burst_count, &(totals)->translated_ns, &(totals)->cpu_ns, &(totals)->covered_ns,            \
			&(totals)->kernel_ns, &(totals)->untranslatable_ns, &(totals)->refused_ns,                     \
			&(totals)->unready_ns, &(totals)->cold_ns                                                      \
	}

void burst_totals_write(TraceWriter *writer, const BurstTotals *totals)
{
	const uint64_t *fields[] = TOTALS_FIELDS(totals);
	uint8_t record[G_N_ELEMENTS(fields) * VARINT_MAX_SIZE], *out = record;
	for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
		out = varint_put(out, *fields[i]);
	trace_writer_attach(writer, RECORD_BURSTS, record, out - record);
}

bool burst_totals_read(const Trace *trace, BurstTotals *totals)
{
	const GPtrArray *records = trace_attachments(trace, RECORD_BURSTS);
	if (records->len == 0)
		return false;
	GBytes *record = records->pdata[records->len - 1];
	Cursor in = cursor_over(g_bytes_get_data(record, NULL), g_bytes_get_size(record));
	uint64_t *fields[] = TOTALS_FIELDS(totals);
	for (size_t i = 0; i < G_N_ELEMENTS(fields); i++) {
		bool is_absent = fields[i] == &totals->cold_ns && cursor_left(&in) == 0;
		*fields[i] = is_absent ? 0 : cursor_varint(&in);
		if (*fields[i] > INT64_MAX / G_N_ELEMENTS(fields))
			cursor_fail(&in);
	}
	return !in.failed;
}
