/*
 * The main thread prepares work and hands it to a worker through a pipe, then waits for the answer. With an argument,
 * the worker has a hostile name and a child process does some work too.
 */
#include "program.h"

#include <sys/wait.h>

enum {
	ROUNDS = 25
};

static int requests[2], answers[2];
static long worker_cpu_ns;
static int worker_tid;

INLINED void inlined_step(void)
{
	COMPUTE_US(1000);
}

/* A test puts another name in the binary. */
static FRAME void room_for_any_hostile_name_(void)
{
	COMPUTE_US(1000);
}

static FRAME void prepare(void)
{
	COMPUTE_US(2000);
	inlined_step();
}

static FRAME void digest(void)
{
	COMPUTE_US(4000);
	room_for_any_hostile_name_();
}

static FRAME void send_to(int fd)
{
	require(write(fd, "x", 1) == 1, "write");
}

static FRAME void await(int fd)
{
	char byte;
	require(read(fd, &byte, 1) == 1, "read");
}

static FRAME void *work(void *unused)
{
	for (int i = 0; i < ROUNDS; i++) {
		await(requests[0]);
		digest();
		send_to(answers[1]);
	}
	worker_tid = gettid();
	worker_cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	return unused;
}

static FRAME void run_child(void)
{
	if (fork() == 0) {
		COMPUTE_US(30000);
		execlp("true", "true", NULL);
	}
	wait(NULL);
}

int main(int argc, char **argv)
{
	(void)argv;
	require(pipe(requests) == 0 && pipe(answers) == 0, "pipe");
	pthread_t worker = start_thread(argc > 1 ? "</script>;\n\xff\"" : "worker", work, NULL);
	for (int i = 0; i < ROUNDS; i++) {
		prepare();
		send_to(requests[1]);
		await(answers[0]);
	}
	pthread_join(worker, NULL);
	if (argc > 1)
		run_child();
	fprintf(stderr, "{\"rounds\": %d, \"worker_tid\": %d, \"worker_cpu_ns\": %ld}\n", ROUNDS, worker_tid,
	        worker_cpu_ns);
}
