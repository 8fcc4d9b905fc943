/* Made-up perf.data, for what perf cannot record on a machine without hardware counters, or only system-wide. */
#include "import/perf/file.h"
#include "os/procfs.h"
#include "support/imported.h"
#include "support/scenario.h"
#include "symbols/binary.h"
#include "trace/edges.h"

#include <unistd.h>
#include <zstd.h>

#define US(time) (UINT64_C(1000000000) + UINT64_C(1000) * (time))
#define WORDS(...) (const uint64_t[]){ __VA_ARGS__ }, sizeof((const uint64_t[]){ __VA_ARGS__ })
#define PAIR(low, high) ((uint64_t)(high) << 32 | (uint32_t)(low))
#define KERNEL_TEXT UINT64_C(0xffffffff81000000)

enum {
	PID = 10,
	USER = PERF_RECORD_MISC_USER,
	COMMON_FIELDS = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU |
	                PERF_SAMPLE_PERIOD,
};

static void put(GByteArray *file, const void *bytes, size_t size)
{
	g_byte_array_append(file, bytes, size);
}

static void put_record(GByteArray *file, uint32_t type, uint16_t misc, const void *head, size_t head_size,
                       const void *tail, size_t tail_size)
{
	struct perf_event_header header = { type, misc, sizeof header + head_size + tail_size };
	put(file, &header, sizeof header);
	put(file, head, head_size);
	put(file, tail, tail_size);
}

static void put_event(GByteArray *file, uint64_t id, struct perf_event_attr attr)
{
	if (!file->len) {
		put(file, "PERFILE2", 8);
		put(file, WORDS(16));
	}
	attr.size = sizeof attr;
	attr.sample_type |= COMMON_FIELDS;
	attr.sample_id_all = true;
	put_record(file, PERF_USER_ATTR, 0, &attr, sizeof attr, WORDS(id));
}

static void put_sample(GByteArray *file, uint64_t id, int tid, uint64_t time, uint64_t ip, uint64_t period,
                       const void *rest, size_t size)
{
	put_record(file, PERF_RECORD_SAMPLE, ip >> 63 ? PERF_RECORD_MISC_KERNEL : USER,
	           WORDS(id, ip, PAIR(tid ? PID : 0, tid), time, 0, period), rest, size);
}

static void put_side(GByteArray *file, uint32_t type, uint16_t misc, int tid, uint64_t time, const void *body,
                     size_t size)
{
	put_record(file, type, misc, body, size, WORDS(PAIR(PID, tid), time, 0, 1));
}

static void put_mapping(GByteArray *file, const MappedFile *mapped)
{
	struct {
		uint64_t ids, start, size, offset;
		uint8_t id_size, unused[3], id[20];
		uint64_t protection;
		char path[512];
	} body = { PAIR(PID, PID), mapped->start, mapped->end - mapped->start, mapped->file_offset, .id_size = 0 };
	for (const char *at = mapped->build_id; at && *at; at += 2)
		body.id[body.id_size++] = g_ascii_xdigit_value(at[0]) << 4 | g_ascii_xdigit_value(at[1]);
	g_strlcpy(body.path, mapped->path, sizeof body.path);
	uint16_t mode = mapped->start >> 63 ? PERF_RECORD_MISC_KERNEL : USER;
	put_side(file, PERF_RECORD_MMAP2, mode | PERF_RECORD_MISC_MMAP_BUILD_ID, PID, 0, &body, sizeof body);
}

static void put_app(GByteArray *file)
{
	put_mapping(file, &(MappedFile){ 0x401000, 0x403000, 0x1000, .path = "/nowhere/app" });
}

static Timeline *import_file(const GByteArray *file)
{
	g_autoptr(GError) error = NULL;
	Timeline *timeline = imported_timeline(file->data, file->len, true, &error);
	g_assert_no_error(error);
	imported_survive_damage(file->data, file->len, 300);
	return timeline;
}

static void assert_stack(const Timeline *timeline, StackId stack, const char *expected)
{
	g_autofree char *text = scenario_context_text(timeline->contexts, timeline_context(timeline, stack));
	g_assert_cmpstr(text, ==, expected);
}

static void test_cycles_and_instructions(void)
{
	g_autoptr(GByteArray) file = g_byte_array_new();
	put_event(file, 1, (struct perf_event_attr){ .config = PERF_COUNT_HW_CPU_CYCLES });
	put_event(file, 2, (struct perf_event_attr){ .config = PERF_COUNT_HW_INSTRUCTIONS, .precise_ip = 2 });
	put_app(file);
	/* Two rings, each in order. The CPU runs at 2 GHz. */
	for (unsigned i = 0; i < 20; i++)
		put_sample(file, 1, PID, US(100 * i), 0x401010, 200000, NULL, 0);
	for (unsigned i = 0; i < 5; i++)
		put_sample(file, 2, PID, US(300 * i + 1), 0x401020, 7000, NULL, 0);
	put_side(file, PERF_RECORD_LOST_SAMPLES, 0, PID, US(500), WORDS(3));

	g_autoptr(Timeline) timeline = import_file(file);
	const Thread *thread = imported_thread(timeline, PID);
	g_assert_cmpuint(thread->sample_count, ==, 20);
	g_assert_cmpuint(thread->samples[7].weight_ns, ==, 100000);
	assert_stack(timeline, thread->samples[7].stack, "[no stack] app+0x1010");
	g_assert_cmpuint(timeline->counter_samples->len, ==, 25);
	const Event *second = &g_array_index(timeline->counter_samples, Event, 1);
	g_assert_cmpuint(second->value, ==, 7000);
	g_assert_cmpuint(second->detail, ==, 1);
	g_assert_cmpstr(trace_property(timeline->trace, "counter.1"), ==, "instructions");
	g_assert_cmpuint(timeline->losses[LOSS_STACKS], ==, 3);
	g_assert_nonnull(strstr(trace_property(timeline->trace, PROPERTY_LIMITATION "switches"), "perf record"));
}

static void test_group_read(void)
{
	g_autoptr(GByteArray) file = g_byte_array_new();
	for (uint64_t id = 1; id <= 2; id++)
		put_event(file, id,
		          (struct perf_event_attr){ .config = id - 1,
		                                    .sample_type = PERF_SAMPLE_READ,
		                                    .read_format = PERF_FORMAT_GROUP | PERF_FORMAT_ID });
	put_sample(file, 1, PID, US(0), 0x1000, 5000, WORDS(2, 5000, 1, 300, 2));
	put_sample(file, 1, PID, US(9), 0x1000, 5000, WORDS(2, 10000, 1, 1000, 2));
	g_autoptr(Timeline) timeline = import_file(file);
	g_assert_cmpuint(timeline->counter_samples->len, ==, 4);
	g_assert_cmpuint(g_array_index(timeline->counter_samples, Event, 3).value, ==, 700);
}

static void test_foreign_kernel_and_chain(void)
{
	g_autoptr(GByteArray) file = g_byte_array_new();
	put_event(file, 1,
	          (struct perf_event_attr){ .type = PERF_TYPE_SOFTWARE, .sample_type = PERF_SAMPLE_CALLCHAIN });
	put_mapping(file, &(MappedFile){ KERNEL_TEXT, KERNEL_TEXT + 0x900000, KERNEL_TEXT, "[kernel.kallsyms]_text",
	                                 "0123", 0, 0 });
	put_app(file);
	put_sample(file, 1, PID, US(0), KERNEL_TEXT + 0x500, 1000,
	           WORDS(7, PERF_CONTEXT_KERNEL, KERNEL_TEXT + 0x500, KERNEL_TEXT + 0x601, PERF_CONTEXT_USER, 0x401010,
	                 0x402001, 0xbad));
	g_autoptr(Timeline) timeline = import_file(file);
	assert_stack(timeline, imported_thread(timeline, PID)->samples->stack,
	             "[truncated] app+0x2000 app+0x1010 kernel+0x600 kernel+0x500");
}

static void put_wide_switch(GByteArray *file, uint64_t time, int from, int to, uint16_t misc)
{
	put_side(file, PERF_RECORD_SWITCH_CPU_WIDE, PERF_RECORD_MISC_SWITCH_OUT | misc, from, time,
	         WORDS(PAIR(PID, to)));
	put_side(file, PERF_RECORD_SWITCH_CPU_WIDE, 0, to, time + 500, WORDS(PAIR(PID, from)));
}

static void test_system_wide_switch_records(void)
{
	g_autoptr(GByteArray) file = g_byte_array_new();
	put_event(file, 1, (struct perf_event_attr){ .type = PERF_TYPE_SOFTWARE });
	put_wide_switch(file, US(0), 0, 10, 0);
	put_side(file, PERF_RECORD_FORK, 0, 10, US(5), WORDS(PAIR(PID, PID), PAIR(11, 10), US(5)));
	put_wide_switch(file, US(10), 10, 11, PERF_RECORD_MISC_SWITCH_OUT_PREEMPT);
	put_sample(file, 1, 10, US(11), 0x1000, 1000, NULL, 0); /* An NMI in the middle of the switch. */
	put_side(file, PERF_RECORD_EXIT, 0, 11, US(25), WORDS(PAIR(PID, PID), PAIR(11, 10), US(25)));
	put_wide_switch(file, US(30), -1, 10, 0);
	put_wide_switch(file, US(40), 10, 0, 0);
	put_side(file, PERF_RECORD_LOST, 0, 0, US(50), WORDS(1, 6));
	put_side(file, PERF_RECORD_LOST_SAMPLES, 0, 0, 0, WORDS(8));

	g_autoptr(Timeline) timeline = import_file(file);
	assert_story(timeline, 10, "running 10, runnable 20, running 10, blocked 10");
	assert_story(timeline, 11, "runnable 5, running 20, exit");
	g_assert_cmpuint(timeline->losses[LOSS_EVENTS], ==, 8);
}

/* The fields are not where any real kernel has them. */
static void put_switch_format(GByteArray *file)
{
	static const char format[] = "name: sched_switch\nID: 77\nformat:\n"
				     "\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n"
				     "\tfield:pid_t next_pid;\toffset:8;\tsize:4;\tsigned:1;\n"
				     "\tfield:int prev_state;\toffset:12;\tsize:2;\tsigned:1;\n"
				     "\tfield:__data_loc char[] next_comm;\toffset:16;\tsize:4;\tsigned:0;\n";
	static const char start[] = "\x17\x08\x44tracing0.6\0\0\x08\0\x10\0\0header_page\0\0\0\0\0\0\0\0\0"
				    "header_event\0\0\0\0\0\0\0\0\0\0\0\0\0\1\0\0\0sched\0\1\0\0";
	put_record(file, PERF_USER_TRACING_DATA, 0, WORDS(sizeof start + 8 + sizeof format), NULL, 0);
	put(file, start, sizeof start);
	put(file, WORDS(sizeof format));
	put(file, format, sizeof format);
}

static void put_switch(GByteArray *file, uint64_t time, int inner_tid, int from, int state, int to, const char *name)
{
	struct {
		int32_t size, type, from, to, state, name_place;
		char name[8];
	} raw = { sizeof raw - 4, 77, from, to, state, 8 << 16 | 20, "" };
	g_strlcpy(raw.name, name, sizeof raw.name);
	put_sample(file, 1, inner_tid, time, KERNEL_TEXT, 1, &raw, sizeof raw);
}

static void test_tracepoints_in_a_pid_namespace(void)
{
	g_autoptr(GByteArray) file = g_byte_array_new();
	put_event(
		file, 1,
		(struct perf_event_attr){ .type = PERF_TYPE_TRACEPOINT, .config = 77, .sample_type = PERF_SAMPLE_RAW });
	put_switch_format(file);
	put_record(file, PERF_USER_THREAD_MAP, 0, WORDS(1, UINT64_MAX, 0, 0), NULL, 0);
	put_switch(file, US(0), 0, 0, 0, 500, "inner");
	put_switch(file, US(10), PID, 500, 2, PID, "host");
	put_switch(file, US(25), 0, PID, 1, 500, "inner");
	put_switch(file, US(30), PID, 500, 0x20, 0, "idle");

	g_autoptr(Timeline) timeline = import_file(file);
	g_assert_cmpuint(timeline->thread_count, ==, 3);
	g_assert_cmpstr(timeline->threads[1].name, ==, "inner");
	g_assert_cmpint(timeline->threads[1].tid, ==, PID);
	g_assert_cmpint(timeline->threads[1].state_ns[SPAN_RUNNING], ==, 15000);
	g_assert_true(timeline->threads[1].exited);
	assert_story(timeline, PID, "running 15, blocked 5");
}

static uint64_t count_edges(const EdgeSet *set, EdgeKind kind, uint64_t from)
{
	uint64_t count = 0;
	for (guint i = 0; i < set->edges->len; i++) {
		const Edge *edge = &g_array_index(set->edges, Edge, i);
		count += edge->kind == kind && (edge->from == from || !from) ? edge->observed : 0;
	}
	return count;
}

static GByteArray *branch_file(void)
{
	GByteArray *file = g_byte_array_new();
	put_event(file, 1,
	          (struct perf_event_attr){ .sample_type = PERF_SAMPLE_BRANCH_STACK,
	                                    .branch_sample_type = PERF_SAMPLE_BRANCH_ANY });
	return file;
}

static void test_branches_without_code(void)
{
	g_autoptr(GByteArray) file = branch_file();
	put_app(file);
	/* A loop from 0x1040 back to 0x1000, in which the branch at 0x1010 is taken once and passed once. */
	put_sample(file, 1, PID, US(0), 0x401000, 1000,
	           WORDS(5, 0x401040, 0x401000, 0, 0x401040, 0x401000, 0, 0x401040, 0x401000, 0, 0x401010, 0x401030, 0,
	                 0x401040, 0x401000, 0));
	g_autoptr(Timeline) timeline = import_file(file);
	g_autoptr(EdgeSet) set = edges_read(timeline->trace, NULL, NULL, NULL);
	g_assert_cmpuint(count_edges(set, EDGE_TAKEN, 0x1040), ==, 3);
	g_assert_cmpuint(count_edges(set, EDGE_TAKEN, 0x1010), ==, 1);
	g_assert_cmpuint(count_edges(set, EDGE_NOT_TAKEN, 0x1010), ==, 1);
	g_assert_cmpuint(count_edges(set, EDGE_NOT_TAKEN, 0), ==, 1);
	g_assert_cmpuint(count_edges(set, EDGE_BLOCK, 0x1000), ==, 2);
}

/* Offsets: je at 0, call at 2, jne at 7, ret at 9. */
__asm__(".text\n.type specimen, @function\nspecimen: je 1f\ncall 1f\njne specimen\n1: ret\n.size specimen, . - "
        "specimen");
extern const char specimen[] __attribute__((visibility("hidden")));

static void put_own_program(const MappedFile *file, bool is_program, void *data)
{
	g_autoptr(Binary) binary = is_program ? binary_open(file->path, NULL) : NULL;
	MappedFile mapped = *file;
	mapped.build_id = binary ? binary_build_id(binary) : NULL;
	if (binary)
		put_mapping(data, &mapped);
}

static void test_branches_with_code(void)
{
	g_autoptr(GByteArray) file = branch_file();
	procfs_executable_mappings(getpid(), put_own_program, file);
	uint64_t at = (uintptr_t)specimen;
	put_sample(file, 1, PID, US(0), at, 1000,
	           WORDS(4, at + 7, at, 0, at + 9, at + 7, 0, at + 2, at + 9, 0, at + 7, at, 0));

	g_autoptr(Timeline) timeline = import_file(file);
	StackId stack = imported_thread(timeline, PID)->samples->stack;
	assert_stack(timeline, stack, "[no stack] specimen");
	uint64_t start = stack_leaf(timeline->trace, stack)->address;
	g_autoptr(EdgeSet) set = edges_read(timeline->trace, NULL, NULL, NULL);
	g_assert_cmpuint(count_edges(set, EDGE_NOT_TAKEN, start), ==, 1);
	g_assert_cmpuint(count_edges(set, EDGE_CALL, start + 2), ==, 1);
	g_assert_cmpuint(count_edges(set, EDGE_TAKEN, start + 7), ==, 2);
	g_assert_cmpuint(count_edges(set, EDGE_TAKEN, 0), ==, 2);
	g_assert_cmpuint(count_edges(set, EDGE_BLOCK, 0), ==, 3);
}

/* In pieces so small that records lie across them, and in both kinds of compressed record. */
static void put_packed(GByteArray *file, const GByteArray *records, size_t piece_size)
{
	g_autofree uint8_t *packed = g_malloc(ZSTD_compressBound(records->len));
	size_t size = ZSTD_compress(packed, ZSTD_compressBound(records->len), records->data, records->len, 1);
	for (size_t done = 0; done < size; done += piece_size) {
		uint64_t part = MIN(piece_size, size - done);
		bool aligned = done / piece_size % 2;
		put_record(file, aligned ? PERF_USER_COMPRESSED_ALIGNED : PERF_USER_COMPRESSED, 0, &part,
		           aligned ? sizeof part : 0, packed + done, part);
	}
}

static void test_compressed(void)
{
	g_autoptr(GByteArray) file = g_byte_array_new();
	g_autoptr(GByteArray) records = g_byte_array_new();
	put_event(file, 1, (struct perf_event_attr){ .type = PERF_TYPE_SOFTWARE });
	for (unsigned i = 0; i < 6000; i++)
		put_sample(records, 1, PID, US(i ^ 1), 0x1000, 1000, NULL, 0);
	put_packed(file, records, 100);
	g_autoptr(Timeline) timeline = imported_timeline(file->data, file->len, false, NULL);
	g_assert_cmpuint(imported_thread(timeline, PID)->sample_count, ==, 6000);
	assert_story(timeline, PID, "running 5999");
	g_assert_null(trace_property(timeline->trace, PROPERTY_LIMITATION "damage"));
	imported_survive_damage(file->data, file->len, 30);
}

static void test_bombs(void)
{
	static const struct {
		size_t record_size, count;
		const char *refusal;
	} bombs[] = { { 60000, 500, "times its size" }, { 0, 500000, "one record for each" } };
	for (size_t i = 0; i < G_N_ELEMENTS(bombs); i++) {
		g_autoptr(GByteArray) file = g_byte_array_new();
		g_autoptr(GByteArray) records = g_byte_array_new();
		g_autofree void *zeroes = g_malloc0(bombs[i].record_size);
		put_event(file, 1, (struct perf_event_attr){ .type = PERF_TYPE_SOFTWARE });
		for (size_t n = 0; n < bombs[i].count; n++)
			put_record(records, PERF_USER_STAT, 0, zeroes, bombs[i].record_size, NULL, 0);
		for (int copies = 0; copies < 10; copies++)
			put_packed(file, records, 60000);
		imported_assert_refused(file->data, file->len, bombs[i].refusal);
	}
}

static void test_stack_bomb(void)
{
	enum {
		DEPTH = 2000
	};
	g_autoptr(GByteArray) file = g_byte_array_new();
	g_autoptr(GByteArray) records = g_byte_array_new();
	put_event(file, 1,
	          (struct perf_event_attr){ .type = PERF_TYPE_SOFTWARE, .sample_type = PERF_SAMPLE_CALLCHAIN });
	put_app(file);
	uint64_t chain[DEPTH + 1] = { DEPTH, PERF_CONTEXT_USER };
	for (unsigned i = 2; i <= DEPTH; i++)
		chain[i] = 0x401010;
	for (unsigned i = 0; i < 1500; i++) {
		chain[DEPTH]++;
		put_sample(records, 1, PID, US(i), 0x401010, 1000, chain, sizeof chain);
	}
	put_packed(file, records, 60000);
	imported_assert_refused(file->data, file->len, "distinct stacks");
}

static void test_unsupported(void)
{
	g_autoptr(GByteArray) file = g_byte_array_new();
	put_event(file, 1, (struct perf_event_attr){ .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_BPF_OUTPUT });
	put_sample(file, 1, PID, US(0), 0x1000, 1, NULL, 0);
	imported_assert_refused(file->data, file->len, "only event 1:0xa");
	put_record(file, PERF_USER_AUXTRACE, 0, WORDS(8), NULL, 0);
	put(file, WORDS(0));
	imported_assert_refused(file->data, file->len, "Intel PT");
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/import/perf/cycles-and-instructions", test_cycles_and_instructions);
	g_test_add_func("/import/perf/group-read", test_group_read);
	g_test_add_func("/import/perf/foreign-kernel-and-chain", test_foreign_kernel_and_chain);
	g_test_add_func("/import/perf/system-wide-switch-records", test_system_wide_switch_records);
	g_test_add_func("/import/perf/tracepoints-in-a-pid-namespace", test_tracepoints_in_a_pid_namespace);
	g_test_add_func("/import/perf/branches-without-code", test_branches_without_code);
	g_test_add_func("/import/perf/branches-with-code", test_branches_with_code);
	g_test_add_func("/import/perf/compressed", test_compressed);
	g_test_add_func("/import/perf/bombs", test_bombs);
	g_test_add_func("/import/perf/stack-bomb", test_stack_bomb);
	g_test_add_func("/import/perf/unsupported", test_unsupported);
	return g_test_run();
}
