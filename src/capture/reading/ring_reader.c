#include "capture/reading/ring_reader.h"

#include "capture/reading/merge.h"

enum {
	CPUS_PER_GROUP = 8,
	COMMIT_POLL_US = 50,
	COMMIT_POLLS = 10000,
	RELEASE_FRACTION = 8, /* Room is handed back this many times a lap, however long the round takes. */
	CALM_FRACTION = 8,
	ROOMY_RING_SIZE = 4 << 20, /* Holds a storm of wake-ups that begins early in a long round. */
};

typedef struct {
	RingReader *reader;
	uint32_t first_cpu;
	Walker *walker;
	Batch *batch;
	bool is_calm;
} Group;

struct RingReader {
	RingMemory memory;
	Group *groups;
	uint32_t group_count;
	GThreadPool *pool;
	GAsyncQueue *finished;
	uint64_t horizon_ns;
};

typedef struct {
	struct raw_ring *ring;
	const uint8_t *bytes;
	uint32_t size;
	uint32_t secret;
	uint64_t position;
	uint64_t head;
} RingCursor;

void ring_memory_forget_descriptions(const RingMemory *memory)
{
	for (struct raw_cpu *cpu = memory->cpus; cpu < memory->cpus + memory->cpu_count; cpu++) {
		for (size_t i = 0; i < G_N_ELEMENTS(cpu->outsiders); i++)
			__atomic_store_n(&cpu->outsiders[i], 0, __ATOMIC_RELAXED);
		for (size_t i = 0; i < G_N_ELEMENTS(cpu->objects); i++)
			__atomic_store_n(&cpu->objects[i].fingerprint, 0, __ATOMIC_RELAXED);
	}
}

static RingCursor ring_cursor(const RingMemory *memory, struct raw_ring *ring, const uint8_t *bytes, uint32_t size)
{
	return (RingCursor){ ring,       bytes,
		             size,       memory->settings.secret,
		             ring->tail, __atomic_load_n(&ring->head, __ATOMIC_ACQUIRE) };
}

static void release(RingCursor *cursor)
{
	__atomic_store_n(&cursor->ring->tail, cursor->position, __ATOMIC_RELEASE);
}

/* Waits for a record whose writer was interrupted, because later ones behind it must not miss their round. */
static inline const struct raw_event *next_record(RingCursor *cursor, uint64_t horizon_ns)
{
	if (cursor->position == cursor->head)
		return NULL;
	const struct raw_event *record = (const void *)(cursor->bytes + (cursor->position & (cursor->size - 1)));
	uint32_t stamp = raw_stamp(cursor->position, cursor->secret);
	for (int polls = 0; __atomic_load_n(&record->stamp, __ATOMIC_ACQUIRE) != stamp; polls++) {
		if (polls == COMMIT_POLLS)
			return NULL;
		g_usleep(COMMIT_POLL_US);
	}
	if (record->time_ns > horizon_ns)
		return NULL;
	cursor->position += record->words * 8;
	return record;
}

/* Copies each contiguous run of records at once. */
static GByteArray *copy_events(RingCursor *cursor, uint64_t horizon_ns)
{
	GByteArray *events = g_byte_array_sized_new(cursor->head - cursor->position);
	const uint8_t *run = NULL, *run_end = NULL;
	for (const struct raw_event *record; (record = next_record(cursor, horizon_ns));) {
		if ((const uint8_t *)record != run_end) {
			g_byte_array_append(events, run, run_end - run);
			run = (const uint8_t *)record;
		}
		run_end = (const uint8_t *)record + record->words * 8;
	}
	g_byte_array_append(events, run, run_end - run);
	release(cursor);
	return events;
}

/* What is merged here, in parallel, spares the one thread that writes. */
static void merge_events(const GPtrArray *runs, Batch *batch, const Walker *walker)
{
	guint size = 0;
	for (guint i = 0; i < runs->len; i++)
		size += ((const GByteArray *)runs->pdata[i])->len;
	uint8_t *out = g_byte_array_set_size(batch->events, size)->data;
	g_auto(Merge) merge = merge_begin(runs);
	for (const struct raw_event *record; (record = merge_next(&merge)); out += (size_t)record->words * 8) {
		memcpy(out, record, (size_t)record->words * 8);
		if (record->kind == RAW_OBJECT && record->detail == OBJECT_FUTEX)
			walker_locate_futex(walker, (struct raw_object *)out);
	}
}

static void unwind_stacks(RingCursor *cursor, uint64_t horizon_ns, Batch *batch, Walker *walker)
{
	for (const struct raw_event *record; (record = next_record(cursor, horizon_ns));) {
		batch_add_raw_stack(batch, walker, (const struct raw_stack *)record);
		if (cursor->position - cursor->ring->tail > cursor->size / RELEASE_FRACTION)
			release(cursor);
	}
	release(cursor);
}

static bool has_ample_room(const RingCursor *cursor)
{
	return cursor->size >= ROOMY_RING_SIZE && cursor->head - cursor->position < cursor->size / CALM_FRACTION;
}

static void drain_group(Group *group)
{
	group->is_calm = true;
	group->batch = batch_new();
	g_autoptr(GPtrArray) runs = g_ptr_array_new_with_free_func((GDestroyNotify)g_byte_array_unref);
	const RingMemory *memory = &group->reader->memory;
	size_t event_size = memory->settings.event_ring_size, stack_size = memory->settings.stack_ring_size;
	for (uint32_t cpu = group->first_cpu; cpu < MIN(group->first_cpu + CPUS_PER_GROUP, memory->cpu_count); cpu++) {
		/* A stack is reserved after its event, so in this order none is seen without it. */
		RingCursor stacks = ring_cursor(memory, &memory->cpus[cpu].stacks,
		                                memory->stacks + cpu * (stack_size + RAW_STACK_SLACK), stack_size);
		RingCursor events = ring_cursor(memory, &memory->cpus[cpu].events,
		                                memory->events + cpu * (event_size + RAW_EVENT_SLACK), event_size);
		group->is_calm &= has_ample_room(&stacks) && has_ample_room(&events);
		if (stacks.position == stacks.head && events.position == events.head)
			continue;
		g_ptr_array_add(runs, copy_events(&events, group->reader->horizon_ns));
		unwind_stacks(&stacks, group->reader->horizon_ns, group->batch, group->walker);
	}
	merge_events(runs, group->batch, group->walker);
}

static void drain_in_pool(void *group, void *reader)
{
	drain_group(group);
	g_async_queue_push(((RingReader *)reader)->finished, group);
}

void ring_reader_drain(RingReader *reader, int64_t horizon_ns, GPtrArray *batches)
{
	reader->horizon_ns = horizon_ns;
	for (uint32_t i = 1; i < reader->group_count; i++)
		g_thread_pool_push(reader->pool, &reader->groups[i], NULL);
	drain_group(&reader->groups[0]);
	for (uint32_t i = 1; i < reader->group_count; i++)
		g_async_queue_pop(reader->finished);

	for (uint32_t i = 0; i < reader->group_count; i++)
		g_ptr_array_add(batches, g_steal_pointer(&reader->groups[i].batch));
}

bool ring_reader_is_calm(const RingReader *reader)
{
	for (uint32_t i = 0; i < reader->group_count; i++)
		if (!reader->groups[i].is_calm)
			return false;
	return true;
}

RingReader *ring_reader_new(const RingMemory *memory, const AddressSpaces *spaces, SampleFilter keep_sample, void *data)
{
	RingReader *reader = g_new0(RingReader, 1);
	reader->memory = *memory;
	reader->group_count = (memory->cpu_count + CPUS_PER_GROUP - 1) / CPUS_PER_GROUP;
	reader->groups = g_new(Group, reader->group_count);
	for (uint32_t i = 0; i < reader->group_count; i++)
		reader->groups[i] =
			(Group){ reader, i * CPUS_PER_GROUP, walker_new(spaces, keep_sample, data), NULL, false };
	reader->finished = g_async_queue_new();
	if (reader->group_count > 1)
		reader->pool = g_thread_pool_new(drain_in_pool, reader, (gint)reader->group_count - 1, TRUE, NULL);
	return reader;
}

void ring_reader_free(RingReader *reader)
{
	if (reader->pool)
		g_thread_pool_free(reader->pool, FALSE, TRUE);
	for (uint32_t i = 0; i < reader->group_count; i++)
		walker_free(reader->groups[i].walker);
	g_async_queue_unref(reader->finished);
	g_free(reader->groups);
	g_free(reader);
}
