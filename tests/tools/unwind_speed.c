/* Prints the nanoseconds that one frame takes to unwind once its rule is cached, on a stack of this process. */
#include "base/units.h"
#include "os/clock.h"
#include "support/process_code.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
	DEPTH = 8,
	WALKS = 200000,
};

static void measure(void)
{
	static UnwoundStack stack;
	g_autoptr(ProcessCode) code = process_code_new(getpid());
	g_autoptr(Unwinder) unwinder = unwinder_new();
	UnwindInput input = process_code_own_stack(code);
	unwinder_walk(unwinder, &input, &stack);
	g_assert_true(stack.whole);

	int64_t start_ns = monotonic_ns();
	for (int i = 0; i < WALKS; i++)
		unwinder_walk(unwinder, &input, &stack);
	printf("%.1f ns a frame, %u frames\n", (double)(monotonic_ns() - start_ns) / WALKS / stack.count, stack.count);
}

/* Recursing through qsort makes the stack go in and out of libc. */
static int descend(const void *depth, G_GNUC_UNUSED const void *other)
{
	int below[2] = { *(const int *)depth - 1, *(const int *)depth - 1 };
	if (below[0] < 0)
		measure();
	else
		qsort(below, 2, sizeof *below, descend);
	return 0;
}

int main(void)
{
	return descend(&(int){ DEPTH }, NULL);
}
