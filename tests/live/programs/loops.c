/*
 * Loops of several shapes, made of small functions, whose instructions a simulated counter is run over.
 * It stops itself just before the loop, for the tracer. Usage: loops NUMBER
 */
#include "program.h"

#include <signal.h>

#define LOOP(name) FRAME static uint64_t name(const Arc *arcs, long count)

enum {
	ARC_COUNT = 1 << 12
};

typedef struct Arc {
	const struct Arc *tail, *head;
	long cost, potential;
	unsigned kind;
} Arc;

INLINED long reduced_cost(const Arc *arc)
{
	return arc->cost - arc->tail->potential + arc->head->potential;
}

INLINED uint64_t scramble(uint64_t value)
{
	value = (value ^ value >> 31) * 0x9e3779b97f4a7c15;
	return value ^ value >> 29;
}

INLINED uint64_t reduce(uint64_t value, const Arc *arc)
{
	return value % (arc->cost | 1) + value / 7;
}

INLINED uint64_t climb(uint64_t sum, const Arc *arc)
{
	return sum + arc->tail->tail->head->potential;
}

FRAME static uint64_t weigh(const Arc *arc)
{
	return arc->head->cost * 3 + arc->tail->cost;
}

FRAME static uint64_t settle(const Arc *arc, uint64_t sum)
{
	return arc->kind % 4 ? scramble(sum) : sum + weigh(arc);
}

FRAME static uint64_t fold(const Arc *arc, uint64_t sum)
{
	return reduce(sum, arc);
}

LOOP(straight)
{
	uint64_t sum = 0;
	for (long i = 0; i < count; i++)
		sum = reduce(scramble(sum + reduced_cost(&arcs[i])), &arcs[i]);
	return sum;
}

LOOP(two_ways)
{
	uint64_t sum = 0;
	for (long i = 0; i < count; i++)
		sum = arcs[i].kind % 3 ? climb(sum, &arcs[i]) : scramble(scramble(sum));
	return sum;
}

LOOP(pricing)
{
	uint64_t sum = 0;
	for (long i = 0; i < count; i++)
		if (arcs[i].kind % 4 && reduced_cost(&arcs[i]) < 300)
			sum = scramble(sum + weigh(&arcs[i]));
	return sum;
}

LOOP(three_choices)
{
	uint64_t sum = 0;
	for (long i = 0; i < count; i++) {
		if (arcs[i].kind & 1)
			sum = climb(sum, &arcs[i]);
		if (arcs[i].kind & 6)
			sum = scramble(sum);
		if (arcs[i].cost < 200)
			sum = reduce(sum, &arcs[i]);
	}
	return sum;
}

LOOP(through_calls)
{
	uint64_t sum = 0;
	for (long i = 0; i < count; i++)
		sum = settle(&arcs[i], sum) + weigh(arcs[i].head);
	return sum;
}

LOOP(through_pointers)
{
	static uint64_t (*volatile const steps[])(const Arc *, uint64_t) = { settle, fold };
	uint64_t sum = 0;
	for (long i = 0; i < count; i++)
		sum = climb(steps[arcs[i].cost & 1](&arcs[i], sum), &arcs[i]);
	return sum;
}

LOOP(dispatch)
{
	uint64_t sum = 0;
	for (long i = 0; i < count; i++) {
		switch (arcs[i].kind % 7) {
		case 0:
			sum = climb(sum, &arcs[i]);
			break;
		case 1:
			sum = scramble(sum);
			break;
		case 2:
			sum = reduce(sum, &arcs[i]);
			break;
		case 3:
			sum += reduced_cost(&arcs[i]);
			break;
		case 4:
			sum ^= weigh(&arcs[i]);
			break;
		default:
			sum++;
		}
	}
	return sum;
}

LOOP(nested)
{
	uint64_t sum = 0;
	for (long i = 0; i < count; i++) {
		unsigned rounds = 2 + arcs[i].kind % 5;
		do
			sum = climb(scramble(sum), &arcs[i + rounds]);
		while (--rounds);
		sum = reduce(sum, &arcs[i]);
	}
	return sum;
}

/* Its paths come in long runs, not at random. */
LOOP(in_phases)
{
	uint64_t sum = 0;
	for (long i = 0; i < count; i++)
		sum = i % 100 < 70 ? scramble(sum + reduced_cost(&arcs[i])) : reduce(climb(sum, &arcs[i]), &arcs[i]);
	return sum;
}

LOOP(rare_way)
{
	uint64_t sum = 0;
	for (long i = 0; i < count; i++) {
		sum += reduced_cost(&arcs[i]);
		if (arcs[i].cost < 60)
			sum = fold(&arcs[i], scramble(sum));
	}
	return sum;
}

int main(int argc, char **argv)
{
	static uint64_t (*const loops[])(const Arc *, long) = {
		straight,         two_ways, pricing, three_choices, through_calls,
		through_pointers, dispatch, nested,  in_phases,     rare_way,
	};
	static Arc arcs[ARC_COUNT];
	unsigned long number = argc > 1 ? strtoul(argv[1], NULL, 10) : -1UL;
	require(number < sizeof loops / sizeof *loops, "no such loop");
	for (Arc *arc = arcs; arc < arcs + ARC_COUNT; arc++)
		*arc = (Arc){ &arcs[random() % ARC_COUNT], &arcs[random() % ARC_COUNT], random() % 1000,
			      random() % 1000, random() };
	raise(SIGSTOP);
	return !loops[number](arcs, ARC_COUNT - 8);
}
