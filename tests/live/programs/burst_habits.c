/*
 * Programs that depend on something that a burst changes. The argument picks one. Each exits with 0 if it noticed
 * nothing.
 */
#include "program.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define FOR_A_WHILE for (long end_ = wall_ns() + 500000000; wall_ns() < end_;)

FRAME static void compute(long microseconds)
{
	for (long end = wall_ns() + 1000 * microseconds; wall_ns() < end;)
		;
}

static long mapped_pages(void)
{
	char text[64] = "";
	int fd = open("/proc/self/statm", O_RDONLY);
	require(read(fd, text, sizeof text - 1) > 0 && close(fd) == 0, "statm");
	return atol(text);
}

static void steady_size(void)
{
	long before = mapped_pages();
	FOR_A_WHILE compute(100), require(mapped_pages() == before, "the address space grew");
}

static void locked(void)
{
	compute(100000);
	require(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ 8 << 20, 8 << 20 }) == 0 && setuid(65534) == 0, "setuid");
	FOR_A_WHILE compute(200), require(mlockall(MCL_CURRENT) == 0 && munlockall() == 0, "mlockall");
}

static void *allocate(void *unused)
{
	FOR_A_WHILE
	{
		compute(100);
		void *block = mmap(NULL, 48 << 20, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
		require(block != MAP_FAILED && munmap(block, 48 << 20) == 0, "mmap");
	}
	return unused;
}

static void limited(void)
{
	compute(100000);
	require(setrlimit(RLIMIT_AS, &(struct rlimit){ 96 << 20, 96 << 20 }) == 0, "setrlimit");
	allocate(NULL);
}

static void limited_threads(void)
{
	require(setrlimit(RLIMIT_AS, &(struct rlimit){ 96 << 20, 96 << 20 }) == 0, "setrlimit");
	pthread_t other = start_thread("other", allocate, NULL);
	compute(500000);
	pthread_join(other, NULL);
}

static void signal_reader(void)
{
	sigset_t all, before;
	sigfillset(&all);
	int fd = signalfd(-1, &all, SFD_NONBLOCK);
	FOR_A_WHILE
	{
		compute(150);
		sigprocmask(SIG_BLOCK, &all, &before);
		compute(50);
		require(read(fd, &(struct signalfd_siginfo){ 0 }, sizeof(struct signalfd_siginfo)) < 0,
		        "a stray signal");
		sigprocmask(SIG_SETMASK, &before, NULL);
	}
}

/* Without the symbol, nothing tells of this before the first call, which therefore names nobody. */
static void debugger(void)
{
#ifdef WITHOUT_SYMBOL
#define ptrace(...) syscall(SYS_ptrace, __VA_ARGS__)
	ptrace(PTRACE_CONT, 0, 0, 0);
#endif
	pid_t child = fork();
	if (child == 0) {
		compute(5000000);
		_exit(0);
	}
	int refusals = 0;
	FOR_A_WHILE
	{
		usleep(3000);
		refusals += ptrace(PTRACE_ATTACH, child, 0, 0) != 0 || waitpid(child, NULL, 0) != child ||
		            ptrace(PTRACE_DETACH, child, 0, 0) != 0;
	}
	kill(child, SIGKILL);
	require(refusals == 0, "ptrace was refused");
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} cases[] = { { "steady_size", steady_size },
		      { "locked", locked },
		      { "limited", limited },
		      { "limited_threads", limited_threads },
		      { "signal_reader", signal_reader },
		      { "debugger", debugger } };
	for (size_t i = 0; argc == 2 && i < sizeof cases / sizeof *cases; i++) {
		if (strcmp(argv[1], cases[i].name) == 0) {
			cases[i].run();
			return 0;
		}
	}
	return 2;
}
