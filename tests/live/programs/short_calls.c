/* 18,000 calls of `brief`, each far shorter than a sample period. The argument says how they are made. */
#include "program.h"

#include <string.h>

enum {
	BATCHES = 60,
	BATCH_SIZE = 300,
	STEPS = 20000,
};

#define SPIN(steps)                                                                                                    \
	for (int step_ = 0; step_ < (steps); step_++)                                                                  \
	__asm__ volatile("")

static volatile int batch_size = BATCH_SIZE;

FRAME static void brief(void)
{
	SPIN(2 * STEPS);
}

FRAME static void other(int steps)
{
	SPIN(steps);
}

FRAME static void wrapper(void)
{
	brief();
}

INLINED void brief_inlined(void)
{
	SPIN(2 * STEPS);
}

/* Some batches are far longer than most, though no call is. */
#define IN_BATCHES(statement)                                                                                          \
	for (int batch = 0; batch < BATCHES; batch++) {                                                                \
		for (int i = 0; i < (batch % 10 ? batch_size / 2 : batch_size * 11 / 2); i++)                          \
			(statement);                                                                                   \
		usleep(2000);                                                                                          \
	}

int main(int argc, char **argv)
{
	require(argc == 2, "usage");
	if (strcmp(argv[1], "batches") == 0)
		IN_BATCHES(brief())
	if (strcmp(argv[1], "wrapped") == 0)
		IN_BATCHES(wrapper())
	if (strcmp(argv[1], "alternating") == 0)
		IN_BATCHES((brief(), other(STEPS / 100)))
	if (strcmp(argv[1], "inlined") == 0)
		IN_BATCHES(brief_inlined())
}
