#include "support/scenario.h"

#include <unistd.h>
#include <zstd.h>

static GBytes *two_flushes(void)
{
	Scenario *scenario = scenario_new(10);
	ThreadId thread = scenario_thread(scenario, "worker");
	scenario_start(scenario, 0, thread);
	scenario_sample(scenario, 5, thread, "main first");
	g_assert_true(trace_writer_flush(scenario->writer, NULL));
	scenario_sample(scenario, 15, thread, "main second");
	return scenario_finish_file(scenario, 20);
}

static Timeline *load(const void *bytes, size_t size, GError **error)
{
	g_autoptr(GBytes) file = g_bytes_new(bytes, size);
	Trace *trace = trace_open_bytes(file, error);
	return trace ? timeline_new(trace, error) : NULL;
}

static void test_whole_file(void)
{
	g_autoptr(GBytes) file = two_flushes();
	g_autoptr(Timeline) timeline = load(g_bytes_get_data(file, NULL), g_bytes_get_size(file), NULL);
	g_assert_null(timeline->trace->damage);
	g_assert_cmpuint(timeline->threads[1].sample_count, ==, 2);
	g_assert_cmpstr(trace_property(timeline->trace, PROPERTY_COMMAND), ==, "app");
	const Frame *leaf = stack_leaf(timeline->trace, timeline->threads[1].samples[1].stack);
	g_assert_cmpstr(frame_innermost(timeline->trace, leaf)->function, ==, "second");
	g_assert_cmpstr(trace_module(timeline->trace, leaf->module)->name, ==, "app");
	g_assert_cmpuint(leaf->address, ==, leaf->function_start + 1);
}

static void test_every_changed_byte_is_noticed(void)
{
	g_autoptr(GBytes) file = two_flushes();
	size_t size = g_bytes_get_size(file);
	g_autofree uint8_t *bytes = g_memdup2(g_bytes_get_data(file, NULL), size);
	for (size_t i = 0; i < size; i++) {
		bytes[i] ^= 1 << i % 8;
		g_autoptr(GError) error = NULL;
		g_autoptr(Timeline) timeline = load(bytes, size, &error);
		g_assert_true(timeline ? timeline->trace->damage != NULL : error != NULL);
		bytes[i] ^= 1 << i % 8;
	}
}

static void test_every_cut_keeps_whole_chunks(void)
{
	g_autoptr(GBytes) file = two_flushes();
	uint32_t samples = 0, seen_counts = 0;
	for (size_t size = 0; size < g_bytes_get_size(file); size++) {
		g_autoptr(GError) error = NULL;
		g_autoptr(Timeline) timeline = load(g_bytes_get_data(file, NULL), size, &error);
		g_assert_nonnull(timeline ? timeline->trace->damage : error->message);
		uint32_t now = timeline ? timeline->threads[1].sample_count : 0;
		g_assert_cmpuint(now, >=, samples);
		samples = now;
		seen_counts |= 1 << now;
	}
	g_assert_cmpuint(seen_counts, ==, 7);
}

static void test_unknown_records_and_events_are_skipped(void)
{
	Scenario *scenario = scenario_new(10);
	ThreadId thread = scenario_thread(scenario, "worker");
	trace_writer_attach(scenario->writer, (RecordType)1000, "future", 6);
	scenario_start(scenario, 0, thread);
	trace_writer_add_event(scenario->writer, &(Event){ .kind = 99, .time_ns = 3, .thread = thread, .value = 7 });
	scenario_sample(scenario, 5, thread, "main");
	g_autoptr(Timeline) timeline = scenario_finish(scenario, 20);
	g_assert_null(timeline->trace->damage);
	g_assert_cmpint(timeline->threads[thread].samples[0].time_ns, ==, 5);
}

static void test_dull_data_stays_readable(void)
{
	enum {
		EVENTS = 8000000
	};
	Scenario *scenario = scenario_new(10);
	for (int i = 0; i < EVENTS; i++)
		trace_writer_add_event(scenario->writer, &(Event){ .kind = EVENT_CLOCK, .time_ns = i });
	g_autoptr(Timeline) timeline = scenario_finish(scenario, EVENTS);
	g_assert_cmpint(timeline->end_ns, ==, EVENTS);
}

static void test_bomb_is_refused(void)
{
	g_autofree uint8_t *zeroes = g_malloc0(TRACE_MAX_CHUNK_SIZE);
	uint8_t packed[4096];
	Chunk chunk = { CHUNK_DEFINITIONS, TRACE_MAX_CHUNK_SIZE, packed,
		        ZSTD_compress(packed, sizeof packed, zeroes, TRACE_MAX_CHUNK_SIZE, 1) };
	g_autofree char *path = NULL;
	ChunkWriter file = { .fd = g_file_open_tmp(NULL, &path, NULL) };
	g_assert_true(chunks_write_header(&file, NULL));
	for (int i = 0; i < 1000; i++)
		g_assert_true(chunks_write(&file, &chunk, NULL));
	close(file.fd);

	g_autoptr(GError) error = NULL;
	g_assert_null(trace_open(path, &error));
	g_assert_nonnull(strstr(error->message, "unpacks to more than the limit"));
	unlink(path);
}

static void test_long_stack_loses_its_outer_frames(const void *inline_depth)
{
	enum {
		FRAME_COUNT = 5000
	};
	Scenario *scenario = scenario_new(10);
	SourceLocation locations[TRACE_MAX_INLINE_DEPTH];
	for (size_t i = 0; i < G_N_ELEMENTS(locations); i++)
		locations[i] = (SourceLocation){ .function = "descend" };
	SourceInfo source = { .locations = locations, .location_count = GPOINTER_TO_UINT(inline_depth) };
	StackId stack = STACK_NONE;
	for (uint64_t address = 1; address <= FRAME_COUNT; address++)
		stack = trace_writer_stack(
			scenario->writer, stack,
			trace_writer_add_frame(scenario->writer, scenario->program, address, &source, 0));
	g_autoptr(Timeline) timeline = scenario_finish(scenario, 10);
	const Trace *trace = timeline->trace;
	g_assert_false(stack_is_whole(trace, stack));
	uint64_t address = FRAME_COUNT;
	for (; stack != STACK_TRUNCATED; stack = trace_stack(trace, stack)->outer)
		g_assert_cmpuint(stack_leaf(trace, stack)->address, ==, address--);
	g_assert_cmpuint((FRAME_COUNT - address) * source.location_count, >=, TRACE_MAX_STACK_DEPTH / 2);
}

static char *refusal(const Object *object, Event event)
{
	Scenario *scenario = scenario_new(10);
	event.thread = scenario_thread(scenario, "worker");
	scenario_start(scenario, 0, event.thread);
	trace_writer_add_object(scenario->writer, &(Object){ .kind = OBJECT_SOCKET });
	trace_writer_add_object(scenario->writer, &(Object){ .kind = OBJECT_PIPE });
	trace_writer_add_object(scenario->writer, object);
	trace_writer_add_event(scenario->writer, &event);
	g_autoptr(GBytes) file = scenario_finish_file(scenario, 20);
	g_autoptr(GError) error = NULL;
	g_autoptr(Timeline) timeline = load(g_bytes_get_data(file, NULL), g_bytes_get_size(file), &error);
	return g_strdup(timeline ? "" : error->message);
}

static void test_unsound_objects_are_refused(void)
{
	const Object sound = { .kind = OBJECT_SOCKET, .peer = 1 };
	const Event harmless = { .kind = EVENT_CLOCK };
	const struct {
		Object object;
		Event event;
		const char *message;
	} cases[] = {
		{ sound, harmless, "" },
		{ sound, { .kind = EVENT_USAGE, .detail = 200, .count = 1 }, "" },
		{ { .kind = OBJECT_KIND_COUNT }, harmless, "*an object is damaged*" },
		{ { .kind = OBJECT_SOCKET, .peer = 2 }, harmless, "*an object is damaged*" },
		{ { .kind = OBJECT_SOCKET, .peer = 3 }, harmless, "*an object is damaged*" },
		{ { .kind = OBJECT_FILE, .peer = 1 }, harmless, "*an object is damaged*" },
		{ { .kind = OBJECT_FILE, .thread = 1 }, harmless, "*an object is damaged*" },
		{ { .kind = OBJECT_TASK, .thread = 9 }, harmless, "*an object is damaged*" },
		{ { .kind = OBJECT_FUTEX, .offset = 8, .size = 8 }, harmless, "*an object is damaged*" },
		{ sound, { .kind = EVENT_SWITCH, .count = 4 }, "*something undefined" },
		{ sound, { .kind = EVENT_SAMPLE, .value = 4 }, "*something undefined" },
		{ sound, { .kind = EVENT_RENAME, .count = 1000 }, "*something undefined" },
		{ sound, { .kind = EVENT_WAIT_TERMS, .value = UINT64_MAX }, "*limit of 104 days" },
	};
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autofree char *message = refusal(&cases[i].object, cases[i].event);
		if (!g_pattern_match_simple(cases[i].message, message))
			g_test_fail_printf("case %zu gave '%s'", i, message);
	}
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/trace/whole-file", test_whole_file);
	g_test_add_func("/trace/every-changed-byte-is-noticed", test_every_changed_byte_is_noticed);
	g_test_add_func("/trace/every-cut-keeps-whole-chunks", test_every_cut_keeps_whole_chunks);
	g_test_add_func("/trace/unknown-records-and-events-are-skipped", test_unknown_records_and_events_are_skipped);
	g_test_add_func("/trace/dull-data-stays-readable", test_dull_data_stays_readable);
	g_test_add_func("/trace/unsound-objects-are-refused", test_unsound_objects_are_refused);
	g_test_add_func("/trace/bomb-is-refused", test_bomb_is_refused);
	g_test_add_data_func("/trace/too-many-frames", GUINT_TO_POINTER(1), test_long_stack_loses_its_outer_frames);
	g_test_add_data_func("/trace/too-many-locations", GUINT_TO_POINTER(20), test_long_stack_loses_its_outer_frames);
	return g_test_run();
}
