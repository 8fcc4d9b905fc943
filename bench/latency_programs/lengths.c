/* Calls of many lengths, each within 20% of the microseconds in its name, in random order from one call site. */
#include "program.h"

#define LENGTHS(X) X(100) X(250) X(500) X(1000) X(1500) X(2000) X(3000) X(5000) X(10000)

#define SPIN(ns)                                                                                                       \
	for (long until_ns = wall_ns() + (long)(ns); wall_ns() < until_ns;)                                            \
		for (int step = 0; step < 2000; step++)                                                                \
	__asm__ volatile("")

#define DEFINE(us)                                                                                                     \
	FRAME static void lasts_##us(void)                                                                             \
	{                                                                                                              \
		SPIN((us) * (800 + 400 * drand48()));                                                                  \
	}
#define NAME(us) lasts_##us,

LENGTHS(DEFINE)

int main(void)
{
	void (*functions[])(void) = { LENGTHS(NAME) };
	const long count = sizeof functions / sizeof *functions;
	srand48(getpid());
	for (int round = 0; round < 150; round++) {
		for (long i = 0; i < count; i++) {
			long chosen = i + lrand48() % (count - i);
			void (*function)(void) = functions[chosen];
			functions[chosen] = functions[i];
			functions[i] = function;
			function();
		}
		SPIN(1e6 + 1e6 * drand48());
	}
}
