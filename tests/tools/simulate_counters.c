/*
 * Single-steps a program that is not position-independent, from where it stops itself. Then it passes those
 * instructions through a simulated cycle counter and instruction counter, with random costs and skid, and compares the
 * hot profile of the resulting trace with the true counts. It prints one line of JSON for each case.
 *
 * Usage: simulate_counters CONDITION CASES SEED PROGRAM [ARGUMENT...]
 * With SIMULATED_TRACE set, the last trace is written to that file too.
 */
#include "analysis/hot/profile.h"
#include "capture/code/code_notes.h"
#include "support/scenario.h"
#include "trace/counter_properties.h"

#include <math.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>

enum {
	SKIPPED_STEPS = 200,
	STEPS = 16000,
	SAMPLES = 20000,
	MAX_DEPTH = 16,
	MAX_INSTRUCTION_SIZE = 15,
	PERIOD = 100000,
};

typedef enum {
	HOLDS,
	LATE_CYCLES, /* The cycle samples are not precise. Nor are they under the conditions below. */
	WRONG_SKID,
	VARYING_SKID,
	VARYING_LOADS,
	MISPREDICTIONS,
	CHANGING_COSTS,
} Condition;

static const char *const condition_names[] = { "holds",         "late-cycles",    "wrong-skid",     "varying-skid",
	                                       "varying-loads", "mispredictions", "changing-costs", NULL };

typedef struct {
	Instruction instruction;
	const char *function;
	uint64_t returns[MAX_DEPTH];
	int depth;
	double cycles; /* In this case. */
} Step;

typedef struct {
	Binary *binary;
	Symbolizer *symbolizer;
	Step *steps;
	GRand *random;
	Condition condition;
	unsigned skid_cycles;
} Simulation;

static Instruction decode_at(const Binary *binary, uint64_t address)
{
	uint8_t bytes[MAX_INSTRUCTION_SIZE];
	size_t available = binary_read(binary, address, bytes, sizeof bytes);
	for (size_t size = 1; size <= available; size++) {
		g_autoptr(Flow) flow = flow_recover(bytes, size, address);
		if (flow)
			return flow->instructions[0];
	}
	g_error("no instruction of the program is at %#lx", address);
}

static uint64_t step_once(pid_t child)
{
	int status;
	struct user_regs_struct registers;
	g_assert_true(ptrace(PTRACE_SINGLESTEP, child, 0, 0) == 0 && waitpid(child, &status, 0) == child &&
	              WIFSTOPPED(status) && ptrace(PTRACE_GETREGS, child, 0, &registers) == 0);
	return registers.rip;
}

static void follow_program(Simulation *simulation, char **argv)
{
	pid_t child = fork();
	if (child == 0) {
		ptrace(PTRACE_TRACEME, 0, 0, 0);
		execv(argv[0], argv);
		_exit(1);
	}
	g_assert_true(waitpid(child, NULL, 0) == child && ptrace(PTRACE_CONT, child, 0, 0) == 0 &&
	              waitpid(child, NULL, 0) == child);
	for (int i = 0; i < SKIPPED_STEPS; i++)
		step_once(child);
	Step next = { 0 };
	for (int i = 0; i < STEPS; i++) {
		next.instruction = decode_at(simulation->binary, step_once(child));
		SourceInfo source = symbolizer_describe(simulation->symbolizer, next.instruction.address);
		next.function = g_intern_string(source.locations[source.location_count - 1].function);
		simulation->steps[i] = next;
		if (instruction_is_call(&next.instruction) && next.depth < MAX_DEPTH)
			next.returns[next.depth++] = next.instruction.address + next.instruction.size;
		if (next.instruction.kind == FLOW_RETURN && next.depth)
			next.depth--;
	}
	kill(child, SIGKILL);
	waitpid(child, NULL, 0);
}

/* In hundredths of a cycle. */
static uint32_t draw_cost(GRand *random, const Instruction *instruction)
{
	if (instruction->traits & TRAIT_SLOW)
		return g_rand_int_range(random, 1000, 3000);
	if (instruction->traits & TRAIT_LOADS)
		return g_rand_double(random) < 0.3 ? g_rand_int_range(random, 1000, 8000)
		                                   : g_rand_int_range(random, 100, 400);
	return g_rand_int_range(random, 25, 150);
}

static void draw_costs(Simulation *simulation)
{
	GRand *random = simulation->random;
	g_auto(IdTable) costs = { 0 };
	for (int i = 0; i < STEPS; i++) {
		Step *step = &simulation->steps[i];
		const Instruction *at = &step->instruction;
		uint32_t phase = simulation->condition == CHANGING_COSTS && i > STEPS / 2;
		step->cycles = id_table_intern(&costs, phase, at->address, draw_cost(random, at)) / 100.0;
		if (simulation->condition == VARYING_LOADS && at->traits & TRAIT_LOADS)
			step->cycles *= g_rand_double(random) < 0.1 ? 9 : 1.0 / 9;
		bool is_predicted =
			at->kind == FLOW_BRANCH || at->kind == FLOW_INDIRECT_JUMP || at->kind == FLOW_INDIRECT_CALL;
		if (simulation->condition == MISPREDICTIONS && is_predicted && g_rand_double(random) < 0.25)
			step->cycles += 18;
	}
}

static int land_overflow(const Simulation *simulation, int overflow)
{
	double left = simulation->skid_cycles;
	if (simulation->condition == VARYING_SKID)
		left *= g_rand_double_range(simulation->random, 0.4, 1.6);
	do {
		overflow = (overflow + 1) % STEPS;
		left -= simulation->steps[overflow].cycles;
	} while (left > 0);
	return overflow;
}

static StackId push(const Simulation *simulation, Scenario *scenario, StackId outer, uint64_t address)
{
	FrameId frame = trace_writer_find_frame(scenario->writer, scenario->program, address);
	if (!frame) {
		SourceInfo source = symbolizer_describe(simulation->symbolizer, address);
		frame = trace_writer_add_frame(scenario->writer, scenario->program, address, &source, 0);
	}
	return trace_writer_stack(scenario->writer, outer, frame);
}

static void add_sample(const Simulation *simulation, Scenario *scenario, CodeNotes *notes, Event event, int index)
{
	const Step *step = &simulation->steps[index];
	for (int depth = 0; depth < step->depth; depth++)
		event.stack = push(simulation, scenario, event.stack, step->returns[depth] - 1);
	event.stack = push(simulation, scenario, event.stack, step->instruction.address);
	if (code_notes_sampled(notes, scenario->program, simulation->binary, simulation->symbolizer,
	                       step->instruction.address) &&
	    step->depth)
		code_notes_called_from(notes, scenario->program, simulation->binary, simulation->symbolizer,
		                       step->returns[step->depth - 1] - 1);
	trace_writer_add_event(scenario->writer, &event);
}

/* A cycle sample that is not precise reports the instruction after the one under way. */
static void add_samples(const Simulation *simulation, Scenario *scenario, ThreadId thread)
{
	g_autoptr(CodeNotes) notes = code_notes_new(scenario->writer);
	g_autofree double *ends = g_new(double, STEPS);
	for (int i = 0; i < STEPS; i++)
		ends[i] = (i ? ends[i - 1] : 0) + simulation->steps[i].cycles;
	for (int i = 0; i < SAMPLES; i++) {
		double moment = g_rand_double(simulation->random) * ends[STEPS - 1];
		int low = 0;
		for (int high = STEPS - 1; low < high;)
			if (ends[(low + high) / 2] < moment)
				low = (low + high) / 2 + 1;
			else
				high = (low + high) / 2;
		Event event = { .kind = EVENT_COUNTER_SAMPLE,
			        .time_ns = i + 1,
			        .thread = thread,
			        .value = llround(PERIOD * ends[STEPS - 1] / STEPS) };
		add_sample(simulation, scenario, notes, event, (low + (simulation->condition != HOLDS)) % STEPS);
		event.detail = 1;
		event.value = PERIOD;
		add_sample(simulation, scenario, notes, event,
		           land_overflow(simulation, g_rand_int_range(simulation->random, 0, STEPS)));
	}
	code_notes_finish(notes);
}

static Timeline *simulate(Simulation *simulation)
{
	GRand *random = simulation->random;
	draw_costs(simulation);
	simulation->skid_cycles = g_rand_int_range(random, 12, 41);
	int error_cycles = simulation->condition == WRONG_SKID
	                           ? g_rand_int_range(random, 3, 11) * (g_rand_boolean(random) ? 1 : -1)
	                           : 0;

	Scenario *scenario = scenario_new(1);
	trace_writer_set_property(scenario->writer, "counter.0", "cycles");
	trace_writer_set_property(scenario->writer, "counter.1", "instructions");
	trace_writer_set_property(scenario->writer, PROPERTY_SKID_CYCLES, "%u", simulation->skid_cycles + error_cycles);
	trace_writer_set_property(scenario->writer, "counter_precision.0", "%d",
	                          simulation->condition == HOLDS ? COUNTER_EXACT : 0);
	ThreadId thread = scenario_thread(scenario, "simulated");
	scenario_start(scenario, 0, thread);
	add_samples(simulation, scenario, thread);
	g_autoptr(GBytes) file = scenario_finish_file(scenario, SAMPLES + 1);
	if (g_getenv("SIMULATED_TRACE"))
		g_assert_true(g_file_set_contents(g_getenv("SIMULATED_TRACE"), g_bytes_get_data(file, NULL),
		                                  g_bytes_get_size(file), NULL));
	return timeline_new(trace_open_bytes(file, NULL), NULL);
}

static void print_case(const Simulation *simulation, const HotProfile *profile)
{
	double raw_overlap = 0, overlap = 0;
	int64_t sum = 0;
	for (guint i = 0; i < profile->functions->len; i++) {
		const HotRow *row = &g_array_index(profile->functions, HotRow, i);
		const char *function = g_intern_string(row->location->function);
		int count = 0;
		for (int step = 0; step < STEPS; step++)
			count += simulation->steps[step].function == function;
		raw_overlap += fmin((double)count / STEPS, (double)row->figures.raw / (double)profile->total);
		overlap += fmin((double)count / STEPS, (double)row->figures.self / (double)profile->total);
		sum += row->figures.self;
	}
	g_assert_cmpint(sum, ==, (int64_t)SAMPLES * PERIOD);
	CountedLoop loop = profile->loops->len ? g_array_index(profile->loops, CountedLoop, 0) : (CountedLoop){ 0 };
	printf("{\"raw_error\":%.5f,\"error\":%.5f,\"corrected\":%.5f,\"paths\":%u,\"residual\":%.5f,\"sensitivity\":%."
	       "5f}\n",
	       1 - raw_overlap, 1 - overlap, (double)profile->by_status[SKID_CORRECTED] / (double)profile->total,
	       loop.path_count, loop.fit.residual, loop.fit.sensitivity);
}

int main(int argc, char **argv)
{
	Simulation simulation = { 0 };
	while (argc > 4 && condition_names[simulation.condition] &&
	       !g_str_equal(condition_names[simulation.condition], argv[1]))
		simulation.condition++;
	g_autoptr(Binary) binary =
		argc > 4 && condition_names[simulation.condition] ? binary_open(argv[4], NULL) : NULL;
	if (!binary) {
		fputs("usage: simulate_counters CONDITION CASES SEED PROGRAM [ARGUMENT...]\n", stderr);
		return 2;
	}
	g_autoptr(Symbolizer) symbolizer = symbolizer_new(binary, -1);
	g_autoptr(GRand) random = g_rand_new_with_seed(strtoul(argv[3], NULL, 10));
	g_autofree Step *steps = g_new(Step, STEPS);
	simulation = (Simulation){ binary, symbolizer, steps, random, simulation.condition, 0 };
	follow_program(&simulation, argv + 4);
	for (long cases = strtol(argv[2], NULL, 10); cases > 0; cases--) {
		g_autoptr(Timeline) timeline = simulate(&simulation);
		g_autoptr(HotProfile) profile =
			hot_profile_new(timeline, &(HotOptions){ .event = "instructions" }, NULL);
		print_case(&simulation, profile);
	}
	return 0;
}
