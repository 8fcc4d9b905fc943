/* Usage: syscalls COUNT STEPS. Makes that many cheap syscalls, with that many steps of work between them. */
#include "program.h"

#include <sys/syscall.h>

FRAME static void descend(int depth, long count, long steps)
{
	if (depth) {
		descend(depth - 1, count, steps);
		return;
	}
	for (uint64_t state = 1; count--; syscall(SYS_getppid))
		for (long step = 0; step < steps; step++) {
			state = state * 0x9e3779b97f4a7c15 + 1;
			__asm__ volatile("" : "+r"(state));
		}
}

int main(int argc, char **argv)
{
	require(argc == 3, "usage");
	long elapsed_ns = 0;
	MEASURE(elapsed_ns, descend(20, strtol(argv[1], NULL, 10), strtol(argv[2], NULL, 10)));
	printf("%ld\n", elapsed_ns);
}
