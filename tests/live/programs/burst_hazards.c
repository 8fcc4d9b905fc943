/*
 * Programs that a careless translator would break. The argument picks one. Each checks itself for about a second, and
 * exits with 0 if all was well.
 */
#include "program.h"

#include <dlfcn.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stddef.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/rseq.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>

#define FOR_A_SECOND for (long end_ = wall_ns() + 800000000; wall_ns() < end_;)

extern char __executable_start[], etext[];

FRAME static uint64_t odd_step(uint64_t x)
{
	return 3 * x + 1;
}

FRAME static uint64_t even_step(uint64_t x)
{
	return x / 2;
}

/* The length of the Collatz sequence of 27, over and over. */
FRAME static void work(int rounds)
{
	static uint64_t (*volatile const steps[])(uint64_t) = { even_step, odd_step };
	for (int round = 0; round < rounds; round++) {
		int length = 0;
		for (uint64_t x = 27; x != 1; length++)
			x = steps[x & 1](x);
		require(length == 111, "wrong result");
	}
}

static void handle(int signal, void (*handler)(int, siginfo_t *, void *))
{
	require(sigaction(signal, &(struct sigaction){ .sa_sigaction = handler, .sa_flags = SA_SIGINFO }, NULL) == 0,
	        "sigaction");
}

static char *interrupted_at(void *context)
{
	return (char *)((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
}

static void require_success(pid_t child)
{
	int status;
	require(waitpid(child, &status, 0) == child && status == 0, "the child failed");
}

static atomic_int received, is_ready, finished;

static void on_flood(int signal, siginfo_t *info, void *context)
{
	char *address = interrupted_at(context);
	require(address >= __executable_start && address < etext, "a handler saw a foreign address");
	require(signal == SIGRTMIN + 1 && info->si_value.sival_int == received++, "a signal was lost or repeated");
	work(1);
}

static void *send_flood(void *victim)
{
	int sent = 0;
	while (!is_ready)
		usleep(100);
	FOR_A_SECOND
	{
		require(pthread_sigqueue(*(pthread_t *)victim, SIGRTMIN + 1, (union sigval){ .sival_int = sent++ }) ==
		                0,
		        "sigqueue");
		if (sent % 4 == 0)
			usleep(20);
		while (received < sent - 64)
			usleep(20);
	}
	while (received < sent)
		usleep(100);
	finished = 1;
	return NULL;
}

static void flood(void)
{
	static pthread_t self;
	self = pthread_self();
	handle(SIGRTMIN + 1, on_flood);
	start_thread("sender", send_flood, &self);
	for (is_ready = 1; !finished;)
		work(10);
}

static sigjmp_buf after_fault;
extern char bad_load[], bad_divide[], bad_opcode[], after_breakpoint[];
static char *expected_place, *expected_address;

static void on_fault(int signal, siginfo_t *info, void *context)
{
	require(interrupted_at(context) == expected_place, "wrong faulting instruction");
	require(signal == SIGTRAP || info->si_addr == expected_address, "wrong si_addr");
	require(((ucontext_t *)context)->uc_mcontext.gregs[REG_R11] == 1234, "wrong register");
	siglongjmp(after_fault, 1);
}

#define EXPECT_FAULT(place, address, code)                                                                             \
	if (expected_place = (place), expected_address = (address), sigsetjmp(after_fault, 1) == 0) {                  \
		work(200);                                                                                             \
		__asm__ volatile("mov $1234, %%r11; xor %%ecx, %%ecx;" code ::: "rax", "rcx", "rdx", "r11", "memory"); \
		require(0, "no fault");                                                                                \
	}

FRAME static void fault_once_each(void)
{
	EXPECT_FAULT(bad_load, (char *)8, "bad_load: call *8(%%rcx)")
	EXPECT_FAULT(bad_divide, bad_divide, "bad_divide: div %%ecx")
	EXPECT_FAULT(bad_opcode, bad_opcode, "bad_opcode: ud2")
	EXPECT_FAULT(after_breakpoint, NULL, "int3; after_breakpoint:")
}

static void faults(void)
{
	handle(SIGSEGV, on_fault);
	handle(SIGFPE, on_fault);
	handle(SIGILL, on_fault);
	handle(SIGTRAP, on_fault);
	FOR_A_SECOND fault_once_each();
}

/* With no handlers, a program may count on calls that are neither interrupted nor cut short. */
static void syscalls(void)
{
	static char buffer[1 << 18];
	int ends[2], poller = epoll_create1(0);
	require(pipe(ends) == 0, "pipe");
	pid_t reader = fork();
	if (reader == 0) {
		close(ends[1]);
		while (read(ends[0], buffer, sizeof buffer) > 0)
			work(20);
		_exit(0);
	}
	sigset_t unsent;
	sigemptyset(&unsent);
	sigaddset(&unsent, SIGUSR1);
	FOR_A_SECOND
	{
		work(500);
		require(epoll_wait(poller, &(struct epoll_event){ 0 }, 1, 1) == 0, "epoll_wait");
		work(100);
		require(sigtimedwait(&unsent, NULL, &(struct timespec){ 0, 100000 }) < 0 && errno == EAGAIN,
		        "sigtimedwait");
		work(100);
		require(write(ends[1], buffer, sizeof buffer) == sizeof buffer, "short write");
	}
	close(ends[1]);
	require_success(reader);
}

/* A traced thread is woken by signals that it ignores. */
static void ignored_signals(void)
{
	int poller = epoll_create1(0), round = 0;
	pid_t parent = getpid(), sender = fork();
	if (sender == 0) {
		FOR_A_SECOND kill(parent, SIGCHLD), usleep(1500);
		_exit(0);
	}
	FOR_A_SECOND
	{
		work(200 + round % 7 * 50);
		/* Calls use up a burst, so that some bursts end just as the wait begins. */
		for (int calls = round++ % 4; calls; calls--)
			getppid();
		require(epoll_wait(poller, &(struct epoll_event){ 0 }, 1, 1) == 0, "epoll_wait");
	}
	require_success(sender);
}

static void *work_for_a_second(void *unused)
{
	static __thread int depth;
	FOR_A_SECOND require(++depth == 1, "thread-local"), work(100), depth--;
	return unused;
}

static void blocked_threads(void)
{
	sigset_t all, pending;
	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, NULL);
	pthread_t other = start_thread("other", work_for_a_second, NULL);
	work_for_a_second(NULL);
	pthread_join(other, NULL);
	require(sigpending(&pending) == 0 && sigisemptyset(&pending), "a signal is pending");
}

static void blocked_alone(void)
{
	sigset_t all, pending;
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	work_for_a_second(NULL);
	require(sigpending(&pending) == 0 && sigisemptyset(&pending), "a signal is pending");
}

static void *exec_from_thread(void *unused)
{
	work(40000);
	execl("/proc/self/exe", "burst_hazards", "brief", NULL);
	return unused;
}

static void brief(void)
{
	work(40000);
}

static int compare_numbers(const void *a, const void *b)
{
	return *(const int *)a - *(const int *)b;
}

/* Short enough to be single-stepped: callbacks, a long jump and formatted output. */
static void once(void)
{
	int numbers[] = { 5, 3, 9, 1, 7, 2, 8 };
	qsort(numbers, sizeof numbers / sizeof *numbers, sizeof *numbers, compare_numbers);
	if (sigsetjmp(after_fault, 1) == 0)
		siglongjmp(after_fault, 1);
	printf("%d %g\n", numbers[0], strtod("2.5e3", NULL));
	work(1);
}

static void forks(void)
{
	FOR_A_SECOND
	{
		work(5000);
		pid_t child = fork();
		if (child == 0) {
			start_thread("exec", exec_from_thread, NULL);
			work_for_a_second(NULL);
			_exit(1);
		}
		require_success(child);
		require(system("exit 0") == 0, "system");
	}
}

typedef int (*Answer)(void);

static void generated(void)
{
	uint8_t *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	/* mov ecx, 0x10000; dec ecx; jnz; mov eax, 0; ret */
	memcpy(code, (uint8_t[]){ 0xb9, 0, 0, 1, 0, 0xff, 0xc9, 0x75, 0xfc, 0xb8, 0, 0, 0, 0, 0xc3 }, 15);
	FOR_A_SECOND
	{
		code[10]++;
		require(((Answer)code)() == code[10], "stale generated code");
		work(20);
	}
}

__asm__(".pushsection .text.patched, \"ax\"; .balign 4096\n"
        ".type patched_answer, @function; patched_answer: mov $0, %eax; ret; .size patched_answer, 6\n"
        ".balign 4096; .popsection");
int patched_answer(void);

/* The code runs for a while first, so that it is in the cache when it changes. */
static void patched(void)
{
	uint8_t *code = (uint8_t *)patched_answer, answer = 0;
	long first_patch_ns = wall_ns() + 300000000;
	FOR_A_SECOND
	{
		for (int i = 0; i < 20000; i++)
			require(patched_answer() == answer, "stale patched code");
		if (wall_ns() < first_patch_ns)
			continue;
		require(mprotect(code, 4096, PROT_READ | PROT_WRITE) == 0, "mprotect");
		code[1] = ++answer;
		require(mprotect(code, 4096, PROT_READ | PROT_EXEC) == 0, "mprotect");
	}
}

static _Atomic(Answer) plugin;
static atomic_int plugin_answer;

/* It never sleeps, so one burst can outlast a plugin. */
static void *call_plugins(void *unused)
{
	while (!finished) {
		Answer answer = plugin;
		for (int i = 0; answer && i < 2000; i++)
			require(answer() == plugin_answer, "stale plugin");
		if (answer)
			plugin = NULL;
	}
	return unused;
}

static void plugins(void)
{
	pthread_t caller = start_thread("caller", call_plugins, NULL);
	FOR_A_SECOND
	{
		plugin_answer = plugin_answer == 1 ? 2 : 1;
		void *library = dlopen(plugin_answer == 1 ? "./plugin1.so" : "./plugin2.so", RTLD_NOW);
		require(library != NULL, "dlopen");
		for (plugin = (Answer)dlsym(library, "answer"); plugin;)
			usleep(10);
		dlclose(library);
	}
	finished = 1;
	pthread_join(caller, NULL);
}

static long shared_count;

/* A slow, unlocked increment, which is only right if the kernel restarts it after each preemption. */
FRAME static void increment_in_rseq(void)
{
	struct rseq *area = (struct rseq *)((char *)__builtin_thread_pointer() + __rseq_offset);
	__asm__ volatile(".pushsection .data; .balign 32; 4: .long 0, 0; .quad 1f, 2f - 1f, 3f; .popsection\n"
	                 "0: lea 4b(%%rip), %%rax; mov %%rax, %0\n"
	                 "1: mov %1, %%rax; mov $3000, %%ecx; 5: dec %%ecx; jnz 5b; inc %%rax; mov %%rax, %1\n"
	                 "2: jmp 6f; .long 0x53053053; 3: jmp 0b; 6:"
	                 : "=m"(area->rseq_cs), "+m"(shared_count)::"rax", "rcx");
}

static void *count_in_rseq(void *count)
{
	FOR_A_SECOND increment_in_rseq(), work(2), ++*(long *)count;
	return NULL;
}

static void restartable(void)
{
	cpu_set_t one = { 0 };
	CPU_SET(sched_getcpu(), &one);
	require(__rseq_size > 0 && sched_setaffinity(0, sizeof one, &one) == 0, "rseq");
	long counts[2] = { 0 };
	pthread_t other = start_thread("other", count_in_rseq, &counts[1]);
	count_in_rseq(&counts[0]);
	pthread_join(other, NULL);
	require(shared_count == counts[0] + counts[1], "an increment was lost");
}

/* From half-time on, the call that a burst adds is fatal. */
static void sandboxed(void)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getpid, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	work(200000);
	require(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
	                prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ 4, rules }) == 0,
	        "seccomp");
	puts("sandboxed");
	fflush(stdout);
	FOR_A_SECOND
	{
		char text[32];
		snprintf(text, sizeof text, "%g", wall_ns() / 3.0);
		work(10);
	}
}

static void note_cleanup(void *flag)
{
	*(int *)flag = 1;
}

/* Exception tables cover only calls, so even natively a clean-up runs only if its frame is inside one. */
FRAME static void work_for_ever(void)
{
	pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL);
	for (;;)
		work(1);
}

static void *work_until_cancelled(void *flag)
{
	pthread_cleanup_push(note_cleanup, flag);
	work_for_ever();
	pthread_cleanup_pop(0);
	return NULL;
}

static void cancelled(void)
{
	FOR_A_SECOND
	{
		int cleaned = 0;
		pthread_t victim = start_thread("victim", work_until_cancelled, &cleaned);
		clockid_t clock;
		pthread_getcpuclockid(victim, &clock);
		while (clock_ns(clock) < 12000000)
			usleep(2000);
		require(pthread_cancel(victim) == 0 && pthread_join(victim, NULL) == 0 && cleaned, "no clean-up");
	}
}

/* Computes without a system call until SIGTERM, and reports whether that found it in its own code. */
static void on_term(int signal, siginfo_t *info, void *context)
{
	char *address = interrupted_at(context);
	_exit(signal == info->si_signo && address >= __executable_start && address < etext ? 0 : 1);
}

static void endless(void)
{
	handle(SIGTERM, on_term);
	puts("ready");
	fflush(stdout);
	for (;;)
		work(1000);
}

int main(int argc, char **argv)
{
#define CASE(function)                                                                                                 \
	{                                                                                                              \
#function, function                                                                                    \
	}
	static const struct {
		const char *name;
		void (*run)(void);
	} cases[] = { CASE(flood),           CASE(faults),        CASE(syscalls),  CASE(ignored_signals),
		      CASE(blocked_threads), CASE(blocked_alone), CASE(brief),     CASE(once),
		      CASE(forks),           CASE(generated),     CASE(patched),   CASE(plugins),
		      CASE(restartable),     CASE(sandboxed),     CASE(cancelled), CASE(endless) };
	for (size_t i = 0; argc == 2 && i < sizeof cases / sizeof *cases; i++) {
		if (strcmp(argv[1], cases[i].name) == 0) {
			cases[i].run();
			return 0;
		}
	}
	return 2;
}
