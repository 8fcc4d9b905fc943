/* Threads and processes that begin and end in awkward ways. The first argument picks one. */
#include "program.h"

#include <dlfcn.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

static char **arguments;

FRAME static void brief_work(void)
{
	COMPUTE_US(5000);
}

static void run_children(int count)
{
	for (int i = 0; i < count; i++) {
		if (!fork())
			execl(arguments[0], arguments[0], "child", NULL);
		if (i)
			wait(NULL);
	}
	wait(NULL);
}

FRAME static void *exec_again(void *unused)
{
	char left[16];
	COMPUTE_US(2000);
	snprintf(left, sizeof left, "%ld", strtol(arguments[2], NULL, 10) - 1);
	execl(arguments[0], arguments[0], "exec-from-thread", left, NULL);
	return unused;
}

FRAME static void *outlive_main(void *unused)
{
	usleep(100000);
	double (*cosine)(double) = dlsym(dlopen(arguments[2], RTLD_NOW), "j0");
	require(cosine != NULL, "dlsym");
	volatile double sum = 1;
	for (long end_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) + 200000000; clock_ns(CLOCK_THREAD_CPUTIME_ID) < end_ns;)
		for (int i = 0; i < 5000; i++)
			sum = cosine(i + sum);
	return unused;
}

FRAME static void *sleep_for_ever(void *unused)
{
	for (;;)
		pause();
	return unused;
}

FRAME static void serve(void)
{
	COMPUTE_US(2000);
	usleep(2000);
}

/* Runs until it is killed, or for a minute. */
static void be_service(int sleepers)
{
	alarm(60);
	for (int i = 0; i < sleepers; i++)
		start_thread("sleeper", sleep_for_ever, NULL);
	if (!fork()) {
		alarm(60);
		pthread_setname_np(pthread_self(), "helper");
		sleep_for_ever(NULL);
	}
	usleep(100000);
	puts("ready");
	fflush(stdout);
	for (;;)
		serve();
}

static volatile sig_atomic_t interrupts;

static void count_interrupt(int number)
{
	interrupts += number == SIGINT;
}

static int count_interrupts(void)
{
	signal(SIGINT, count_interrupt);
	puts("ready");
	fflush(stdout);
	while (!interrupts)
		usleep(1000);
	for (int i = 0; i < 300; i++)
		usleep(1000);
	return interrupts;
}

static void work_steadily(long rounds)
{
	uint64_t sum = 1;
	puts("ready");
	fflush(stdout);
	for (long i = 0; i < rounds; i++) {
		serve();
		sum = sum * 31 + i;
	}
	printf("%lx\n", sum);
}

static void *do_nothing(void *unused)
{
	return unused;
}

int main(int argc, char **argv)
{
	arguments = argv;
	long number = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
	if (strcmp(argv[1], "child") == 0) {
		brief_work();
	} else if (strcmp(argv[1], "children") == 0) {
		run_children(number);
	} else if (strcmp(argv[1], "exec-from-thread") == 0) {
		if (number)
			pthread_join(start_thread("second", exec_again, NULL), NULL);
		printf("{\"pid\": %d}\n", getpid());
	} else if (strcmp(argv[1], "main-exits") == 0) {
		start_thread("survivor", outlive_main, NULL);
		pthread_exit(NULL);
	} else if (strcmp(argv[1], "service") == 0) {
		be_service(number);
	} else if (strcmp(argv[1], "churn") == 0) {
		for (long i = 0; i < number; i++)
			pthread_join(start_thread("ephemeral", do_nothing, NULL), NULL);
		work_steadily(200);
	} else if (strcmp(argv[1], "interrupts") == 0) {
		return count_interrupts();
	} else if (strcmp(argv[1], "steady") == 0) {
		work_steadily(number);
	} else {
		brief_work();
		raise(SIGSEGV);
	}
	return 0;
}
