/* Unwinds this very process, through the system's libc. */
#include "live/programs/program.h"
#include "support/process_code.h"

#include <pthread.h>
#include <signal.h>
#include <ucontext.h>
#include <unistd.h>

static char *found; /* The last whole stack, or NULL. */

static FRAME void capture(void)
{
	static UnwoundStack stack;
	g_autoptr(ProcessCode) code = process_code_new(getpid());
	g_autoptr(Unwinder) unwinder = unwinder_new();
	UnwindInput input = process_code_own_stack(code);
	unwinder_walk(unwinder, &input, &stack);
	g_free(found);
	found = stack.whole ? process_code_names(&stack) : NULL;
}

static void expect(const char *pattern)
{
	g_assert_nonnull(found);
	if (!g_pattern_match_simple(pattern, found))
		g_test_fail_printf("%s is not %s", found, pattern);
}

static FRAME void handler(G_GNUC_UNUSED int number)
{
	capture();
}

static FRAME void test_signal_handler(void)
{
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = handler }, NULL);
	raise(SIGUSR1);
	expect("* capture handler * raise test_signal_handler * main * _start");
}

static FRAME void *thread_body(void *argument)
{
	capture();
	return argument;
}

static void test_thread(void)
{
	pthread_t thread;
	g_assert_cmpint(pthread_create(&thread, NULL, thread_body, NULL), ==, 0);
	pthread_join(thread, NULL);
	expect("* capture thread_body *");
}

static FRAME void coroutine(void)
{
	capture();
}

static void test_makecontext(void)
{
	static char coroutine_stack[1 << 20];
	static ucontext_t there, here;
	getcontext(&there);
	there.uc_stack = (stack_t){ .ss_sp = coroutine_stack, .ss_size = sizeof coroutine_stack };
	there.uc_link = &here;
	makecontext(&there, coroutine, 0);
	swapcontext(&here, &there);
	expect("* capture coroutine *");
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/own-stack/signal-handler", test_signal_handler);
	g_test_add_func("/own-stack/thread", test_thread);
	g_test_add_func("/own-stack/makecontext", test_makecontext);
	return g_test_run();
}
