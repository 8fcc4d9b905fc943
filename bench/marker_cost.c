/* Calls functions that do next to nothing, so that the time is that of their probes. They differ in shape. */
#include "program.h"

#include <sys/sdt.h>

enum {
	CALLS = 20000
};

static volatile int sink;

FRAME static void touch(const void *unused)
{
	(void)unused;
}

FRAME void plain_start(void)
{
	touch(NULL);
}

FRAME void push_start(int value)
{
	touch(NULL);
	sink = value;
}

FRAME void stack_guard(void)
{
	char buffer[64] = "";
	touch(buffer);
}

/* The same shapes, called as a server calls its handlers. */
FRAME void plain_pointed(void)
{
	touch(NULL);
}

FRAME void push_pointed(int value)
{
	touch(NULL);
	sink = value;
}

static void (*volatile plain_handler)(void) = plain_pointed;
static void (*volatile push_handler)(int) = push_pointed;

int main(void)
{
	long start_ns = wall_ns();
	for (int i = 0; i < CALLS; i++) {
		DTRACE_PROBE1(app, begin, i);
		plain_start();
		push_start(i);
		stack_guard();
		plain_handler();
		push_handler(i);
		DTRACE_PROBE1(app, end, i);
	}
	printf("took %ld\n", (wall_ns() - start_ns) / CALLS);
	return 0;
}
