#include "import/import.h"
#include "support/imported.h"

#define SWITCH(from, from_tid, state, to, to_tid)                                                                      \
	": sched_switch: prev_comm=" from " prev_pid=" #from_tid " prev_prio=120 prev_state=" state                    \
	" ==> next_comm=" to " next_pid=" #to_tid " next_prio=120\n"
#define WAKING(name, tid) ": sched_waking: comm=" name " pid=" #tid " prio=120 target_cpu=001\n"

/* clang-format off */
static const char KERNEL_TEXT[] =
	"# tracer: nop\n"
	"#\n"
	"    <idle>-0   [000] d..2. 5.000000" SWITCH("swapper/0", 0, "R", "Web Café", 10)
	"    <idle>-0   [001] d..2. 5.000000" SWITCH("swapper/1", 0, "R", "a-1 [2] b", 11)
	" a-1 [2] b-11  [001] d..2. 5.000010" SWITCH("a-1 [2] b", 11, "S", "swapper/1", 0)
	"  Web Café-10  [000] d..2. 5.000030" WAKING("a-1 [2] b", 11)
	"    <idle>-0   [001] d.h2. 5.000032: sched_wakeup: comm=a-1 [2] b pid=11 prio=120 target_cpu=001\n"
	"    <idle>-0   [001] d..2. 5.000035" SWITCH("swapper/1", 0, "R", "a-1 [2] b", 11)
	"  Web Café-10  [000] d..2. 5.000040" SWITCH("Web Café", 10, "D", "swapper/0", 0)
	"  Web Café-10  [000] d..2. 5.000041: tlb_flush: pages:0 reason:flush on task switch (0)\n"
	" a-1 [2] b-11  [001] d.h1. 5.000060: hrtimer_expire_entry: hrtimer=00 function=hrtimer_wakeup now=1\n"
	" a-1 [2] b-11  [001] d.h2. 5.000060" WAKING("Web Café", 10)
	" a-1 [2] b-11  [001] d.h1. 5.000061: hrtimer_expire_exit: hrtimer=00\n"
	" a-1 [2] b-11  [001] d..2. 5.000070" SWITCH("a-1 [2] b", 11, "R+", "Web Café", 10)
	"     <...>-10  [001] d..2. 5.000100" SWITCH("Web Café", 10, "Z", "a-1 [2] b", 11);

static const char TRACE_CMD_TEXT[] =
	"cpus=2\n"
	"    <idle>-0   [000] 5.000000000: sched_switch:   swapper/0:0 [120] R ==> Web Café:10 [120]\n"
	"    <idle>-0   [001] 5.000000000: sched_switch:   swapper/1:0 [120] R ==> a-1 [2] b:11 [120]\n"
	" a-1 [2] b-11  [001] 5.000010000: sched_switch:   a-1 [2] b:11 [120] S ==> swapper/1:0 [120]\n"
	"  Web Café-10  [000] 5.000030000: sched_wakeup:   a-1 [2] b:11 [120] success=1 CPU:001\n"
	"    <idle>-0   [001] 5.000035000: sched_switch:   swapper/1:0 [120] R ==> a-1 [2] b:11 [120]\n"
	"  Web Café-10  [000] 5.000040000: sched_switch:   Web Café:10 [120] D ==> swapper/0:0 [120]\n"
	" a-1 [2] b-11  [001] 5.000060000: hrtimer_expire_entry: hrtimer=0x00 now=1 function=hrtimer_wakeup/0x0\n"
	" a-1 [2] b-11  [001] 5.000060000: sched_wakeup:   Web Café:10 [120] CPU:001\n"
	" a-1 [2] b-11  [001] 5.000061000: hrtimer_expire_exit:  hrtimer=0x00\n"
	" a-1 [2] b-11  [001] 5.000070000: sched_switch:   a-1 [2] b:11 [120] R ==> Web Café:10 [120]\n"
	"  Web Café-10  [001] 5.000100000: sched_switch:   Web Café:10 [120] x ==> a-1 [2] b:11 [120]\n";

static const char FILTERED_TEXT[] =
	"<idle>-0 [000] d... 1.000000" SWITCH("swapper/0", 0, "R", "app", 10)
	"   app-10 [000] d... 1.000010" SWITCH("app", 10, "R", "x", 20)
	"     y-21 [000] d... 1.000050" SWITCH("y", 21, "S", "app", 10)
	"   app-10 [000] d... 1.000060" SWITCH("app", 10, "S", "swapper/0", 0);

static const char LIFE_TEXT[] =
	"# entries-in-buffer/entries-written: 6/9   #P:4\n"
	"sh-10 [000] .... 1.000000: sched_process_fork: comm=sh pid=10 child_comm=sh child_pid=11\n"
	"sh-10 [000] d... 1.000001: sched_wakeup_new: comm=sh pid=11 prio=120 target_cpu=000\n"
	"sh-10 [000] d... 1.000010" SWITCH("sh", 10, "S", "sh", 11)
	"ls-11 [000] d... 1.000030" SWITCH("ls", 11, "X", "swapper/0", 0)
	"CPU:0 [LOST 40 EVENTS]\n"
	"<idle>-0 [000] d... 1.000080" SWITCH("swapper/0", 0, "R", "cat", 11)
	"cat-11 [000] d... 1.000085: sched_switch: prev_comm=cat prev_pi\n"
	"cat-11 [000] d... 1.000090" SWITCH("cat", 11, "S", "swapper/0", 0);
/* clang-format on */

static Timeline *import_text(const char *text)
{
	g_autoptr(GError) error = NULL;
	Timeline *timeline = imported_timeline(text, strlen(text), false, &error);
	g_assert_no_error(error);
	return timeline;
}

static void assert_is_the_example(const Timeline *timeline)
{
	assert_story(timeline, 10, "running 40, stuck 20 by timer, runnable 10, running 30, exit");
	assert_story(timeline, 11, "running 10, blocked 20 by Web Café, runnable 5, running 35, runnable 30");
	g_assert_cmpstr(imported_thread(timeline, 11)->name, ==, "a-1 [2] b");
	g_assert_null(trace_property(timeline->trace, PROPERTY_LIMITATION "lines"));
}

static char *replace(const char *text, const char *pattern, const char *replacement)
{
	g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_MULTILINE, 0, NULL);
	char *changed = g_regex_replace(regex, text, -1, 0, replacement, 0, NULL);
	g_assert_cmpstr(changed, !=, text);
	return changed;
}

static void test_layouts(void)
{
	static const char *const changes[][2] = {
		{ "\n", "\r\n" },
		{ "\n", "\r" },
		{ "\n", "  \n\n# a comment\n \t\n" },
		{ "\\A", "\xef\xbb\xbf" },
		{ "\n\\z", "" },
		{ "^ +", "" },
		{ " (\\[00.\\]) d....", " \\1" },
		{ " (\\[00.\\] d...).", " \\1" },
		{ " (\\[00.\\])", " (     10) \\1" },
		{ " (\\[00.\\])", " (-------) \\1" },
		{ " (\\[00.\\]) d....", "(10) \\1" },
		{ " ==> ", " " },
		{ "(sched_switch.*)$", "\\1\n x-10 [000] d... 5.000000: <stack trace>\n => __schedule" },
	};
	g_autoptr(Timeline) plain = import_text(KERNEL_TEXT);
	assert_is_the_example(plain);
	for (size_t i = 0; i < G_N_ELEMENTS(changes); i++) {
		g_autofree char *text = replace(KERNEL_TEXT, changes[i][0], changes[i][1]);
		g_autoptr(Timeline) timeline = import_text(text);
		assert_is_the_example(timeline);
		g_assert_cmpint(imported_thread(timeline, 11)->pid, ==, strstr(text, "10)") ? 10 : 11);
	}

	gsize size;
	g_autofree char *wide = g_convert(KERNEL_TEXT, -1, "UTF-16", "UTF-8", NULL, &size, NULL);
	g_autoptr(Timeline) from_wide = imported_timeline(wide, size, false, NULL);
	assert_is_the_example(from_wide);
}

static void test_trace_cmd(void)
{
	g_autoptr(Timeline) timeline = import_text(TRACE_CMD_TEXT);
	assert_is_the_example(timeline);
	g_assert_cmpint(trace_number(timeline->trace, PROPERTY_CPU_COUNT), ==, 2);
	g_assert_nonnull(strstr(trace_property(timeline->trace, PROPERTY_LIMITATION "wakers"), "sched_waking"));
	g_assert_nonnull(strstr(trace_property(timeline->trace, PROPERTY_LIMITATION "stacks"), "perf record"));
}

static void test_states(void)
{
	static const char *const cases[][3] = {
		{ "app", "0", "runnable 10" },
		{ "app", "256", "runnable 10" },
		{ "app", "4096", "runnable 10" },
		{ "app", "1", "blocked 10" },
		{ "app", "128", "blocked 10" },
		{ "app", "I", "blocked 10" },
		{ "app", "1026", "blocked 10" },
		{ "app", "D|N", "blocked 10" },
		{ "app", "2", "stuck 10" },
		{ "app", "130", "stuck 10" },
		{ "app", "D|K", "stuck 10" },
		{ "app", "64", ", exit" },
		{ "migration/1", "64", "blocked 10" },
		{ "app", "32", ", exit" },
	};
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autofree char *text =
			g_strdup_printf("x-10 [0] 1.00000" SWITCH("%s", 10, "%s", "y",
		                                                  11) "y-11 [0] 1.00001" SWITCH("y", 11, "S", "z", 12),
		                        cases[i][0], cases[i][1]);
		g_autoptr(Timeline) timeline = import_text(text);
		assert_story(timeline, 10, cases[i][2]);
	}
}

static void test_wake_causes(void)
{
	static const char *const cases[][3] = {
		{ "d.h.", "irq_handler_entry: irq=3 name=nvme0q1", "disk" },
		{ "d.h.", "irq_handler_entry: irq=3 name=i8042", "interrupt" },
		{ "", "irq_handler_entry: irq=3 name=virtio1-req.0", "disk" },
		{ "..s.", "softirq_entry: vec=3 [action=NET_RX]", "network" },
		{ "", "softirq_entry: vec=4 [action=BLOCK]", "disk" },
		{ "", "softirq_entry: vec=1 [action=TIMER]", "timer" },
		{ "d.H.", "cpu_idle: state=1", "interrupt" },
		{ "d...", "softirq_entry: vec=1 [action=TIMER]", "y" }, /* Its exit was not recorded. */
	};
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autofree char *text = g_strdup_printf(
			"x-10 [0] 1.00000" SWITCH("x", 10, "S", "y",
		                                  11) "y-11 [0] 1.00001: %s\ny-11 [0] %s 1.00002" WAKING("x", 10),
			cases[i][1], cases[i][0]);
		g_autofree char *expected = g_strconcat("blocked 20 by ", cases[i][2], NULL);
		g_autoptr(Timeline) timeline = import_text(text);
		assert_story(timeline, 10, expected);
	}
}

static void test_filtered_by_task(void)
{
	g_autoptr(Timeline) timeline = import_text(FILTERED_TEXT);
	assert_story(timeline, 10, "running 10, runnable 40, running 10");
	assert_story(timeline, 20, "outside");
	assert_story(timeline, 21, "outside");
}

static void test_births_losses_and_reused_ids(void)
{
	g_autoptr(Timeline) timeline = import_text(LIFE_TEXT);
	const Thread *first = &timeline->threads[2];
	g_assert_cmpstr(first->name, ==, "ls");
	g_assert_cmpuint(first->creator, ==, imported_thread(timeline, 10)->id);
	g_assert_cmpint(first->state_ns[SPAN_RUNNABLE], ==, 10000);
	g_assert_cmpint(first->end_ns, ==, 30000);
	assert_story(timeline, 11, "running 10");
	g_assert_cmpuint(timeline->losses[LOSS_EVENTS], ==, 43);
	g_assert_true(timeline_overlaps_gap(timeline, 40000, 41000));
	g_assert_false(timeline_overlaps_gap(timeline, 10000, 20000));
	g_assert_nonnull(strstr(trace_property(timeline->trace, PROPERTY_LIMITATION "lines"), "line 8"));
}

static void test_refusals(void)
{
	static const char *const cases[][2] = {
		{ "", "empty" },
		{ "# tracer: nop\n", "no events" },
		{ "hello\n", "neither perf.data nor ftrace" },
		{ "x-1 [0] 1.0: sys_enter: NR 1\n", "no sched_switch" },
		{ "x-1 [0] 12345" SWITCH("x", 1, "S", "y", 2), "line 1: its clock counts ticks" },
		{ "x-1 [9000] 1.0" SWITCH("x", 1, "S", "y", 2), "8192 CPUs" },
		{ "x-1 [0] 1.0: a: b\nx-1 [0] 99999999.0: a: b\n", "104 days" },
		{ "ls 401136 main\n", "comm, tid, time and event" },
		{ "<!DOCTYPE html>\n<p>Hello\n", "web page" },
		{ "\x17\x08\x44tracing6", "trace-cmd report" },
		{ "2ELIFREP", "big-endian" },
	};
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
		imported_assert_refused(cases[i][0], strlen(cases[i][0]), cases[i][1]);
	g_autofree char *long_line = g_strnfill(IMPORT_MAX_LINE_SIZE + 1, 'x');
	imported_assert_refused(long_line, IMPORT_MAX_LINE_SIZE + 1, "64 KiB");
}

static void test_damage(void)
{
	imported_survive_damage(KERNEL_TEXT, strlen(KERNEL_TEXT), 700);
	imported_survive_damage(TRACE_CMD_TEXT, strlen(TRACE_CMD_TEXT), 700);
	imported_survive_damage(LIFE_TEXT, strlen(LIFE_TEXT), 700);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/import/ftrace/layouts", test_layouts);
	g_test_add_func("/import/ftrace/trace-cmd", test_trace_cmd);
	g_test_add_func("/import/ftrace/states", test_states);
	g_test_add_func("/import/ftrace/wake-causes", test_wake_causes);
	g_test_add_func("/import/ftrace/filtered-by-task", test_filtered_by_task);
	g_test_add_func("/import/ftrace/births-losses-and-reused-ids", test_births_losses_and_reused_ids);
	g_test_add_func("/import/ftrace/refusals", test_refusals);
	g_test_add_func("/import/ftrace/damage", test_damage);
	return g_test_run();
}
