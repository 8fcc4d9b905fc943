/*
 * Usage: queueing PERCENT
 * A service of one thread on loopback, and a client that asks at its own pace, on many connections. Every 50th request
 * starts a compaction, behind which the next ones queue. PERCENT of that is left out. Prints what the client saw.
 */
#include "program.h"

#include <arpa/inet.h>
#include <poll.h>

enum {
	CONNECTIONS = 32,
	REQUESTS = 400,
	GAP_NS = 1500000,
};

static int fixed_percent;
static struct pollfd clients[CONNECTIONS], accepted[CONNECTIONS];
static long sent_ns[CONNECTIONS], latencies_ns[REQUESTS];

static FRAME void compact(void)
{
	COMPUTE_US(200 * (100 - fixed_percent));
}

static FRAME void answer(void)
{
	COMPUTE_US(300);
}

/* It takes the connections in the order in which the client uses them. */
static void *serve(void *unused)
{
	for (int i = 0; i < REQUESTS; i++) {
		char byte;
		int connection = accepted[i % CONNECTIONS].fd;
		require(poll(&accepted[i % CONNECTIONS], 1, -1) == 1 && read(connection, &byte, 1) == 1, "read");
		if (i % 50 == 25)
			compact();
		answer();
		require(write(connection, &byte, 1) == 1, "write");
	}
	return unused;
}

static void ask(void)
{
	long start_ns = wall_ns();
	for (int sent = 0, answered = 0; answered < REQUESTS;) {
		int may_send = sent < REQUESTS && sent - answered < CONNECTIONS;
		long wait_ns = start_ns + (long)sent * GAP_NS - wall_ns();
		char byte = 'q';
		if (may_send && wait_ns <= 0) {
			sent_ns[sent % CONNECTIONS] = wall_ns();
			require(write(clients[sent++ % CONNECTIONS].fd, &byte, 1) == 1, "write");
		} else if (ppoll(&clients[answered % CONNECTIONS], 1,
		                 may_send ? &(struct timespec){ 0, wait_ns } : NULL, NULL) == 1) {
			require(read(clients[answered % CONNECTIONS].fd, &byte, 1) == 1, "read");
			latencies_ns[answered] = wall_ns() - sent_ns[answered % CONNECTIONS];
			answered++;
		}
	}
}

static int compare(const void *a, const void *b)
{
	return (*(const long *)a > *(const long *)b) - (*(const long *)a < *(const long *)b);
}

int main(int argc, char **argv)
{
	require(argc == 2, "usage");
	fixed_percent = atoi(argv[1]);
	struct sockaddr_in address = { AF_INET, 0, { htonl(INADDR_LOOPBACK) }, { 0 } };
	socklen_t size = sizeof address;
	int listener = socket(AF_INET, SOCK_STREAM, 0);
	require(!bind(listener, (void *)&address, size) && !listen(listener, CONNECTIONS) &&
	                !getsockname(listener, (void *)&address, &size),
	        "listen");
	for (int i = 0; i < CONNECTIONS; i++) {
		clients[i] = (struct pollfd){ socket(AF_INET, SOCK_STREAM, 0), POLLIN, 0 };
		require(!connect(clients[i].fd, (void *)&address, size), "connect");
		accepted[i] = (struct pollfd){ accept(listener, NULL, NULL), POLLIN, 0 };
	}
	pthread_t server = start_thread("server", serve, NULL);
	ask();
	pthread_join(server, NULL);
	qsort(latencies_ns, REQUESTS, sizeof *latencies_ns, compare);
	printf("{\"p50_ns\": %ld, \"p99_ns\": %ld}\n", latencies_ns[REQUESTS / 2 - 1],
	       latencies_ns[REQUESTS * 99 / 100 - 1]);
}
