/*
 * Usage: replay_cpus [CPUS]
 * A simulation: fills the rings of a large machine with made-up switches, wake-ups and stacks, and times the real
 * reader and writer on them. The stacks are copies of this program's own, so they are really unwound, and they differ.
 */
#include "base/units.h"
#include "capture/reading/ring_reader.h"
#include "capture/writing/transcriber.h"
#include "os/clock.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <ucontext.h>
#include <unistd.h>

enum {
	RING_SIZE = 1 << 20,
	ROUNDS = 20,
	EVENTS_PER_ROUND = 2000, /* On each CPU. */
	EVENTS_PER_STACK = 25,
	THREADS_PER_CPU = 8,
	PACKING_US = 30000,
	DEPTH = 20,
	DISTINCT_STACKS = 1024,
};

typedef struct {
	RingMemory memory;
	struct raw_stack *stacks[DISTINCT_STACKS];
	size_t stack_size;
	GRand *random;
} Machine;

/* Each bit of `path` chooses between two calls. */
__attribute__((noinline)) static void copy_own_stack(Machine *machine, uintptr_t top, int depth, unsigned path)
{
	if (depth && path >> (depth - 1) & 1) {
		copy_own_stack(machine, top, depth - 1, path);
		__asm__ volatile("nop");
		return;
	}
	if (depth) {
		copy_own_stack(machine, top, depth - 1, path);
		__asm__ volatile("");
		return;
	}
	static ucontext_t context;
	getcontext(&context);
	uintptr_t sp = context.uc_mcontext.gregs[REG_RSP];
	machine->stack_size = sizeof(struct raw_stack) + top - sp;
	struct raw_stack *stack = machine->stacks[path] = g_malloc0(machine->stack_size);
	stack->pid = getpid();
	stack->registers[WORD_BP] = context.uc_mcontext.gregs[REG_RBP];
	stack->registers[WORD_BX] = context.uc_mcontext.gregs[REG_RBX];
	stack->registers[WORD_ORIG_AX] = UINT64_MAX;
	stack->registers[WORD_IP] = context.uc_mcontext.gregs[REG_RIP];
	stack->registers[WORD_SP] = sp;
	stack->copies[0] = (struct raw_copy){ .address = sp, .size = top - sp };
	memcpy(stack->bytes, (const void *)sp, top - sp);
}

static void put(struct raw_ring *ring, uint8_t *bytes, struct raw_event *record, size_t size)
{
	record->words = size / 8;
	record->stamp = raw_stamp(ring->head, 0);
	memcpy(bytes + ring->head % RING_SIZE, record, size);
	ring->head += size;
}

static void fill_round(Machine *machine, uint32_t cpu, uint64_t time_ns)
{
	RingMemory *memory = &machine->memory;
	for (int i = 0; i < EVENTS_PER_ROUND; i++) {
		struct raw_event event = {
			.kind = i % 3 ? EVENT_SWITCH : EVENT_WAKE,
			.detail = i % 3 ? THREAD_SLEEPING : WAKE_THREAD,
			.time_ns = time_ns += g_rand_int_range(machine->random, 1, 20000),
			.thread = 1 + cpu * THREADS_PER_CPU + g_rand_int_range(machine->random, 0, THREADS_PER_CPU),
			.other = 1 + cpu * THREADS_PER_CPU + i % THREADS_PER_CPU,
			.cpu = cpu,
		};
		put(&memory->cpus[cpu].events, memory->events + (size_t)cpu * (RING_SIZE + RAW_EVENT_SLACK), &event,
		    sizeof event);
		if (i % EVENTS_PER_STACK)
			continue;
		struct raw_stack *stack = machine->stacks[g_rand_int_range(machine->random, 0, DISTINCT_STACKS)];
		stack->event = (struct raw_event){ .kind = EVENT_SAMPLE, .time_ns = time_ns, .thread = event.thread };
		put(&memory->cpus[cpu].stacks, memory->stacks + (size_t)cpu * (RING_SIZE + RAW_STACK_SLACK),
		    &stack->event, machine->stack_size);
	}
}

static void introduce_threads(Machine *machine)
{
	for (uint32_t key = 1; key <= machine->memory.cpu_count * THREADS_PER_CPU; key++) {
		struct raw_identity identity = { { .kind = RAW_IDENTITY, .thread = key, .count = key },
			                         .name = "worker" };
		put(&machine->memory.cpus[0].events, machine->memory.events, &identity.event, sizeof identity);
	}
}

static int64_t process_cpu_ns(void)
{
	struct timespec now;
	clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
	return now.tv_sec * NS_PER_S + now.tv_nsec;
}

static void print_rate(const char *stage, int64_t ns, uint32_t cpu_count)
{
	double each = 1e9 * ROUNDS * EVENTS_PER_ROUND / (double)ns;
	printf("%-46s %5.1f million events a second, %7.0f for each CPU\n", stage, each * cpu_count / 1e6, each);
}

/* The stages run side by side in a recording, so the slowest thread sets the pace on a machine with cores to spare. */
static void replay(Machine *machine, RingReader *reader, Transcriber *transcriber)
{
	uint32_t cpu_count = machine->memory.cpu_count;
	int64_t reading_ns = 0, writing_ns = 0, packing_ns = 0;
	/* Round 0 is not timed, because it loads the symbols. */
	for (int round = 0; round <= ROUNDS; round++) {
		if (round == 1)
			reading_ns = writing_ns = packing_ns = 0;
		for (uint32_t cpu = 0; cpu < cpu_count; cpu++)
			fill_round(machine, cpu, (round + 1) * 40 * NS_PER_MS);
		GPtrArray *batches = g_ptr_array_new_with_free_func((GDestroyNotify)batch_free);
		int64_t began_ns = process_cpu_ns();
		ring_reader_drain(reader, INT64_MAX, batches);
		int64_t read_ns = process_cpu_ns(), own_ns = thread_cpu_ns();
		reading_ns += (read_ns - began_ns) / batches->len;
		transcriber_write_round(transcriber, batches);
		g_ptr_array_unref(batches);
		own_ns = thread_cpu_ns() - own_ns;
		/* The last chunk is still being compressed, which must not count as the next round's reading. */
		g_usleep(PACKING_US);
		writing_ns += own_ns;
		packing_ns += process_cpu_ns() - read_ns - own_ns;
	}
	printf("Simulated: %u CPUs, a stack for every %d events. Each stage's rate, by the CPU time of a thread:\n",
	       cpu_count, EVENTS_PER_STACK);
	print_rate("reading and unwinding (one for every 8 CPUs):", reading_ns, cpu_count);
	print_rate("merging and writing (one thread):", writing_ns, cpu_count);
	print_rate("compressing (one thread):", packing_ns, cpu_count);
}

int main(int argc, char **argv)
{
	uint32_t cpu_count = argc > 1 ? CLAMP(strtol(argv[1], NULL, 10), 1, 1024) : 128;
	g_autofree struct raw_cpu *cpus = g_aligned_alloc0(cpu_count, sizeof *cpus, _Alignof(struct raw_cpu));
	g_autofree uint8_t *events = g_malloc0_n(cpu_count, RING_SIZE + RAW_EVENT_SLACK);
	g_autofree uint8_t *stacks = g_malloc0_n(cpu_count, RING_SIZE + RAW_STACK_SLACK);
	Machine machine = { { cpu_count, { RING_SIZE, RING_SIZE, .secret = 0 }, cpus, events, stacks },
		            .random = g_rand_new_with_seed(1) };
	for (unsigned path = 0; path < DISTINCT_STACKS; path++)
		copy_own_stack(&machine, (uintptr_t)argv, DEPTH, path);
	g_assert_cmpuint(machine.stack_size * (EVENTS_PER_ROUND / EVENTS_PER_STACK + 1), <, RING_SIZE);
	introduce_threads(&machine);

	Modules *modules = modules_new(true);
	AddressSpaces *spaces = address_spaces_new(modules);
	address_spaces_read_live(spaces, getpid(), 0);
	TraceWriter *writer = trace_writer_new(open("/dev/null", O_WRONLY | O_CLOEXEC));
	FrameWriter *frames = frames_new(writer);
	replay(&machine, ring_reader_new(&machine.memory, spaces, NULL, NULL),
	       transcriber_new(writer, frames, NULL, NULL));
	return 0;
}
