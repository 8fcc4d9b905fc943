/* Spends its time on the kind of stack that its argument names. */
#include "program.h"

#include <dlfcn.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <ucontext.h>

static FRAME void work(void)
{
	COMPUTE_US(60000);
	usleep(30000);
}

static FRAME void handler(int number)
{
	(void)number;
	work();
}

static FRAME void be_interrupted(int flags)
{
	stack_t alternate = { .ss_sp = malloc(1 << 18), .ss_size = 1 << 18 };
	require(sigaltstack(&alternate, NULL) == 0, "sigaltstack");
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = handler, .sa_flags = flags }, NULL);
	raise(SIGUSR1);
}

static FRAME void read_clock(void)
{
	for (long end = wall_ns() + 150000000; wall_ns() < end;)
		continue;
}

static FRAME void descend(long depth)
{
	if (depth > 1)
		descend(depth - 1);
	else
		work();
}

static FRAME void hold_array(long size)
{
	char array[size + 1];
	__asm__ volatile("" : : "r"(array) : "memory");
	work();
}

static FRAME void spawn(void)
{
	/* NOLINTBEGIN(clang-analyzer-unix.Vfork): the child must dawdle, so that its parent waits. */
	if (vfork() == 0) {
		usleep(50000);
		_exit(0);
	}
	/* NOLINTEND(clang-analyzer-unix.Vfork) */
	wait(NULL);
}

static FRAME void coroutine(void)
{
	work();
}

static FRAME void switch_context(void)
{
	static ucontext_t there, here;
	getcontext(&there);
	there.uc_stack = (stack_t){ .ss_sp = malloc(1 << 16), .ss_size = 1 << 16 };
	there.uc_link = &here;
	makecontext(&there, coroutine, 0);
	swapcontext(&here, &there);
}

static FRAME void *run_plugin(const char *path)
{
	void *library = dlopen(path, RTLD_NOW);
	require(library != NULL, path);
	void (*enter)(void) = dlsym(library, "enter");
	enter();
	dlclose(library);
	return enter;
}

/* Calls each of 2^depth paths once, and sleeps at its end. */
static FRAME void branch(long depth);

static FRAME void left(long depth)
{
	branch(depth);
}

static FRAME void right(long depth)
{
	branch(depth);
}

static FRAME void branch(long depth)
{
	if (depth == 0) {
		usleep(1);
		return;
	}
	left(depth - 1);
	right(depth - 1);
}

int main(int argc, char **argv)
{
	const char *kind = argv[1];
	long number = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
	if (strcmp(kind, "signal") == 0)
		be_interrupted(0);
	else if (strcmp(kind, "alternate") == 0)
		be_interrupted(SA_ONSTACK);
	else if (strcmp(kind, "vdso") == 0)
		read_clock();
	else if (strcmp(kind, "deep") == 0)
		descend(number);
	else if (strcmp(kind, "wide") == 0)
		hold_array(number);
	else if (strcmp(kind, "vfork") == 0)
		spawn();
	else if (strcmp(kind, "context") == 0)
		switch_context();
	else if (strcmp(kind, "branches") == 0)
		branch(number);
	else if (strcmp(kind, "plugins") == 0) {
		void *first = run_plugin(argv[2]);
		if (argc > 4)
			require(rename(argv[4], argv[3]) == 0, "rename");
		printf("{\"same_address\": %d}\n", first == run_plugin(argv[3]));
	}
	return 0;
}
