#include "import/perf/stream.h"

#include "base/units.h"

#include <zstd.h>

enum {
	UNPACKED_BUFFER_SIZE = 1 << 18, /* Well above the largest record. */
	/* Past this, the older half of the queue is let go without waiting for the end of a round. */
	MAX_QUEUE_SIZE = 384 << 20,
};

typedef struct {
	PerfFile *file;
	bool learns;
	PerfVisitor visit;
	void *data;
	PerfDamage damage;

	/* All compressed records are pieces of one zstd stream, and a record may lie across two. */
	ZSTD_DStream *zstd;
	uint8_t *buffer;
	size_t buffered;
	uint64_t packed_size, unpacked_size, unpacked_records;
} Walk;

typedef struct {
	PerfFileRecord record;
	bool is_copy; /* It was unpacked, so the input does not hold its bytes. */
	uint8_t copy[];
} Queued;

typedef struct {
	const PerfFile *file;
	PerfVisitor visit;
	void *data;
	GPtrArray *queue;
	size_t size;
	uint64_t latest_ns, settled_ns;
} Sorter;

/* Leaves `in` alone unless it holds a whole record. */
static bool take_record(Cursor *in, PerfFileRecord *record)
{
	Cursor rest = *in;
	struct perf_event_header header;
	cursor_copy(&rest, &header, sizeof header);
	*record = (PerfFileRecord){ .type = header.type, .misc = header.misc };
	record->body = cursor_take(&rest, header.size - sizeof header);
	if (!rest.failed)
		*in = rest;
	return !rest.failed;
}

static bool pass_on(Walk *walk, PerfFileRecord *record, GError **error)
{
	if (record->type >= PERF_USER_FIRST || perf_record_identify(walk->file, record))
		return walk->visit(record, walk->data, error);
	walk->damage.unreadable++;
	return true;
}

static bool check_expansion(const Walk *walk, uint64_t packed_size, GError **error)
{
	if (walk->unpacked_size > IMPORT_EXPANSION_ALLOWANCE + IMPORT_MAX_EXPANSION * packed_size)
		return fail(error, "it unpacks to more than the limit of %d times its size", IMPORT_MAX_EXPANSION);
	if (walk->unpacked_records > IMPORT_RECORD_ALLOWANCE + IMPORT_MAX_RECORDS_PER_BYTE * packed_size)
		return fail(error, "it unpacks to more than the limit of one record for each of its bytes");
	return true;
}

static bool read_unpacked(Walk *walk, size_t size, GError **error)
{
	Cursor in = cursor_over(walk->buffer, size);
	for (PerfFileRecord record; take_record(&in, &record); walk->unpacked_records++)
		if (!pass_on(walk, &record, error))
			return false;
	walk->buffered = cursor_left(&in);
	walk->damage.is_broken |= walk->buffered > UINT16_MAX;
	memmove(walk->buffer, in.at, walk->buffered);
	return true;
}

static bool unpack(Walk *walk, Cursor packed, GError **error)
{
	if (!walk->zstd) {
		walk->zstd = ZSTD_createDStream();
		walk->buffer = g_malloc(UNPACKED_BUFFER_SIZE);
	}
	ZSTD_inBuffer in = { packed.at, cursor_left(&packed), 0 };
	for (bool more = in.size; more && !walk->damage.is_broken;) {
		ZSTD_outBuffer out = { walk->buffer, UNPACKED_BUFFER_SIZE, walk->buffered };
		if (ZSTD_isError(ZSTD_decompressStream(walk->zstd, &out, &in))) {
			walk->damage.is_broken = true;
			break;
		}
		more = in.pos < in.size || out.pos == out.size;
		walk->unpacked_size += out.pos - walk->buffered;
		if (!check_expansion(walk, walk->packed_size + in.pos, error) || !read_unpacked(walk, out.pos, error))
			return false;
	}
	walk->packed_size += in.size;
	return true;
}

/* Two kinds of record are followed by bytes that their size leaves out. */
static bool read_record(Walk *walk, PerfFileRecord *record, Cursor *rest, GError **error)
{
	Cursor body = record->body;
	switch (record->type) {
	case PERF_USER_COMPRESSED:
		return unpack(walk, body, error);
	case PERF_USER_COMPRESSED_ALIGNED:
		return unpack(walk, cursor_take(&body, cursor_u64(&body)), error);
	case PERF_USER_TRACING_DATA:
		walk->file->tracing_data = cursor_take(rest, cursor_u32(&body));
		return true;
	case PERF_USER_AUXTRACE:
		cursor_take(rest, cursor_u64(&body));
		return pass_on(walk, record, error);
	default:
		return (!walk->learns || perf_file_learn(walk->file, record->type, record->misc, body, error)) &&
		       pass_on(walk, record, error);
	}
}

static bool walk_file(Walk *walk, GError **error)
{
	Cursor in = walk->file->data;
	bool ok = true;
	for (PerfFileRecord record; ok && !walk->damage.is_broken && take_record(&in, &record);)
		ok = read_record(walk, &record, &in, error);
	walk->damage.is_broken |= in.failed || cursor_left(&in) || walk->buffered;
	ZSTD_freeDStream(walk->zstd);
	g_free(walk->buffer);
	return ok;
}

bool perf_stream_survey(PerfFile *file, PerfVisitor visit, void *data, PerfDamage *damage, GError **error)
{
	Walk walk = { .file = file, .learns = true, .visit = visit, .data = data };
	bool ok = walk_file(&walk, error);
	*damage = walk.damage;
	return ok;
}

static int compare_queued(const void *a, const void *b)
{
	const Queued *x = *(Queued *const *)a, *y = *(Queued *const *)b;
	return COMPARE(x->record.time_ns, y->record.time_ns);
}

static size_t size_in_queue(const Queued *queued)
{
	return sizeof *queued + (queued->is_copy ? cursor_left(&queued->record.body) : 0);
}

/* Passes on the records up to a time, and more while the queue is larger than `keep_size`. The sort is stable. */
static bool release(Sorter *sorter, uint64_t until_ns, size_t keep_size, GError **error)
{
	g_ptr_array_sort(sorter->queue, compare_queued);
	bool ok = true;
	guint count = 0;
	for (; ok && count < sorter->queue->len; count++) {
		const Queued *queued = sorter->queue->pdata[count];
		if (queued->record.time_ns > until_ns && sorter->size <= keep_size)
			break;
		sorter->size -= size_in_queue(queued);
		ok = sorter->visit(&queued->record, sorter->data, error);
	}
	g_ptr_array_remove_range(sorter->queue, 0, count);
	return ok;
}

/* In a round, perf empties each CPU's ring once. Nothing to come is older than the end of the round before last. */
static bool sort_record(const PerfFileRecord *record, void *data, GError **error)
{
	Sorter *sorter = data;
	if (record->type == PERF_USER_FINISHED_ROUND) {
		if (sorter->settled_ns == sorter->latest_ns)
			return true;
		uint64_t until_ns = sorter->settled_ns;
		sorter->settled_ns = sorter->latest_ns;
		return release(sorter, until_ns, SIZE_MAX, error);
	}
	if (record->type >= PERF_USER_FIRST)
		return true;
	if (!record->time_ns)
		return sorter->visit(record, sorter->data, error);

	Cursor body = record->body;
	const Cursor *input = &sorter->file->data;
	bool is_copy = (uintptr_t)body.at - (uintptr_t)input->at > cursor_left(input);
	size_t size = is_copy ? cursor_left(&body) : 0;
	Queued *queued = g_malloc(sizeof *queued + size);
	*queued = (Queued){ .record = *record, .is_copy = is_copy };
	if (is_copy) {
		cursor_copy(&body, queued->copy, size);
		queued->record.body = cursor_over(queued->copy, size);
	}
	g_ptr_array_add(sorter->queue, queued);
	sorter->size += size_in_queue(queued);
	sorter->latest_ns = MAX(sorter->latest_ns, record->time_ns);
	return sorter->size <= MAX_QUEUE_SIZE || release(sorter, 0, MAX_QUEUE_SIZE / 2, error);
}

bool perf_stream_replay(PerfFile *file, PerfVisitor visit, void *data, GError **error)
{
	g_autoptr(GPtrArray) queue = g_ptr_array_new_with_free_func(g_free);
	Sorter sorter = { .file = file, .visit = visit, .data = data, .queue = queue };
	Walk walk = { .file = file, .visit = sort_record, .data = &sorter };
	return walk_file(&walk, error) && release(&sorter, UINT64_MAX, 0, error);
}
