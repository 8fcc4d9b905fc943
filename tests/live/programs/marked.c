/* Runs the scenario that its argument names. Each execution sleeps, so that a marker in the wrong place shows. */
#include "program.h"

#include <poll.h>
#include <setjmp.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define _SDT_HAS_SEMAPHORES 1
#include <sys/sdt.h>

#ifdef __clang__
#define WHOLE __attribute__((noinline))
#else
#define WHOLE __attribute__((noipa))
#endif
#define SEMAPHORE __attribute__((section(".probes"))) volatile unsigned short

enum {
	CALLS = 20,
	NAP_US = 2000,
};

SEMAPHORE app_begin_semaphore, app_end_semaphore;
static volatile int sink;
static jmp_buf escape;
static int handed[2];
long request_id;

WHOLE void plain(int i)
{
	usleep(NAP_US);
	sink = i;
}
WHOLE void recursive(int i)
{
	usleep(NAP_US / 4);
	if (i < 3000)
		recursive(i + 1000);
	sink = i;
}
WHOLE static void private_tail(int i)
{
	usleep(NAP_US);
	sink = i;
}
WHOLE void direct_tail(int i)
{
	sink = i;
	private_tail(i);
}
WHOLE void plt_tail(int i)
{
	sink = i;
	usleep(NAP_US);
}
static void (*volatile handler)(int) = plain;
WHOLE void indirect_tail(int i)
{
	sink = i;
	handler(i);
}
WHOLE void pointed_tail(int i)
{
	sink = i;
	usleep(NAP_US);
}
WHOLE void ping(int i);
WHOLE static void pong(int i)
{
	usleep(NAP_US / 2);
	ping(i + 100);
}
WHOLE void ping(int i)
{
	if (i < 200)
		pong(i);
}
WHOLE void jumping(int i)
{
	usleep(NAP_US);
	if (i % 4 == 1)
		longjmp(escape, 1);
	sink = i;
}
WHOLE void empty(int i)
{
	(void)i;
}
WHOLE void guarded(int i)
{
	char text[64];
	snprintf(text, sizeof text, "%d", i);
	usleep(NAP_US);
	sink = (unsigned char)text[0];
}
__attribute__((cold, noinline)) static void rare(void)
{
	usleep(NAP_US);
}
WHOLE int with_cold(int i)
{
	if (i % 2) {
		rare();
		sink = 3;
		return i * 7;
	}
	usleep(NAP_US);
	return i;
}
__attribute__((noinline)) static void cloned(int i, int us, const long *unused)
{
	usleep(us);
	sink = i;
	(void)unused;
}
__attribute__((target_clones("avx2", "default"))) void chosen(int i)
{
	usleep(NAP_US);
	sink = i;
}
void sometimes_inlined(int i)
{
	usleep(NAP_US);
	sink = i;
}
static inline __attribute__((always_inline)) void always_inlined(int i)
{
	usleep(NAP_US);
	sink = i;
}

WHOLE long tree(int depth)
{
	long sum = depth ? tree(depth - 1) + tree(depth - 1) : 1;
	sink = depth;
	return sum;
}

/* Each of these has a direct call, and another way in. */
WHOLE void in_table(int i)
{
	usleep(NAP_US);
	sink = i;
}
WHOLE void loaded(int i)
{
	usleep(NAP_US);
	sink = i;
}
WHOLE static void jumped_to(int i)
{
	usleep(NAP_US);
	sink = i;
}
WHOLE static void jumper(int i)
{
	jumped_to(i);
}
static void (*volatile table[])(int) = { in_table };
FRAME static void apply(void (*function)(int), int i)
{
	function(i);
}
FRAME static void call_directly(int which, int i)
{
	if (which == 0)
		in_table(i), empty(0);
	else if (which == 1)
		loaded(i), empty(1);
	else
		jumped_to(i), empty(2);
}

static void *finisher(void *unused)
{
	while (read(handed[0], &request_id, sizeof request_id) > 0) {
		usleep(NAP_US);
		if (app_end_semaphore)
			DTRACE_PROBE1(app, end, request_id);
	}
	return unused;
}

static void hand_over(void)
{
	require(pipe(handed) == 0, "pipe");
	pthread_t thread = start_thread("finisher", finisher, NULL);
	for (int i = 0; i < CALLS; i++) {
		long id = -i;
		if (app_begin_semaphore)
			DTRACE_PROBE1(app, begin, -i);
		require(write(handed[1], &id, sizeof id) > 0, "write");
	}
	close(handed[1]);
	pthread_join(thread, NULL);
}

#define IS(name) (strcmp(scenario, name) == 0)

FRAME static void call(const char *scenario, int i)
{
	static void (*volatile pointer)(int) = pointed_tail;
	if (IS("plain"))
		plain(i);
	if (IS("recursive"))
		recursive(i);
	if (IS("direct_tail"))
		direct_tail(i);
	if (IS("plt_tail"))
		plt_tail(i);
	if (IS("indirect_tail"))
		indirect_tail(i);
	if (IS("pointed_tail"))
		pointer(i);
	if (IS("ping"))
		ping(i);
	if (IS("jumping") && !setjmp(escape))
		jumping(i);
	if (IS("guarded"))
		guarded(i);
	if (IS("with_cold"))
		sink = with_cold(i);
	if (IS("cloned"))
		cloned(i, NAP_US, &request_id);
	if (IS("chosen"))
		chosen(i);
	if (IS("sometimes_inlined"))
		sometimes_inlined(i);
	if (IS("always_inlined"))
		always_inlined(i);
	if (IS("in_table"))
		i % 2 ? call_directly(0, i) : table[0](i);
	if (IS("loaded"))
		i % 2 ? call_directly(1, i) : apply(loaded, i);
	if (IS("jumped_to"))
		i % 2 ? call_directly(2, i) : jumper(i);
	if (IS("syscalls")) {
		syscall(SYS_getppid);
		usleep(NAP_US);
		syscall(SYS_getpgid, 0);
	}
}

/* Prints how long each call took. The pause between calls is as long again. */
static void run(const char *scenario)
{
	for (int i = 0; i < CALLS; i++) {
		long took_ns = 0;
		MEASURE(took_ns, call(scenario, i));
		printf("%ld\n", took_ns);
		fflush(stdout);
		poll(NULL, 0, NAP_US / 1000);
	}
}

int main(int count, char **words)
{
	const char *scenario = words[count - 1];
	if (IS("usdt")) {
		hand_over();
	} else if (IS("hot")) {
		for (int i = 0; i < 20000; i++)
			empty(i);
	} else if (IS("tree")) {
		for (int i = 0; i < CALLS; i++) {
			tree(11);
			usleep(NAP_US);
		}
	} else if (IS("forever")) {
		for (;;)
			run("plain");
	} else if (IS("fork")) {
		for (int i = 0; i < 3; i++)
			if (fork() == 0)
				run("plain"), _exit(0);
		while (wait(NULL) > 0)
			;
	} else {
		run(scenario);
	}
	return 0;
}
