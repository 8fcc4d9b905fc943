/* Two threads that do little but wake each other. One waits in two places, briefly in one and longer in the other. */
#include "program.h"

#include <sys/resource.h>

enum {
	RARE_EVERY = 20
};
static int there[2], back[2];
static long rounds;

static void exchange(char job)
{
	require(write(there[1], &job, 1) == 1 && read(back[0], &job, 1) == 1, "pipe");
}

FRAME static void ask_often(void)
{
	exchange(0);
}

FRAME static void ask_rarely(void)
{
	exchange(1);
}

FRAME static void *answer(void *unused)
{
	char job = 0;
	for (long i = 0; i < rounds && read(there[0], &job, 1) == 1; i++) {
		for (long end_ns = wall_ns() + (job ? 300000 : 10000); wall_ns() < end_ns;)
			;
		require(write(back[1], &job, 1) == 1, "pipe");
	}
	return unused;
}

int main(int argc, char **argv)
{
	long often_ns = 0, rarely_ns = 0;
	rounds = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
	require(!pipe(there) && !pipe(back), "pipe");
	pthread_t thread = start_thread("answerer", answer, NULL);
	for (long i = 0; i < rounds; i++) {
		if (i % RARE_EVERY)
			MEASURE(often_ns, ask_often());
		else
			MEASURE(rarely_ns, ask_rarely());
	}
	pthread_join(thread, NULL);
	struct rusage usage;
	getrusage(RUSAGE_SELF, &usage);
	printf("{\"ask_often\": %ld, \"ask_rarely\": %ld, \"switches\": %ld}\n", often_ns, rarely_ns,
	       usage.ru_nvcsw + usage.ru_nivcsw);
}
