/* Phases whose branches run at very different rates: from a tight loop to a chain of cache misses. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define KEEP __attribute__((noinline))

enum {
	LINKS = 1 << 23
};

static uint32_t links[LINKS];

static uint64_t next_random(uint64_t state)
{
	return state * 6364136223846793005U + 1442695040888963407U;
}

KEEP static uint64_t tight_loop(uint64_t sum, long turns)
{
	for (long i = 0; i < turns; i++)
		sum = (sum ^ i) + (sum >> 3);
	return sum;
}

KEEP static uint64_t add(uint64_t x)
{
	return x + 7;
}

KEEP static uint64_t mix(uint64_t x)
{
	return x ^ (x >> 5);
}

KEEP static uint64_t small_calls(uint64_t sum, long turns)
{
	static uint64_t (*volatile const steps[])(uint64_t) = { add, mix };
	for (long i = 0; i < turns; i++)
		sum = steps[(i >> 4) & 1](sum);
	return sum;
}

KEEP static uint64_t unpredictable(uint64_t sum, long turns)
{
	for (uint64_t random = sum; turns-- > 0; random = next_random(random))
		if (random >> 63)
			sum = add(sum);
	return sum;
}

KEEP static uint64_t chase(uint64_t sum, long turns)
{
	uint32_t at = sum % LINKS;
	for (long i = 0; i < turns; i++)
		at = links[at];
	return sum + at;
}

int main(int argc, char **argv)
{
	uint64_t sum = 1;
	for (uint32_t i = 0; i < LINKS; i++)
		links[i] = next_random(i) % LINKS;
	for (long rounds = argc > 1 ? strtol(argv[1], NULL, 10) : 1; rounds > 0; rounds--) {
		sum = tight_loop(sum, 150000000);
		sum = small_calls(sum, 60000000);
		sum = unpredictable(sum, 25000000);
		sum = chase(sum, 2000000);
	}
	printf("%lx\n", sum);
}
