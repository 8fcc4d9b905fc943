/* What the recorder makes of samples that this machine cannot be made to take, and of locked instructions. */
#include "arch/x86_64/atomics.h"
#include "capture/writing/transcriber.h"
#include "os/syscalls.h"
#include "trace/trace.h"

#include <linux/perf_event.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#define FRAME __attribute__((noinline, no_sanitize_address))

static struct raw_stack *record;

FRAME static void interrupted(uintptr_t top)
{
	static ucontext_t context;
	getcontext(&context);
	const greg_t *saved = context.uc_mcontext.gregs;
	size_t size = top - saved[REG_RSP];
	record = g_malloc0(sizeof *record + size);
	record->event = (struct raw_event){ .kind = EVENT_COUNTER_SAMPLE, .time_ns = 1, .thread = 1 };
	record->pid = getpid();
	record->registers[WORD_BP] = saved[REG_RBP];
	record->registers[WORD_IP] = saved[REG_RIP];
	record->registers[WORD_SP] = saved[REG_RSP];
	record->registers[WORD_ORIG_AX] = UINT64_MAX;
	record->copies[0] = (struct raw_copy){ .address = saved[REG_RSP], .size = size };
	for (size_t i = 0; i < size; i++)
		record->bytes[i] = ((const volatile uint8_t *)saved[REG_RSP])[i];
}

FRAME static void caller(uintptr_t top)
{
	interrupted(top);
	__asm__ volatile("");
}

FRAME static void returned(void)
{
	__asm__ volatile("");
}

FRAME static void take_sample(void)
{
	caller((uintptr_t)__builtin_frame_address(0) + sizeof(void *));
	__asm__ volatile("");
}

static void keep_stack(const Event *events, size_t count, void *stack)
{
	*(StackId *)stack = events[count - 1].stack;
}

/* The functions of the record's stack from take_sample() inwards, as the trace has them. */
static char *transcribe(void)
{
	g_autoptr(Modules) modules = modules_new(true);
	g_autoptr(AddressSpaces) spaces = address_spaces_new(modules);
	address_spaces_read_live(spaces, getpid(), 0);
	int fd = memfd_create("trace", 0);
	g_autoptr(TraceWriter) writer = trace_writer_new(fd);
	g_autoptr(FrameWriter) frames = frames_new(writer);
	Transcriber *transcriber = transcriber_new(writer, frames, NULL, NULL);
	Walker *walker = walker_new(spaces, NULL, NULL);
	g_autoptr(GPtrArray) batches = g_ptr_array_new_with_free_func((GDestroyNotify)batch_free);
	g_ptr_array_add(batches, batch_new());
	batch_add_raw_stack(batches->pdata[0], walker, record);
	transcriber_write_round(transcriber, batches);
	g_assert_true(trace_writer_finish(writer, NULL));
	walker_free(walker);
	transcriber_free(transcriber);

	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
	g_autoptr(Trace) trace = trace_open(path, NULL);
	close(fd);
	StackId stack = 0;
	g_assert_true(trace_read_events(trace, keep_stack, &stack, NULL));
	GString *names = g_string_new(NULL);
	for (; stack && !g_str_has_prefix(names->str, " take_sample"); stack = trace_stack(trace, stack)->outer)
		g_string_prepend_c(g_string_prepend(names, frame_innermost(trace, stack_leaf(trace, stack))->function),
		                   ' ');
	return g_string_free(g_string_erase(names, 0, 1), FALSE);
}

static void test_a_precise_address_is_only_the_leaf(void)
{
	const struct {
		uintptr_t precise_ip;
		const char *stack;
	} cases[] = {
		{ 0, "take_sample caller interrupted" },
		{ (uintptr_t)interrupted, "take_sample caller interrupted" },
		{ (uintptr_t)caller, "take_sample caller" },
		{ (uintptr_t)returned, "take_sample caller interrupted returned" },
	};
	take_sample();
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		record->precise_ip = cases[i].precise_ip;
		g_autofree char *stack = transcribe();
		g_assert_cmpstr(stack, ==, cases[i].stack);
	}
	g_free(record);
}

static void test_context_markers_are_not_frames(void)
{
	const uint64_t address = 0xffffffff81000123;
	struct raw_stack sample = { .root = STACK_MISSING,
		                    .kernel_depth = 3,
		                    .kernel_frames = { PERF_CONTEXT_KERNEL, address, PERF_CONTEXT_USER } };
	Batch *batch = batch_new();
	batch_add_raw_stack(batch, NULL, &sample);
	g_assert_cmpuint(g_array_index(batch->stacks, TakenStack, 0).kernel_frame_count, ==, 1);
	g_assert_cmpuint(g_array_index(batch->kernel_frames, uint64_t, 0), ==, address);
	batch_free(batch);
}

enum {
	START = 0x1000
};

static size_t read_code(const void *code, uint64_t address, void *out, size_t size)
{
	for (size_t i = 0; i < size; i++, address++)
		((char *)out)[i] = address - START < strlen(code) ? ((const char *)code)[address - START] : 0;
	return size;
}

static void test_locked_instructions(void)
{
	const Registers registers = {
		{ [CPU_RAX] = 0x100, [CPU_RDI] = 0x7000, [CPU_R15] = 0xf000, [CPU_RIP] = 0x50000 }
	};
	const struct {
		const char *code;
		int sampled, distance;
		uint64_t target;
	} cases[] = {
		{ "\xf0\x48\xff\x47\x08", 5, 5, 0x7008 }, /* lock incq 8(%rdi) */
		{ "\xf0\x48\xff\x47\x08", 0, 0, 0x7008 },
		{ "\xf0\x48\xff\x47\x08", 2, ATOMIC_NONE, 0 },
		{ "\x41\x87\x0c\x87", 4, 4, 0xf400 },                /* xchg %ecx, (%r15,%rax,4) */
		{ "\xf0\xff\x05\x11\x11\x11\x01", 7, 7, 0x1161111 }, /* lock incl 0x1111111(%rip) */
		{ "\xf0\x48\x0f\xb1\x08", 5, 5, 0 },                 /* lock cmpxchg %rcx, (%rax) */
		{ "\x64\xf0\xff\x07", 4, 4, 0 },                     /* lock incl %fs:(%rdi) */
		{ "\x87\xca", 2, ATOMIC_NONE, 0 },                   /* xchg %ecx, %edx */
		{ "\x8b\x45\xf0\x01\x07", 5, ATOMIC_NONE, 0 },       /* mov -16(%rbp), %eax; add %eax, (%rdi) */
	};
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		uint64_t address = START + cases[i].sampled, target = 0;
		int distance = atomic_distance(address, START, read_code, cases[i].code);
		g_assert_cmpint(distance, ==, cases[i].distance);
		bool agrees = atomic_guess_target(address, read_code, cases[i].code, &registers, &target) == distance;
		g_assert_cmphex(agrees ? target : 0, ==, cases[i].target);
	}
}

static void test_numbers_of_32_bit_syscalls(void)
{
	uint16_t numbers[SYSCALL_LIMIT];
	syscall_map_32_bit(numbers);
	g_assert_cmpuint(numbers[3], ==, SYS_read);
	g_assert_cmpuint(numbers[162], ==, SYS_nanosleep);
	g_assert_cmpuint(numbers[422], ==, SYS_futex);
	g_assert_cmpuint(numbers[435], ==, SYS_clone3);
	g_assert_cmpuint(numbers[SYSCALL_SOCKET_CALLS + 20], ==, SYS_sendmmsg);
	g_assert_null(syscall_name(numbers[113]));
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/transcriber/a_precise_address_is_only_the_leaf", test_a_precise_address_is_only_the_leaf);
	g_test_add_func("/transcriber/context_markers_are_not_frames", test_context_markers_are_not_frames);
	g_test_add_func("/transcriber/locked_instructions", test_locked_instructions);
	g_test_add_func("/transcriber/numbers_of_32_bit_syscalls", test_numbers_of_32_bit_syscalls);
	return g_test_run();
}
