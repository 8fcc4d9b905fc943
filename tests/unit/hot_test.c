#include "analysis/hot/annotation.h"
#include "support/scenario.h"
#include "trace/edges.h"
#include "view/text/hot/hot.h"

enum {
	PERIOD_NS = 1000,
	MAIN = 0x1000,
	CALLEE = 0x2000,
	STUB = 0x3000,
	FUNCTION_SIZE = 0x1000,
};

#define LOAD "\x48\x8b\x07"
#define ADD "\x48\x01\xf8"
#define RET "\xc3"
#define ADD_CODE(test, address, literal) add_code(test, address, (const uint8_t *)(literal), sizeof(literal) - 1)

/* Every byte of the program is a line of its own, numbered as its address. */
typedef struct {
	Scenario *scenario;
	ThreadId thread;
	int64_t now_ns;
	Timeline *timeline;
	HotProfile *profile;
} Test;

static void set_up(Test *test, G_GNUC_UNUSED const void *data)
{
	*test = (Test){ .scenario = scenario_new(PERIOD_NS) };
	test->thread = scenario_thread(test->scenario, "app");
	scenario_start(test->scenario, 0, test->thread);
}

static void tear_down(Test *test, G_GNUC_UNUSED const void *data)
{
	hot_profile_free(test->profile);
	timeline_free(test->timeline);
}

static FrameId frame_at(const Test *test, uint64_t address)
{
	SourceLocation location = { .function = address < CALLEE ? "main"
		                                : address < STUB ? "callee"
		                                                 : "stub",
		                    .file = "/absent/app.c",
		                    .line = address };
	SourceInfo source = { address / FUNCTION_SIZE * FUNCTION_SIZE, FUNCTION_SIZE, &location, 1 };
	return trace_writer_add_frame(test->scenario->writer, test->scenario->program, address, &source, 0);
}

static void add_code(const Test *test, uint64_t address, const uint8_t *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		frame_at(test, address + i);
	code_write(test->scenario->writer, test->scenario->program, address, bytes, size, NULL, CODE_HAS_FRAMES);
}

static StackId stack_at(const Test *test, StackId outer, uint64_t address)
{
	return trace_writer_stack(test->scenario->writer, outer, frame_at(test, address));
}

static void add_samples(Test *test, StackId stack, int count, SampleFlags flags)
{
	for (; count > 0; count--, test->now_ns += PERIOD_NS)
		trace_writer_add_event(test->scenario->writer, &(Event){ .kind = EVENT_SAMPLE,
		                                                         .time_ns = test->now_ns + PERIOD_NS / 2,
		                                                         .thread = test->thread,
		                                                         .stack = stack,
		                                                         .count = PERIOD_NS,
		                                                         .detail = flags });
}

/* `caller` is an address inside a call, or 0. */
static void sample(Test *test, uint64_t caller, uint64_t address, int count)
{
	add_samples(test, stack_at(test, caller ? stack_at(test, STACK_NONE, caller) : STACK_NONE, address), count, 0);
}

static void check_total(const HotProfile *profile, const GArray *rows)
{
	HotFigures sum = { 0 };
	for (guint i = 0; i < rows->len; i++) {
		const HotFigures *figures = &g_array_index(rows, HotRow, i).figures;
		g_assert_true(0 <= figures->low && figures->low <= figures->self && figures->self <= figures->high);
		hot_figures_add(&sum, figures);
	}
	g_assert_cmpint(sum.raw, ==, profile->total);
	g_assert_cmpint(sum.self, ==, profile->total);
}

static void finish(Test *test)
{
	test->timeline = scenario_finish(test->scenario, test->now_ns);
	test->profile = hot_profile_new(test->timeline, NULL, NULL);
	g_assert_cmpint(test->profile->total, ==, test->now_ns);
	check_total(test->profile, test->profile->functions);
	check_total(test->profile, test->profile->lines);
	check_total(test->profile, test->profile->instructions);
}

static HotFigures figures_at(const Test *test, uint64_t address)
{
	for (guint i = 0; i < test->profile->lines->len; i++)
		if (g_array_index(test->profile->lines, HotRow, i).location->line == address)
			return g_array_index(test->profile->lines, HotRow, i).figures;
	return (HotFigures){ 0 };
}

#define assert_samples(test, address, relation, count)                                                                 \
	g_assert_cmpint(figures_at(test, address).self, relation, (count)*PERIOD_NS)

static void test_within_block(Test *test, G_GNUC_UNUSED const void *data)
{
	ADD_CODE(test, MAIN, LOAD ADD "\xf3\xa4" RET);
	sample(test, 0, MAIN + 3, 50);
	add_samples(test, stack_at(test, STACK_NONE, MAIN + 3), 20, SAMPLE_PRECISE);
	sample(test, 0, MAIN + 6, 30);
	finish(test);
	assert_samples(test, MAIN, ==, 50);
	assert_samples(test, MAIN + 3, ==, 20);
	assert_samples(test, MAIN + 6, ==, 30);
	HotFigures load = figures_at(test, MAIN);
	g_assert_cmpint(load.raw + load.estimated + load.uncorrected, ==, 0);
	g_assert_cmpfloat_with_epsilon(load.low, 40383, 2);
	g_assert_cmpfloat_with_epsilon(load.high, 59617, 2);
}

static void test_calls_and_returns(Test *test, G_GNUC_UNUSED const void *data)
{
	ADD_CODE(test, MAIN,
	         "\xff\x17"
	         "\xe8\xf9\x1f\0\0" RET); /* call *(%rdi); call stub */
	ADD_CODE(test, CALLEE, ADD RET);
	ADD_CODE(test, STUB, "\xff\x27"); /* jmp *(%rdi) */
	sample(test, MAIN + 1, CALLEE, 40);
	sample(test, MAIN + 6, CALLEE, 30);
	sample(test, 0, MAIN + 2, 7);
	sample(test, 0, MAIN + 7, 5);
	sample(test, 0, CALLEE, 3);
	finish(test);
	g_assert_cmpuint(g_array_index(test->profile->instructions, HotRow, 0).address, ==, MAIN);
	assert_samples(test, MAIN + 1, ==, 40);
	assert_samples(test, STUB, ==, 30);
	assert_samples(test, CALLEE + 3, ==, 12);
	g_assert_cmpint(test->profile->by_status[SKID_NO_SOURCE], ==, 3 * PERIOD_NS);

	const Sample *samples = test->timeline->threads[test->thread].samples;
	g_autofree StackId *corrected = skid_corrected_stacks(test->timeline);
	static const struct {
		int sample;
		const char *names;
	} expected[] = { { 0, "main" }, { 40, "main stub" }, { 70, "main callee" }, { 84, "callee" } };
	for (size_t i = 0; i < G_N_ELEMENTS(expected); i++) {
		ContextId context = timeline_context(test->timeline, corrected[samples[expected[i].sample].stack]);
		g_autofree char *names = scenario_context_text(test->timeline->contexts, context);
		g_assert_cmpstr(names, ==, expected[i].names);
	}
}

static void test_join_favours_stall(Test *test, G_GNUC_UNUSED const void *data)
{
	ADD_CODE(test, MAIN, ADD ADD "\x75\x03" LOAD ADD RET);
	sample(test, 0, MAIN + 3, 10);
	sample(test, 0, MAIN + 6, 10);
	sample(test, 0, MAIN + 11, 1000);
	finish(test);
	assert_samples(test, MAIN + 8, >, 950);
	g_assert_cmpint(figures_at(test, MAIN + 8).estimated, ==, figures_at(test, MAIN + 8).self);
}

static void test_join_follows_edge_counts(Test *test, G_GNUC_UNUSED const void *data)
{
	ADD_CODE(test, MAIN, "\x74\x02\xeb\x02\xeb\x00" RET); /* Two jumps to the return. */
	ModuleId program = test->scenario->program;
	Edge edges[] = { { MAIN, MAIN + 4, program, program, 100, 0, EDGE_TAKEN, false },
		         { MAIN, MAIN + 2, program, program, 300, 0, EDGE_NOT_TAKEN, false },
		         { MAIN + 2, MAIN + 6, program, program, 300, 0, EDGE_JUMP, false },
		         { MAIN + 4, MAIN + 6, program, program, 100, 0, EDGE_JUMP, false } };
	edges_write(test->scenario->writer, &(EdgeBatch){ .scale = 1 }, edges, G_N_ELEMENTS(edges));
	sample(test, 0, MAIN + 6, 100);
	finish(test);
	g_assert_cmpfloat_with_epsilon(figures_at(test, MAIN + 2).self, 75 * PERIOD_NS, PERIOD_NS);

	g_autoptr(Annotation) annotation = annotation_new(test->profile, "main", NULL);
	const AnnotatedInstruction *branch = &g_array_index(
		g_array_index(annotation->pieces, AnnotatedPiece, 0).instructions, AnnotatedInstruction, 0);
	g_assert_cmpuint(branch->taken, ==, 100);
	g_assert_cmpuint(branch->not_taken, ==, 300);
}

static void test_fused_pair(Test *test, G_GNUC_UNUSED const void *data)
{
	ADD_CODE(test, MAIN, "\x48\x3b\x07\x74\x01" RET RET); /* cmp (%rdi),%rax; je */
	sample(test, 0, MAIN + 5, 30);
	sample(test, 0, MAIN + 6, 70);
	finish(test);
	assert_samples(test, MAIN, ==, 100);
}

static void test_cold_part(Test *test, G_GNUC_UNUSED const void *data)
{
	ADD_CODE(test, MAIN, "\xe9\xfe\x0f\0\0" RET); /* Into the middle of the other routine. */
	ADD_CODE(test, CALLEE, "\x0f\x0b" RET ADD RET);
	sample(test, 0, CALLEE + 3, 10);
	finish(test);
	assert_samples(test, MAIN, ==, 10);
}

static void test_left_raw(Test *test, G_GNUC_UNUSED const void *data)
{
	ADD_CODE(test, MAIN, LOAD ADD "\x06");
	ADD_CODE(test, STUB, "\x0f\x05" RET);
	sample(test, 0, MAIN + 3, 10);
	sample(test, 0, CALLEE + 3, 20);
	add_samples(test, scenario_stack(test->scenario, "libc:read kernel:vfs_read"), 30, 0);
	finish(test);
	g_assert_cmpint(figures_at(test, MAIN + 3).uncorrected, ==, 10 * PERIOD_NS);
	g_assert_cmpint(test->profile->by_status[SKID_UNDECODABLE], ==, 10 * PERIOD_NS);
	g_assert_cmpint(test->profile->by_status[SKID_NO_CODE], ==, 20 * PERIOD_NS);
	g_assert_cmpint(test->profile->by_status[SKID_KERNEL], ==, 30 * PERIOD_NS);

	g_autoptr(Annotation) annotation = annotation_new(test->profile, "vfs_read", NULL);
	g_assert_false(g_array_index(annotation->pieces, AnnotatedPiece, 0).has_code);
	g_autoptr(GError) error = NULL;
	g_assert_null(annotation_new(test->profile, "calle", &error));
	g_assert_nonnull(strstr(error->message, "Did you mean callee"));
}

static void add_random_code(Test *test, GRand *random, uint64_t address)
{
	static const char *const PIECES[] = { LOAD,       ADD,        RET,        "\x90",
		                              "\xff\xd0", "\xff\xe0", "\xf3\xa4", "\x48\x3b\x07",
		                              "\x74",     "\x75",     "\xeb" };
	g_autoptr(GByteArray) code = g_byte_array_new();
	uint8_t starts[12];
	for (size_t i = 0; i < sizeof starts; i++) {
		const char *piece = PIECES[g_rand_int_range(random, 0, G_N_ELEMENTS(PIECES))];
		starts[i] = code->len;
		g_byte_array_append(code, (const uint8_t *)piece, strlen(piece));
		if (strchr("\x74\x75\xeb", piece[0]))
			g_byte_array_append(
				code, &(uint8_t){ starts[g_rand_int_range(random, 0, i + 1)] - code->len - 1 }, 1);
	}
	add_code(test, address, code->data, code->len);
}

static void show_everything(const HotProfile *profile, FILE *out)
{
	Screen screen = screen_for(out);
	g_autoptr(SourceText) source = source_text_new(0);
	g_autoptr(Annotation) annotation = annotation_new(profile, "main", NULL);
	hot_print(&screen, profile, "", 10);
	json_decref(hot_json(profile));
	if (annotation) {
		hot_print_annotation(&screen, profile, annotation, source);
		json_decref(hot_annotation_json(profile, annotation, source));
	}
}

static void test_random_code_keeps_total(void)
{
	FILE *out = fopen("/dev/null", "we");
	for (uint32_t seed = 0; seed < 150; seed++) {
		g_autoptr(GRand) random = g_rand_new_with_seed(seed);
		Test test;
		set_up(&test, NULL);
		add_random_code(&test, random, MAIN);
		add_random_code(&test, random, CALLEE);
		trace_writer_set_property(test.scenario->writer, "counter.0", "cycles");
		trace_writer_set_property(test.scenario->writer, "counter.1", "instructions:u");
		for (int i = 0; i < 3000; i++) {
			StackId outer = i % 3 ? STACK_NONE
			                      : stack_at(&test, STACK_NONE, MAIN + g_rand_int_range(random, 0, 24));
			StackId stack =
				stack_at(&test, outer, (outer ? CALLEE : MAIN) + g_rand_int_range(random, 0, 24));
			trace_writer_add_event(test.scenario->writer, &(Event){ .kind = EVENT_COUNTER_SAMPLE,
			                                                        .time_ns = test.now_ns,
			                                                        .thread = test.thread,
			                                                        .stack = stack,
			                                                        .detail = i % 2,
			                                                        .value = 1 + seed % 7 * 1000 });
			add_samples(&test, stack, 1, 0);
		}
		finish(&test);
		show_everything(test.profile, out);
		g_autoptr(HotProfile) counts =
			hot_profile_new(test.timeline, &(HotOptions){ "instructions", 1 + seed }, NULL);
		check_total(counts, counts->instructions);
		show_everything(counts, out);
		g_free(skid_corrected_stacks(test.timeline));
		tear_down(&test, NULL);
	}
	fclose(out);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add("/hot/within-block", Test, NULL, set_up, test_within_block, tear_down);
	g_test_add("/hot/calls-and-returns", Test, NULL, set_up, test_calls_and_returns, tear_down);
	g_test_add("/hot/join-favours-stall", Test, NULL, set_up, test_join_favours_stall, tear_down);
	g_test_add("/hot/join-follows-edge-counts", Test, NULL, set_up, test_join_follows_edge_counts, tear_down);
	g_test_add("/hot/fused-pair", Test, NULL, set_up, test_fused_pair, tear_down);
	g_test_add("/hot/cold-part", Test, NULL, set_up, test_cold_part, tear_down);
	g_test_add("/hot/left-raw", Test, NULL, set_up, test_left_raw, tear_down);
	g_test_add_func("/hot/random-code-keeps-total", test_random_code_keeps_total);
	return g_test_run();
}
