/*
 * Serves requests through several layers, two of them in the library built from delays_library.c.
 * Usage: delays REQUESTS [FUNCTION cpu|sleep|fsync|read]
 * The named function is then slower by about a tenth of a request. Two more threads are idle throughout.
 */
#include "delays.h"

#include <fcntl.h>

FRAME static void tokenize(void)
{
	COMPUTE_US(2000);
	DELAY_POINT();
}

FRAME static void parse(void)
{
	tokenize();
	COMPUTE_US(1500);
	DELAY_POINT();
}

FRAME static void read_page(void)
{
	usleep(4000);
	DELAY_POINT();
}

FRAME static void check_row(void)
{
	DELAY_POINT();
}

FRAME static void scan_table(void)
{
	read_page();
	COMPUTE_US(3000);
	check_row();
	DELAY_POINT();
}

FRAME static void query(void)
{
	scan_table();
	DELAY_POINT();
}

FRAME static void write_log(void)
{
	DELAY_POINT();
}

FRAME static void serve(void)
{
	parse();
	query();
	codec_encode();
	write_log();
	DELAY_POINT();
}

FRAME static void *heartbeat(void *unused)
{
	for (;;)
		usleep(20000);
	return unused;
}

FRAME static void *spare_worker(void *unused)
{
	for (;;)
		pause();
	return unused;
}

int main(int argc, char **argv)
{
	require(argc == 2 || argc == 4, "usage");
	if (argc == 4)
		delay = (Delay){ .function = argv[2], .kind = argv[3] };
	delay.file = open("delays.tmp", O_WRONLY | O_CREAT, 0600);
	delay.timer = timerfd_create(CLOCK_MONOTONIC, 0);
	require(delay.file >= 0 && delay.timer >= 0, "open");
	start_thread("heartbeat", heartbeat, NULL);
	start_thread("spare", spare_worker, NULL);

	long requests = strtol(argv[1], NULL, 10), serve_ns = 0;
	for (long i = 0; i < requests; i++) {
		MEASURE(serve_ns, serve());
		usleep(500);
	}
	printf("{\"serve_ns\":%ld}\n", serve_ns);
}
