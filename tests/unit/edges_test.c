#include "analysis/edges/edges.h"
#include "burst/obstacles.h"
#include "burst/slowdown.h"
#include "export/export.h"
#include "support/scenario.h"
#include "view/text/edges.h"

#define BLOCK(start, end, count) EDGE(EDGE_BLOCK, start, end, count, false)
#define OPEN_BLOCK(start, end, count) EDGE(EDGE_BLOCK, start, end, count, true)
#define BRANCH(kind, start, end, count) EDGE(EDGE_##kind, start, end, count, false)
#define EDGE(what, start, end, count, open)                                                                            \
	{                                                                                                              \
		.kind = (what), .from = (start), .to = (end), .observed = (count), .runs_on = (open)                   \
	}

/*
 * walk (0x100) runs an inner loop of 4 trips in an outer one of 5, with a cold detour that jumps back. The inner loop
 * is inlined from step, and the outer one calls leaf (0x200).
 */
static const Edge walk[] = {
	BRANCH(CALL, 0x010, 0x100, 20),
	OPEN_BLOCK(0x100, 0x110, 20),
	OPEN_BLOCK(0x110, 0x120, 100),
	BLOCK(0x120, 0x130, 400),
	BRANCH(TAKEN, 0x12e, 0x120, 300),
	BRANCH(NOT_TAKEN, 0x12e, 0x130, 100),
	BLOCK(0x130, 0x140, 100),
	BRANCH(TAKEN, 0x13e, 0x180, 10),
	BRANCH(NOT_TAKEN, 0x13e, 0x140, 90),
	OPEN_BLOCK(0x140, 0x150, 100),
	BRANCH(INDIRECT_CALL, 0x14e, 0x200, 100),
	BLOCK(0x150, 0x160, 100),
	BRANCH(TAKEN, 0x15e, 0x110, 80),
	BRANCH(NOT_TAKEN, 0x15e, 0x160, 20),
	BLOCK(0x160, 0x161, 20),
	BLOCK(0x180, 0x190, 10),
	BRANCH(JUMP, 0x18e, 0x140, 10),
	BLOCK(0x200, 0x210, 100),
};

static void add_frame(Scenario *scenario, uint64_t address, const char *function, uint32_t line, uint32_t inlined_line,
                      uint32_t discriminator)
{
	SourceLocation locations[] = { { .function = function,
		                         .file = "walk.c",
		                         .line = line,
		                         .function_line = 10,
		                         .discriminator = inlined_line ? 0 : discriminator },
		                       { .function = "step",
		                         .linkage_name = "_Z4stepv",
		                         .file = "step.h",
		                         .line = inlined_line,
		                         .function_line = 50,
		                         .discriminator = discriminator } };
	SourceInfo source = { address & ~0xff, 0x100, locations, inlined_line ? 2 : 1 };
	trace_writer_add_frame(scenario->writer, scenario->program, address, &source, 0);
}

static void add_edges(Scenario *scenario, EdgeBatch batch, const Edge *edges, size_t count)
{
	g_autofree Edge *placed = g_memdup2(edges, count * sizeof *edges);
	for (size_t i = 0; i < count; i++)
		placed[i].from_module = placed[i].to_module = scenario->program;
	edges_write(scenario->writer, &batch, placed, count);
}

static Scenario *start_scenario(void)
{
	Scenario *scenario = scenario_new(100);
	scenario_start(scenario, 0, scenario_thread(scenario, "first"));
	scenario_start(scenario, 0, scenario_thread(scenario, "second"));
	return scenario;
}

/* Two bursts, with the scales 1 and 2. */
static Timeline *walk_timeline(void)
{
	Scenario *scenario = start_scenario();
	add_frame(scenario, 0x010, "main", 11, 0, 0);
	add_frame(scenario, 0x100, "walk", 10, 0, 0);
	add_frame(scenario, 0x12e, "walk", 12, 53, 3 << 1 | 2 << 8); /* The base 3, unrolled twice. */
	add_frame(scenario, 0x13e, "walk", 13, 0, 0);
	add_frame(scenario, 0x14e, "walk", 14, 0, 0);
	add_frame(scenario, 0x15e, "walk", 11, 0, 0);
	add_frame(scenario, 0x170, "walk", 16, 0, 0);
	add_frame(scenario, 0x200, "leaf", 11, 0, 0);
	add_edges(scenario, (EdgeBatch){ .tid = 101, .time_ns = 100, .scale = 1 }, walk, G_N_ELEMENTS(walk));
	add_edges(scenario, (EdgeBatch){ .tid = 102, .time_ns = 900, .scale = 2 }, walk, G_N_ELEMENTS(walk));
	return scenario_finish(scenario, 1000);
}

static void test_report(void)
{
	g_autoptr(Timeline) timeline = walk_timeline();
	g_autoptr(EdgeReport) report = edge_report_new(timeline, NULL, NULL);
	const BranchRow *hottest = &g_array_index(report->branches, BranchRow, 0);
	g_assert_cmpstr(hottest->site.function, ==, "step");
	g_assert_cmpuint(hottest->taken, ==, 900);
	g_assert_cmpuint(hottest->not_taken, ==, 300);
	g_assert_cmpuint(hottest->observed, ==, 800);

	g_assert_cmpuint(report->loops->len, ==, 2);
	const LoopRow *loops = (LoopRow *)report->loops->data;
	g_assert_cmpfloat(loops[0].trips, ==, 4);
	g_assert_cmpuint(loops[0].site.line, ==, 53);
	g_assert_cmpfloat(loops[1].trips, ==, 5);
	g_assert_cmpuint(loops[1].site.line, ==, 11);

	g_assert_cmpuint(report->calls->len, ==, 2);
	g_assert_cmpstr(g_array_index(report->calls, TransferRow, 0).target.real_function, ==, "leaf");
	g_assert_cmpuint(g_array_index(report->indirect, IndirectRow, 0).count, ==, 300);
}

static uint64_t inner_loop_repeats(const Timeline *timeline)
{
	g_autoptr(EdgeReport) report = edge_report_new(timeline, "step", NULL);
	g_assert_cmpuint(report->branches->len, ==, 1);
	return g_array_index(report->branches, BranchRow, 0).taken;
}

static void test_filters(void)
{
	g_autoptr(Timeline) early = walk_timeline();
	g_assert_true(timeline_clip(early, 0, 500, NULL));
	g_assert_cmpuint(inner_loop_repeats(early), ==, 300);

	g_autoptr(Timeline) second = walk_timeline();
	g_assert_true(timeline_select_threads(second, (const char *[]){ "second", NULL }, NULL));
	g_assert_cmpuint(inner_loop_repeats(second), ==, 600);
}

static char *export_text(Exporter *exporter, const Timeline *timeline, const char *module, GError **error)
{
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);
	exporter(timeline, &(ExportOptions){ .module = module }, out, error);
	fclose(out);
	return text;
}

static void test_exports(void)
{
	g_autoptr(Timeline) timeline = walk_timeline();
	g_autofree char *llvm = export_text(export_llvm_sample, timeline, NULL, NULL);
	g_assert_cmpstr(
		llvm, ==,
		"leaf:300:300\n 1: 300\n"
		"main:0:0\n 1: 0 walk:60\n"
		"walk:3360:60\n 0: 60\n 1: 300\n 3: 300\n 4: 300 leaf:300\n 6: 0\n 2: _Z4stepv:2400\n  3.3: 2400\n");

	g_autofree char *bolt = export_text(export_bolt, timeline, NULL, NULL);
	g_assert_nonnull(strstr(bolt, "F 110 120 300\nF 120 12f 1200\nB 12e 120 900 0\nF 12e 130 300\n"));

	g_autoptr(GError) error = NULL;
	g_free(export_text(export_bolt, timeline, "other.so", &error));
	g_assert_nonnull(strstr(error->message, "other.so"));
}

/* Whatever a record holds, it is refused or gives a report. */
static void test_random_records(void)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	g_autoptr(GString) bytes = g_string_new(NULL);
	unsigned accepted = 0;
	for (unsigned round = 0; round < 300; round++) {
		Scenario *scenario = start_scenario();
		Edge edges[40];
		for (size_t i = 0; i < G_N_ELEMENTS(edges); i++) {
			uint64_t from = g_rand_int_range(random, -2, 30),
				 count = -(uint64_t)g_rand_int_range(random, -9, 2);
			EdgeKind kind = g_rand_int_range(random, 0, EDGE_KIND_COUNT + 1);
			uint64_t to = kind == EDGE_BLOCK ? from + g_rand_int_range(random, 1, 9)
			                                 : (uint64_t)g_rand_int_range(random, -2, 30);
			edges[i] = (Edge)EDGE(kind, from, to, count, g_rand_boolean(random));
		}
		add_edges(scenario, (EdgeBatch){ .scale = round * 1e9 }, edges, G_N_ELEMENTS(edges));
		for (g_string_truncate(bytes, 0); round % 3 == 0 && bytes->len < round % 40;)
			g_string_append_c(bytes, g_rand_int_range(random, 0, 4));
		if (round % 3 == 0)
			trace_writer_attach(scenario->writer, round % 2 ? RECORD_EDGES : RECORD_BURSTS, bytes->str,
			                    bytes->len);

		g_autoptr(Timeline) timeline = scenario_finish(scenario, 1000);
		g_autoptr(GError) error = NULL;
		g_autoptr(EdgeReport) report = edge_report_new(timeline, NULL, &error);
		g_assert_true(!report != !error);
		g_autoptr(json_t) answer = report ? edges_json(report) : NULL;
		accepted += answer != NULL;
		g_free(export_text(export_bolt, timeline, NULL, NULL));
		g_free(export_text(export_llvm_sample, timeline, NULL, NULL));
	}
	g_assert_cmpuint(accepted, >, 100);
	g_assert_cmpuint(accepted, <, 300);
}

static const char *obstacle_in(const char *status_lines, int inherited_filters)
{
	ThreadStatus status = task_status_parse(status_lines);
	return obstacle_in_status(&status, inherited_filters);
}

static void test_obstacles(void)
{
	g_assert_null(obstacle_in("\nSeccomp:\t0\nx86_Thread_features:\t\nx86_Thread_features_locked:\tshstk\n", 0));
	g_assert_nonnull(strstr(obstacle_in("\nx86_Thread_features:\tshstk wrss \n", 0), "shadow stack"));
	g_assert_nonnull(obstacle_in("\nSeccomp:\t1\nSeccomp_filters:\t0\n", 0));
	g_assert_null(obstacle_in("\nSeccomp:\t2\nSeccomp_filters:\t1\n", 1));
	g_assert_nonnull(obstacle_in("\nSeccomp:\t2\nSeccomp_filters:\t2\n", 1));
}

/* A burst of xz, whose lead-in saw only the quick reads that fill its buffer. */
static void test_impossible_pace(void)
{
	Edge block = { .kind = EDGE_BLOCK, .from = 0x1000, .to = 0x1020, .observed = 1000000 };
	g_assert_false(slowdown_is_possible(&block, 1, 4500));
	g_assert_true(slowdown_is_possible(&block, 1, 3000000));
}

/* Half of the time goes on calls, at 5 ns each, and the other half on the program's own code. */
static void test_slowdown(void)
{
	Edge edges[] = { { .kind = EDGE_BLOCK, .to = 10, .observed = 100001 },
		         { .kind = EDGE_CALL, .observed = 100000 } };
	Slowdown slowdown = { 0 };
	g_assert_cmpfloat(slowdown_native_ns(&slowdown, edges, 2, 1000000), ==, 1000000);
	for (int i = 0; i < 999; i++)
		slowdown_add(&slowdown, edges, 2, 1000000, i % 2 ? ROLE_OWN : ROLE_CALL);
	g_assert_cmpfloat_with_epsilon(slowdown_native_ns(&slowdown, edges, 2, 1000000), 500000, 100);
	g_assert_cmpfloat_with_epsilon(slowdown_native_ns(&slowdown, edges, 2, 3000000), 2500000, 100);
	g_assert_cmpfloat_with_epsilon(slowdown_native_ns(&slowdown, edges, 2, 400000), 200000, 100);
	g_assert_cmpfloat(slowdown_native_ns(&slowdown, edges, 1, 1000000), ==, 1000000);
}

/* Half of each burst goes on a thousand blocks that run once. */
static void test_cold_slowdown(void)
{
	Edge edges[1001] = { { .kind = EDGE_BLOCK, .to = 1000, .observed = 100001 } };
	for (size_t i = 1; i < G_N_ELEMENTS(edges); i++)
		edges[i] = (Edge){ .kind = EDGE_BLOCK, .to = 1, .observed = 1 };
	Slowdown slowdown = { 0 };
	for (int i = 0; i < 999; i++) {
		slowdown_add(&slowdown, edges, G_N_ELEMENTS(edges), 1000000, i % 2 ? ROLE_OWN : ROLE_FIRST_RUN);
		if (i == 0)
			g_assert_cmpfloat(slowdown_cold_share(&slowdown), <, 0.1);
	}
	g_assert_cmpfloat_with_epsilon(slowdown_cold_share(&slowdown), 0.5, 0.01);
	g_assert_cmpfloat_with_epsilon(slowdown_native_ns(&slowdown, edges, G_N_ELEMENTS(edges), 3000000), 1500000,
	                               1000);
}

static char *doubt_about(uint64_t covered_ns, uint64_t cold_ns)
{
	Scenario *scenario = start_scenario();
	burst_totals_write(
		scenario->writer,
		&(BurstTotals){ .burst_count = 9, .cpu_ns = 100, .covered_ns = covered_ns, .cold_ns = cold_ns });
	g_autoptr(Timeline) timeline = scenario_finish(scenario, 1000);
	return edges_doubt_coverage(timeline->trace);
}

static void test_doubts(void)
{
	g_autofree char *thin = doubt_about(50, 25), *cold = doubt_about(90, 45), *sound = doubt_about(90, 9);
	g_assert_nonnull(strstr(thin, "not to be trusted"));
	g_assert_nonnull(strstr(cold, "several times too low"));
	g_assert_nonnull(strstr(cold, "50%"));
	g_assert_null(sound);
}

/* Line 21 was hoisted from between two cold lines. Line 12 is only out of order, and line 31 is a call. */
static void test_hoisted_line(void)
{
	static const uint32_t lines[] = { 21, 11, 12, 11, 31, 11, 20, 22, 30, 32 };
	const Edge edges[] = { OPEN_BLOCK(0x100, 0x105, 900), BRANCH(CALL, 0x104, 0x200, 900), BLOCK(0x105, 0x106, 900),
		               BLOCK(0x106, 0x10a, 5) };
	Scenario *scenario = start_scenario();
	for (size_t i = 0; i < G_N_ELEMENTS(lines); i++)
		add_frame(scenario, 0x100 + i, "walk", lines[i], 0, 0);
	add_edges(scenario, (EdgeBatch){ .scale = 1 }, edges, G_N_ELEMENTS(edges));
	g_autoptr(Timeline) timeline = scenario_finish(scenario, 1000);
	g_autofree char *llvm = export_text(export_llvm_sample, timeline, NULL, NULL);
	g_assert_cmpstr(llvm, ==, "walk:2720:0\n 1: 900\n 2: 900\n 10: 5\n 12: 5\n 20: 5\n 21: 900\n 22: 5\n");
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/edges/report", test_report);
	g_test_add_func("/edges/filters", test_filters);
	g_test_add_func("/edges/exports", test_exports);
	g_test_add_func("/edges/random-records", test_random_records);
	g_test_add_func("/bursts/obstacles", test_obstacles);
	g_test_add_func("/edges/slowdown", test_slowdown);
	g_test_add_func("/edges/impossible-pace", test_impossible_pace);
	g_test_add_func("/edges/cold-slowdown", test_cold_slowdown);
	g_test_add_func("/edges/doubts", test_doubts);
	g_test_add_func("/edges/hoisted-line", test_hoisted_line);
	return g_test_run();
}
