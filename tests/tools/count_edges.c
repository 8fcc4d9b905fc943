/*
 * Exact counts for a whole run of a single-threaded program.
 *
 *   count_edges trace OUT PROGRAM...   runs it translated from its first instruction, and writes a trace
 *   count_edges check PROGRAM...       runs it translated and then single-stepped, and compares the counts
 */
#include "base/units.h"
#include "burst/edge_log.h"
#include "burst/space.h"
#include "os/clock.h"
#include "support/flow_counts.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sched.h>
#include <stdio.h>
#include <sys/personality.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	STOPS_PER_BATCH = 256
};

typedef void (*EdgeSink)(GArray *edges, void *data);

/* Leaves the program stopped at its first instruction. */
static Tracee launch(char **command)
{
	pid_t pid = fork();
	if (pid == 0) {
		personality(ADDR_NO_RANDOMIZE);
		ptrace(PTRACE_TRACEME, 0, NULL, NULL);
		execvp(command[0], command);
		_exit(127);
	}
	Tracee tracee = { .pid = pid, .tid = pid };
	if (tracee_wait(&tracee, INT64_MAX) != STOP_SIGNAL)
		g_error("cannot run %s", command[0]);
	tracee.signal.si_signo = 0;
	ptrace(PTRACE_SETOPTIONS, pid, NULL, PTRACE_O_TRACESYSGOOD | PTRACE_O_EXITKILL);
	return tracee;
}

static void finish(const Tracee *tracee)
{
	int status;
	if (waitpid(tracee->pid, &status, 0) < 0 || status != 0)
		g_error("the program ended with status %#x", status);
}

static void run_translated(char **command, BurstModules *modules, EdgeSink sink, void *data)
{
	Tracee tracee = launch(command);
	MemoryOwner owner = memory_owner_of(tracee.tid, &(ThreadStatus){ .user = geteuid() });
	g_autoptr(Space) space = space_new(owner, tracee.tid, modules, (SpaceOptions){ 0 }, NULL);
	if (!space)
		g_error("cannot make a code cache");
	space_refresh(space, tracee.tid, false);
	for (unsigned stops = 1; tracee.stop != STOP_NONE; stops++) {
		g_autoptr(GError) error = NULL;
		if (space_enter(space, &tracee, &error) != ENTRY_DONE)
			g_error("cannot translate at %#" PRIx64 ": %s", thread_address(&tracee.registers),
			        error ? error->message : "not safe");
		tracee_resume(&tracee, RESUME_TO_SYSCALL);
		tracee_wait(&tracee, INT64_MAX);
		CacheExit left = space_leave(space, &tracee);
		Syscall call = thread_syscall(&tracee.registers);
		if (left.is_counter_full || stops % STOPS_PER_BATCH == 0 || call.number == SYS_exit_group)
			sink(space_take_edges(space), data);

		if (tracee.stop == STOP_SYSCALL_ENTRY) {
			tracee_resume(&tracee, RESUME_TO_SYSCALL);
			if (tracee_wait(&tracee, INT64_MAX) != STOP_NONE && space_is_affected(space, &call))
				space_refresh(space, tracee.tid, false);
		} else if (left.must_run_natively || tracee.stop == STOP_SIGNAL) {
			tracee_resume(&tracee, RESUME_ONE_STEP);
			tracee_wait(&tracee, INT64_MAX);
		}
	}
	finish(&tracee);
}

/* The ELF address of a run-time one, for files laid out by GNU ld: the distance from the first mapping, if it can move.
 */
static uint64_t to_elf_address(pid_t pid, uint64_t address, IdTable *page_shifts)
{
	const uint64_t page_size = 4096, fixed_limit = UINT32_MAX;
	if (address < fixed_limit)
		return address;
	uint32_t elf_page = id_table_find(page_shifts, 0, address / page_size);
	if (!elf_page) {
		g_autoptr(GString) maps = g_string_new(NULL);
		task_read(pid, pid, "maps", maps);
		uint64_t start, end, offset;
		for (const char *line = maps->str; sscanf(line, "%lx-%lx %*s %lx", &start, &end, &offset) == 3;
		     line = strchr(line, '\n') + 1)
			if (address >= start && address < end)
				elf_page = (address - start + offset) / page_size + 1;
		id_table_set(page_shifts, 0, address / page_size, elf_page);
	}
	return (elf_page - 1) * page_size + address % page_size;
}

static void run_stepped(char **command, FlowCounts *counts)
{
	Tracee tracee = launch(command);
	g_auto(IdTable) pages = { 0 };
	int memory_fd = task_open(tracee.pid, tracee.pid, "mem", O_RDONLY);
	while (tracee.stop != STOP_NONE) {
		uint8_t bytes[16] = { 0 };
		uint64_t from = thread_address(&tracee.registers);
		if (pread(memory_fd, bytes, sizeof bytes, from) <= 0)
			g_error("cannot read the code");
		from = to_elf_address(tracee.pid, from, &pages);
		tracee_resume(&tracee, RESUME_ONE_STEP);
		if (tracee_wait(&tracee, INT64_MAX) == STOP_STEP)
			flow_counts_add_step(counts, bytes, from,
			                     to_elf_address(tracee.pid, thread_address(&tracee.registers), &pages));
	}
	close(memory_fd);
	finish(&tracee);
}

static void add_to_flow_counts(GArray *edges, void *counts)
{
	for (guint i = 0; i < edges->len; i++) {
		const Edge *edge = &g_array_index(edges, Edge, i);
		flow_counts_add(counts, &(TransferCount){ edge->from, edge->to, edge->observed,
		                                          (TransferKind)edge->kind, false });
	}
	g_array_set_size(edges, 0);
}

static int check(char **command, BurstModules *modules)
{
	/* A step is several times faster when both ends are on one CPU. */
	cpu_set_t here = { 0 };
	CPU_SET(sched_getcpu(), &here);
	sched_setaffinity(0, sizeof here, &here);
	g_auto(FlowCounts) translated = flow_counts_new();
	g_auto(FlowCounts) stepped = flow_counts_new();
	run_translated(command, modules, add_to_flow_counts, &translated);
	run_stepped(command, &stepped);
	unsigned differences = flow_counts_compare(&stepped, &translated);
	fprintf(stderr, "{\"edges\":%u,\"bytes\":%" PRIu64 ",\"differences\":%u}\n", g_hash_table_size(stepped.edges),
	        stepped.bytes, differences);
	return differences != 0;
}

typedef struct {
	TraceWriter *writer;
	EdgeLog *log;
} Output;

static NamedModule add_module(const BurstModule *module, void *data)
{
	ModuleId id =
		trace_writer_add_module(((Output *)data)->writer, module->is_program ? MODULE_PROGRAM : MODULE_LIBRARY,
	                                binary_path(module->binary), binary_build_id(module->binary), 0);
	return (NamedModule){ id, module->symbolizer };
}

static void add_to_trace(GArray *edges, void *data)
{
	Output *output = data;
	edge_log_add(output->log, output->writer, &(EdgeBatch){ .scale = 1 }, (Edge *)edges->data, edges->len);
	g_array_set_size(edges, 0);
}

static int write_trace(const char *path, char **command, BurstModules *modules)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	g_autoptr(TraceWriter) writer = trace_writer_new(fd);
	Output output = { .writer = writer };
	g_autoptr(EdgeLog) log = output.log = edge_log_new(modules, add_module, &output);
	ThreadId thread = trace_writer_add_thread(writer, 1, 1, command[0], 0);
	trace_writer_add_event(writer, &(Event){ .kind = EVENT_PRESENT, .thread = thread, .time_ns = monotonic_ns() });
	run_translated(command, modules, add_to_trace, &output);
	trace_writer_add_event(writer, &(Event){ .kind = EVENT_CLOCK, .time_ns = monotonic_ns() });
	edge_log_finish(log, writer);
	return !trace_writer_finish(writer, NULL);
}

int main(int argc, char **argv)
{
	g_autoptr(BurstModules) modules = burst_modules_new();
	tracer_begin();
	if (argc > 2 && g_str_equal(argv[1], "check"))
		return check(argv + 2, modules);
	if (argc > 3 && g_str_equal(argv[1], "trace"))
		return write_trace(argv[2], argv + 3, modules);
	fputs("Usage: count_edges trace OUT PROGRAM... | count_edges check PROGRAM...\n", stderr);
	return 2;
}
