/*
 * Usage: step_stacks PROGRAM [ARGUMENT...]
 * Single-steps a program, unwinds before every instruction, and compares the result with the calls it saw being made.
 * Prints the counts as JSON, and to standard error the stacks that were wrong or cut. The program must use one
 * stack, and no signals.
 */
#include "support/process_code.h"
#include "unwind/frame.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	MAX_CALL_SIZE = 15,
	MAX_COMPLAINTS = 40,
};

typedef struct {
	uint64_t slot;
	uint64_t return_address;
} Call;

static void track_calls(GArray *calls, const UnwindInput *input, const Registers *before)
{
	uint64_t sp = input->registers.values[CPU_RSP], ip = input->registers.values[CPU_RIP], top;
	while (calls->len && g_array_index(calls, Call, calls->len - 1).slot < sp)
		g_array_set_size(calls, calls->len - 1);
	if (sp == before->values[CPU_RSP] - 8 && stack_read(input, sp, &top) && top != ip &&
	    top - before->values[CPU_RIP] - 1 < MAX_CALL_SIZE)
		g_array_append_vals(calls, &(Call){ sp, top }, 1);
}

static bool matches(const UnwoundStack *stack, const GArray *calls)
{
	if (stack->count > calls->len + 1 || (stack->whole && stack->count <= calls->len))
		return false;
	for (uint32_t i = 1; i < stack->count; i++)
		if (g_array_index(calls, Call, calls->len - i).return_address -
		            process_code_address(stack->frames[i]) !=
		    1)
			return false;
	return true;
}

static pid_t start(char **command)
{
	pid_t pid = fork();
	if (pid == 0) {
		ptrace(PTRACE_TRACEME, 0, NULL, NULL);
		execvp(command[0], command);
		_exit(127);
	}
	int status;
	g_assert_true(waitpid(pid, &status, 0) == pid && WIFSTOPPED(status));
	ptrace(PTRACE_SETOPTIONS, pid, NULL, PTRACE_O_EXITKILL);
	return pid;
}

int main(int argc, char **argv)
{
	g_assert_cmpint(argc, >, 1);
	pid_t pid = start(argv + 1);
	g_autoptr(ProcessCode) code = process_code_new(pid);
	g_autoptr(Unwinder) unwinder = unwinder_new();
	g_autoptr(GArray) calls = g_array_new(FALSE, FALSE, sizeof(Call));
	static UnwoundStack stack;
	static uint8_t bytes[1 << 16];
	UnwindInput input = { .find_region = process_code_find, .data = code };
	uint64_t steps = 0, wrong = 0, cut = 0, first_stack_pointer = 0;
	int status;
	do {
		struct user_regs_struct kernel;
		g_assert_cmpint(ptrace(PTRACE_GETREGS, pid, NULL, &kernel), ==, 0);
		Registers before = input.registers;
		input.registers =
			registers_from_kernel(memcpy((uint64_t[sizeof kernel / 8]){ 0 }, &kernel, sizeof kernel));
		first_stack_pointer = first_stack_pointer ?: kernel.rsp;
		input.stacks[0] = process_code_copy_stack(code, kernel.rsp, bytes,
		                                          MIN(sizeof bytes, first_stack_pointer + 256 - kernel.rsp));
		track_calls(calls, &input, &before);
		unwinder_walk(unwinder, &input, &stack);
		bool is_right = matches(&stack, calls);
		steps++;
		wrong += !is_right;
		cut += is_right && !stack.whole;
		if ((!is_right || !stack.whole) && wrong + cut <= MAX_COMPLAINTS) {
			g_autofree char *names = process_code_names(&stack);
			fprintf(stderr, "%s at %#" PRIx64 ": %s\n", is_right ? "cut" : "wrong",
			        stack.frames[0].elf_address, names);
		}
		ptrace(PTRACE_SINGLESTEP, pid, NULL, NULL);
	} while (waitpid(pid, &status, 0) == pid && WIFSTOPPED(status));
	printf("{\"steps\": %" PRIu64 ", \"wrong\": %" PRIu64 ", \"cut\": %" PRIu64 "}\n", steps, wrong, cut);
	return 0;
}
