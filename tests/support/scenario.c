#include "support/scenario.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
	FIRST_TID = 100
};

Scenario *scenario_new(uint32_t sample_period_ns)
{
	Scenario *scenario = g_new0(Scenario, 1);
	scenario->fd = memfd_create("scenario", MFD_CLOEXEC);
	scenario->writer = trace_writer_new(scenario->fd);
	scenario->sample_period_ns = sample_period_ns;
	scenario->cpus = g_array_new(FALSE, TRUE, sizeof(uint16_t));
	g_array_set_size(scenario->cpus, 1);
	scenario->program = trace_writer_add_module(scenario->writer, MODULE_PROGRAM, "/bin/app", "0123", 0);
	scenario->libc = trace_writer_add_module(scenario->writer, MODULE_LIBRARY, "/lib/libc.so.6", "4567", 0);
	scenario->kernel = trace_writer_add_module(scenario->writer, MODULE_KERNEL, "[kernel]", NULL, 0);
	trace_writer_set_property(scenario->writer, PROPERTY_SAMPLE_PERIOD, "%u", sample_period_ns);
	trace_writer_set_property(scenario->writer, PROPERTY_SYSCALLS, "yes");
	trace_writer_set_property(scenario->writer, PROPERTY_COMMAND, "app");
	trace_writer_add_event(scenario->writer, &(Event){ .kind = EVENT_CLOCK });
	return scenario;
}

static ThreadId add_thread(Scenario *scenario, const char *name, bool own_process, ThreadFlags flags)
{
	uint16_t cpu = (scenario->cpus->len - 1) % TRACE_MAX_CPUS;
	int32_t tid = FIRST_TID + scenario->cpus->len;
	g_array_append_val(scenario->cpus, cpu);
	return trace_writer_add_thread(scenario->writer, own_process ? tid : FIRST_TID + 1, tid, name, flags);
}

ThreadId scenario_thread(Scenario *scenario, const char *name)
{
	return add_thread(scenario, name, false, 0);
}

ThreadId scenario_process(Scenario *scenario, const char *name)
{
	return add_thread(scenario, name, true, 0);
}

ThreadId scenario_outsider(Scenario *scenario, const char *name)
{
	return add_thread(scenario, name, true, THREAD_OUTSIDE);
}

static FrameId add_frame(Scenario *scenario, char *word)
{
	enum {
		FUNCTION_SIZE = 1 << 16
	};
	ModuleId module = g_str_has_prefix(word, "libc:")     ? scenario->libc
	                  : g_str_has_prefix(word, "kernel:") ? scenario->kernel
	                                                      : scenario->program;
	SourceLocation location = { .function = module == scenario->program ? word : strchr(word, ':') + 1, .line = 1 };
	char *line = strchr(word, '@');
	if (line) {
		*line = 0;
		location.line = strtoul(line + 1, NULL, 10);
	}
	location.file = module == scenario->program ? "/src/app.c" : NULL;
	uint64_t start = (uint64_t)trace_writer_string(scenario->writer, location.function) * FUNCTION_SIZE;
	SourceInfo source = { start, FUNCTION_SIZE, &location, 1 };
	return trace_writer_add_frame(scenario->writer, module, start + location.line, &source, 0);
}

StackId scenario_stack(Scenario *scenario, const char *stack)
{
	g_auto(GStrv) words = g_strsplit(stack, " ", -1);
	StackId id = STACK_NONE;
	for (char **word = words; *word; word++)
		id = g_str_equal(*word, "[truncated]")
		             ? STACK_TRUNCATED
		             : trace_writer_stack(scenario->writer, id, add_frame(scenario, *word));
	return id;
}

static uint16_t *cpu_of(const Scenario *scenario, ThreadId thread)
{
	return &g_array_index(scenario->cpus, uint16_t, thread);
}

static void add(Scenario *scenario, EventKind kind, int64_t time_ns, ThreadId thread, Event event)
{
	event.kind = kind;
	event.time_ns = time_ns;
	event.thread = thread;
	trace_writer_add_event(scenario->writer, &event);
}

void scenario_start(Scenario *scenario, int64_t time_ns, ThreadId thread)
{
	scenario_run(scenario, time_ns, thread);
}

void scenario_fork(Scenario *scenario, int64_t time_ns, ThreadId parent, ThreadId child)
{
	add(scenario, EVENT_FORK, time_ns, child, (Event){ .other = parent });
}

void scenario_sample(Scenario *scenario, int64_t time_ns, ThreadId thread, const char *stack)
{
	add(scenario, EVENT_SAMPLE, time_ns, thread,
	    (Event){ .stack = scenario_stack(scenario, stack), .count = scenario->sample_period_ns });
}

static void switch_threads(Scenario *scenario, int64_t time_ns, ThreadId thread, Event event, const char *stack)
{
	event.cpu = *cpu_of(scenario, thread);
	add(scenario, EVENT_SWITCH, time_ns, thread, event);
	if (stack)
		add(scenario, EVENT_WAIT_STACK, time_ns, thread, (Event){ .stack = scenario_stack(scenario, stack) });
}

void scenario_leave(Scenario *scenario, int64_t time_ns, ThreadId thread, ThreadState state, int syscall,
                    const char *stack)
{
	switch_threads(scenario, time_ns, thread, (Event){ .detail = state, .syscall = SYSCALL_ID(syscall) }, stack);
}

void scenario_block(Scenario *scenario, int64_t time_ns, ThreadId thread, const char *stack)
{
	scenario_leave(scenario, time_ns, thread, THREAD_SLEEPING, SYS_futex, stack);
}

void scenario_displace(Scenario *scenario, int64_t time_ns, ThreadId thread, ThreadState state, ThreadId next,
                       const char *stack)
{
	uint16_t syscall = state == THREAD_SLEEPING ? SYSCALL_ID(SYS_futex) : SYSCALL_NONE;
	switch_threads(scenario, time_ns, thread, (Event){ .other = next, .detail = state, .syscall = syscall }, stack);
	*cpu_of(scenario, next) = *cpu_of(scenario, thread);
}

void scenario_wake(Scenario *scenario, int64_t time_ns, ThreadId thread, WakeCause cause, ThreadId waker)
{
	add(scenario, EVENT_WAKE, time_ns, thread, (Event){ .other = waker, .detail = cause });
}

void scenario_run(Scenario *scenario, int64_t time_ns, ThreadId thread)
{
	add(scenario, EVENT_SWITCH, time_ns, 0, (Event){ .other = thread, .cpu = *cpu_of(scenario, thread) });
}

void scenario_exit(Scenario *scenario, int64_t time_ns, ThreadId thread)
{
	scenario_leave(scenario, time_ns, thread, THREAD_DEAD, -1, NULL);
}

GBytes *scenario_finish_file(Scenario *scenario, int64_t end_ns)
{
	add(scenario, EVENT_CLOCK, end_ns, 0, (Event){ 0 });
	g_assert_true(trace_writer_finish(scenario->writer, NULL));
	g_autoptr(GMappedFile) file = g_mapped_file_new_from_fd(scenario->fd, FALSE, NULL);
	trace_writer_free(scenario->writer);
	close(scenario->fd);
	g_array_unref(scenario->cpus);
	g_free(scenario);
	return g_mapped_file_get_bytes(file);
}

static Timeline *load(GBytes *file)
{
	g_autoptr(GError) error = NULL;
	Trace *trace = trace_open_bytes(file, &error);
	g_assert_no_error(error);
	Timeline *timeline = timeline_new(trace, &error);
	g_assert_no_error(error);
	g_bytes_unref(file);
	return timeline;
}

Timeline *scenario_finish(Scenario *scenario, int64_t end_ns)
{
	return load(scenario_finish_file(scenario, end_ns));
}

Timeline *scenario_random(uint32_t seed, unsigned event_count, double drop_chance)
{
	return load(scenario_random_file(seed, event_count, drop_chance));
}

char *scenario_context_text(const ContextTree *tree, ContextId context)
{
	g_autoptr(GPtrArray) names = context_names(tree, context);
	g_ptr_array_add(names, NULL);
	return g_strjoinv(" ", (char **)names->pdata);
}
