/*
 * Usage: moved_code same|changed|reused [MS]
 * Runs code from anonymous memory: a copy of its own at the same address, that copy with one byte changed, or two
 * generated functions that take turns at one address.
 */
#include "program.h"

#include <string.h>
#include <sys/mman.h>

#define MOVED FRAME __attribute__((section("moved")))

enum {
	PAGE = 4096
};

extern char __start_moved[];

MOVED __attribute__((aligned(PAGE))) void crunch(long ms)
{
	COMPUTE_US(ms * 1000);
}

MOVED void serve(long ms)
{
	crunch(ms);
}

__asm__(".pushsection moved, \"ax\"\n .subsection 1\n .balign 4096\n .popsection");

static char *map_code(void *address)
{
	char *code = mmap(address, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC,
	                  MAP_PRIVATE | MAP_ANONYMOUS | (address ? MAP_FIXED : 0), -1, 0);
	require(code != MAP_FAILED, "mmap");
	return code;
}

static void reuse_address(void)
{
	static const char COUNT_DOWN[] = "\x48\xff\xcf\x75\xfb\xc3"; /* 1: dec %rdi; jnz 1b; ret */
	char *code = memcpy(map_code(NULL), COUNT_DOWN, sizeof COUNT_DOWN), path[64];
	snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
	FILE *map = fopen(path, "w");
	for (int turn = 0; turn < 20; turn++) {
		fprintf(map, "%lx 6 %s\n", (long)code, turn % 2 ? "odd" : "even");
		fflush(map);
		for (long end = clock_ns(CLOCK_THREAD_CPUTIME_ID) + 15000000; clock_ns(CLOCK_THREAD_CPUTIME_ID) < end;)
			((void (*)(long))code)(100000);
	}
	printf("{\"map\": \"%s\"}\n", path);
}

int main(int argc, char **argv)
{
	if (strcmp(argv[1], "reused") == 0) {
		reuse_address();
		return 0;
	}
	static char copy[PAGE];
	memcpy(copy, __start_moved, PAGE);
	copy[PAGE - 1] += strcmp(argv[1], "changed") == 0;
	memcpy(map_code(__start_moved), copy, PAGE);
	mprotect(__start_moved, PAGE, PROT_READ | PROT_EXEC);
	puts("moved");
	fflush(stdout);
	serve(argc > 2 ? atol(argv[2]) : 300);
	return 0;
}
