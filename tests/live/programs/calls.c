/* Calls that are hard to tell apart. Usage: calls back-to-back|naps|writes|deep|varied */
#include "program.h"

#include <fcntl.h>
#include <string.h>

static volatile int calls;
static long total_ns;

FRAME static void first_half(void)
{
	COMPUTE_US(4000);
}

FRAME static void second_half(void)
{
	COMPUTE_US(4000);
}

FRAME static void back_to_back(void)
{
	first_half();
	second_half();
}

FRAME static void nap(void)
{
	usleep(1500);
}

FRAME static void write_record(int fd)
{
	require(write(fd, "record\n", 7) == 7, "write");
}

FRAME static void recurse(int depth)
{
	volatile char frame[512];
	frame[0] = 0;
	if (depth)
		recurse(depth - 1);
	else
		COMPUTE_US(5000);
	frame[1] = frame[0];
}

FRAME static void deep(void)
{
	COMPUTE_US(4000);
	recurse(5000);
	COMPUTE_US(4000);
}

FRAME static void varied(int call)
{
	COMPUTE_US(3000);
	if (call % 10 == 5)
		usleep(60000);
}

int main(int argc, char **argv)
{
	require(argc == 2, "usage");
	int fd = open("/dev/null", O_WRONLY);
	for (; strcmp(argv[1], "back-to-back") == 0 && calls < 40; calls++)
		MEASURE(total_ns, back_to_back());
	for (; strcmp(argv[1], "naps") == 0 && calls < 300; calls++) {
		MEASURE(total_ns, nap());
		COMPUTE_US(300);
	}
	for (; strcmp(argv[1], "writes") == 0 && calls < 1000; calls++) {
		MEASURE(total_ns, write_record(fd));
		COMPUTE_US(300);
	}
	for (; strcmp(argv[1], "deep") == 0 && calls < 20; calls++) {
		MEASURE(total_ns, deep());
		usleep(2000);
	}
	for (; strcmp(argv[1], "varied") == 0 && calls < 60; calls++) {
		MEASURE(total_ns, varied(calls));
		usleep(1000);
	}
	printf("{\"calls\":%d,\"total_ns\":%ld}\n", calls, total_ns);
}
