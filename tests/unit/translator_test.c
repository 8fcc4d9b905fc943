/*
 * The differential test: generated programs run natively and translated, in this process. Signal handlers play the
 * tracer, and the trap flag stops the translated run at arbitrary instructions.
 */
#include "arch/x86_64/instruction.h"
#include "burst/translator/code_cache.h"
#include "support/flow_counts.h"
#include "support/random_program.h"

#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>

enum {
	STACK_SIZE = 8 << 10,
	MEMORY_SIZE = PROGRAM_DATA_SIZE + STACK_SIZE,
	TRAP_FLAG = 0x100,
	PAGE_BYTES = 4096,
	STATUS_FLAGS = 0xcd5,
	GENERAL_REGISTERS = REG_RSP + 1,
};

#define LASTING_START (UINT64_C(5) << CODE_IMAGE_BITS | UINT64_C(1) << 32)

typedef enum {
	RUN_ORACLE,      /* Natively, step by step. */
	RUN_TRANSLATED,  /* With no tracer after the start. */
	RUN_INTERRUPTED, /* Taken out of the cache and put back every few instructions. */
} RunMode;

typedef struct {
	greg_t registers[GENERAL_REGISTERS];
	greg_t flags;
	struct _libc_xmmreg vectors[16];
	uint8_t memory[MEMORY_SIZE];
	uint64_t fault_digest;
} Outcome;

static struct {
	uint8_t *code;
	uint8_t *cache_memory;
	CodeCache *cache;
	RandomProgram program;
	RunMode mode;
	GRand *random;
	uint64_t previous;
	unsigned steps_left;
	unsigned flushes;
	uint64_t shift; /* From lasting addresses to run-time ones. */
	bool is_pinned;
	Outcome outcome;
	FlowCounts *counts;
	sigjmp_buf finish;
} run;

#define EACH_REGISTER(DO)                                                                                              \
	DO(rax, REG_RAX), DO(rcx, REG_RCX), DO(rdx, REG_RDX), DO(rbx, REG_RBX), DO(rsp, REG_RSP), DO(rbp, REG_RBP),    \
		DO(rsi, REG_RSI), DO(rdi, REG_RDI), DO(r8, REG_R8), DO(r9, REG_R9), DO(r10, REG_R10),                  \
		DO(r11, REG_R11), DO(r12, REG_R12), DO(r13, REG_R13), DO(r14, REG_R14), DO(r15, REG_R15),              \
		DO(rip, REG_RIP)
#define LOAD(name, index) registers.name = context[index]
#define STORE(name, index) context[index] = registers.name

static void collect_counts(void)
{
	g_autoptr(GArray) transfers = g_array_new(false, false, sizeof(TransferCount));
	code_cache_drain(run.cache, transfers);
	for (guint i = 0; i < transfers->len; i++) {
		TransferCount *transfer = &g_array_index(transfers, TransferCount, i);
		transfer->from += run.shift;
		transfer->to += run.shift;
		flow_counts_add(run.counts, transfer);
	}
}

static void place(uint64_t base, uint64_t shift, bool is_present)
{
	code_cache_place(run.cache, base, &(CodePlacement){ LASTING_START, LASTING_START + PROGRAM_CODE_SIZE, shift },
	                 is_present);
}

/* As if another process had its turn, which may lack the code or have it elsewhere. */
static void visit_other_process(void)
{
	uint64_t distance = run.is_pinned ? 0 : (uint64_t)g_rand_int(run.random) * PAGE_BYTES;
	place((uint64_t)run.cache_memory + g_rand_boolean(run.random) * CODE_CACHE_SIZE, run.shift + distance,
	      g_rand_boolean(run.random));
}

static void enter_cache(greg_t *context)
{
	ThreadRegisters registers = { 0 };
	EACH_REGISTER(LOAD);
	if (code_cache_is_full(run.cache)) {
		collect_counts();
		code_cache_flush(run.cache);
		run.flushes++;
	}
	size_t left = (uint64_t)run.code + run.program.end - registers.rip;
	size_t wanted = run.mode == RUN_INTERRUPTED ? (size_t)g_rand_int_range(run.random, 15, 400) : left;
	CodePiece piece = { .start = registers.rip - run.shift,
		            .bytes = (uint8_t *)registers.rip,
		            .size = MIN(left, wanted) };
	if (g_rand_boolean(run.random)) {
		piece.guard_address = LASTING_START;
		memcpy(&piece.guard_value, run.code, sizeof piece.guard_value);
	}
	if (g_rand_int_range(run.random, 0, 8) == 0)
		visit_other_process();
	code_cache_translate(run.cache, &piece, NULL);
	place((uint64_t)run.cache_memory, run.shift, true);
	code_cache_enter(run.cache, &piece, &registers);
	EACH_REGISTER(STORE);
	run.steps_left = g_rand_int_range(run.random, 1, 60);
}

static CacheExit leave_cache(greg_t *context)
{
	ThreadRegisters registers = { 0 };
	EACH_REGISTER(LOAD);
	CacheExit left = code_cache_leave(run.cache, &registers);
	EACH_REGISTER(STORE);
	return left;
}

static bool is_syscall(uint64_t address)
{
	return memcmp((void *)address, "\x0f\x05", 2) == 0;
}

static void on_start(G_GNUC_UNUSED int signal, G_GNUC_UNUSED siginfo_t *info, void *user)
{
	greg_t *context = ((ucontext_t *)user)->uc_mcontext.gregs;
	memcpy(context, run.code + PROGRAM_CODE_SIZE, GENERAL_REGISTERS * sizeof(greg_t));
	context[REG_RSP] = (greg_t)run.code + PROGRAM_CODE_SIZE + MEMORY_SIZE - 64;
	context[REG_RIP] = (greg_t)run.code + run.program.entry;
	context[REG_EFL] = (context[REG_EFL] & ~STATUS_FLAGS) | (run.mode == RUN_TRANSLATED ? 0 : TRAP_FLAG);
	run.previous = context[REG_RIP];
	if (run.mode != RUN_ORACLE)
		enter_cache(context);
}

static void G_GNUC_NORETURN finish(const ucontext_t *user)
{
	memcpy(run.outcome.registers, user->uc_mcontext.gregs, sizeof run.outcome.registers);
	run.outcome.flags = user->uc_mcontext.gregs[REG_EFL] & STATUS_FLAGS;
	memcpy(run.outcome.vectors, user->uc_mcontext.fpregs->_xmm, sizeof run.outcome.vectors);
	memcpy(run.outcome.memory, run.code + PROGRAM_CODE_SIZE, MEMORY_SIZE);
	siglongjmp(run.finish, 1);
}

/* No trap follows a system call, so a stepped run performs it here. */
static void step_over_syscall(greg_t *context)
{
	context[REG_RAX] = syscall(context[REG_RAX]);
	context[REG_RCX] = context[REG_RIP] += 2;
}

static void on_trap(G_GNUC_UNUSED int signal, siginfo_t *info, void *user)
{
	greg_t *context = ((ucontext_t *)user)->uc_mcontext.gregs;
	if (info->si_code != TRAP_TRACE)
		finish(user);
	if (run.mode == RUN_ORACLE) {
		flow_counts_add_step(run.counts, (uint8_t *)run.previous, run.previous, context[REG_RIP]);
		if (is_syscall(context[REG_RIP]))
			step_over_syscall(context);
		run.previous = context[REG_RIP];
		return;
	}
	if (!is_syscall(context[REG_RIP]) && --run.steps_left > 0)
		return;
	if (leave_cache(context).must_run_natively) {
		g_assert_cmphex(context[REG_RIP], ==, (uint64_t)run.code + run.program.end - 1);
		return;
	}
	if (is_syscall(context[REG_RIP]))
		step_over_syscall(context);
	enter_cache(context);
}

/* Notes the registers that a program's own handler would see, and skips the instruction. */
static void on_fault(G_GNUC_UNUSED int signal, G_GNUC_UNUSED siginfo_t *info, void *user)
{
	greg_t *context = ((ucontext_t *)user)->uc_mcontext.gregs;
	if (run.mode != RUN_ORACLE)
		leave_cache(context);
	g_assert_cmphex(context[REG_RIP] - (uint64_t)run.code, <, run.program.end);
	for (int i = 0; i <= REG_RIP; i++)
		run.outcome.fault_digest = run.outcome.fault_digest * 31 + context[i];

	NativeInstruction faulty;
	instruction_decode((uint8_t *)context[REG_RIP], INSTRUCTION_MAX_SIZE, context[REG_RIP], &faulty);
	run.previous = context[REG_RIP] += faulty.size;
	if (run.mode != RUN_ORACLE)
		enter_cache(context);
}

static Outcome run_program(uint32_t seed, RunMode mode, FlowCounts *counts)
{
	g_rand_set_seed(run.random, seed);
	for (size_t i = 0; i < MEMORY_SIZE; i++)
		run.code[PROGRAM_CODE_SIZE + i] = g_rand_int(run.random);
	run.mode = mode;
	run.counts = counts;
	run.outcome.fault_digest = 0;
	if (sigsetjmp(run.finish, true) == 0)
		raise(SIGUSR1);
	collect_counts();
	return run.outcome;
}

static void assert_same(const Outcome *expected, const Outcome *actual)
{
	for (int i = 0; i < GENERAL_REGISTERS; i++)
		g_assert_cmphex(actual->registers[i], ==, expected->registers[i]);
	g_assert_cmphex(actual->flags, ==, expected->flags);
	g_assert_cmpmem(actual->vectors, sizeof actual->vectors, expected->vectors, sizeof expected->vectors);
	g_assert_cmpmem(actual->memory, MEMORY_SIZE, expected->memory, MEMORY_SIZE);
	g_assert_cmphex(actual->fault_digest, ==, expected->fault_digest);
}

static void compare_runs(uint32_t seed)
{
	run.program = random_program_write(run.code, seed);
	code_cache_flush(run.cache);
	g_auto(FlowCounts) stepped = flow_counts_new();
	g_auto(FlowCounts) counted = flow_counts_new();
	g_auto(FlowCounts) partial = flow_counts_new();
	Outcome native = run_program(seed, RUN_ORACLE, &stepped);

	Outcome interrupted = run_program(seed, RUN_INTERRUPTED, &counted);
	assert_same(&native, &interrupted);
	g_assert_cmpuint(flow_counts_compare(&stepped, &counted), ==, 0);

	Outcome translated = run_program(seed, RUN_TRANSLATED, &partial);
	assert_same(&native, &translated);
}

typedef struct {
	uint32_t first_seed;
	uint64_t code_address;
	uint64_t cache_address;
	size_t code_limit;
} Placement;

static void *map_at(uint64_t address, size_t size)
{
	void *memory = mmap((void *)address, size, PROT_READ | PROT_WRITE | PROT_EXEC,
	                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
	g_assert_true(memory == (void *)address);
	return memory;
}

static void test_placement(gconstpointer data)
{
	const Placement *placement = data;
	run.code = map_at(placement->code_address, PROGRAM_CODE_SIZE + MEMORY_SIZE);
	run.cache_memory = map_at(placement->cache_address, CODE_CACHE_SIZE);
	run.cache = code_cache_new(run.cache_memory, placement->code_limit);
	run.shift = placement->code_address - LASTING_START;
	run.is_pinned = placement->code_address < INT32_MAX;
	place(placement->cache_address, run.shift, true);
	run.flushes = 0;
	for (uint32_t i = 0; i < (g_test_thorough() ? 1500 : 40); i++) {
		g_test_message("seed %u", placement->first_seed + i);
		compare_runs(placement->first_seed + i);
	}
	g_assert_true((run.flushes > 0) == (placement->code_limit > 0));
	code_cache_free(run.cache);
	munmap(run.cache_memory, CODE_CACHE_SIZE);
	munmap(run.code, PROGRAM_CODE_SIZE + MEMORY_SIZE);
}

static void handle(int signal, void (*handler)(int, siginfo_t *, void *))
{
	sigaction(signal, &(struct sigaction){ .sa_sigaction = handler, .sa_flags = SA_SIGINFO | SA_ONSTACK }, NULL);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	static uint8_t handler_stack[1 << 20];
	sigaltstack(&(stack_t){ .ss_sp = handler_stack, .ss_size = sizeof handler_stack }, NULL);
	handle(SIGUSR1, on_start);
	handle(SIGTRAP, on_trap);
	handle(SIGSEGV, on_fault);
	handle(SIGILL, on_fault);
	run.random = g_rand_new();

	g_test_add_data_func("/translator/moving", &(Placement){ 20000, 0x200000000000, 0x300000000000, 0 },
	                     test_placement);
	g_test_add_data_func("/translator/low", &(Placement){ 30000, 0x10000000, 0x300000000000, 0 }, test_placement);
	g_test_add_data_func("/translator/full", &(Placement){ 40000, 0x200000000000, 0x300000000000, 8192 },
	                     test_placement);
	return g_test_run();
}
