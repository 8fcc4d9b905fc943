/*
 * Kernels that each spend a known time on one line, which ends in a comment with the kernel's name. Every kernel runs
 * without its stall and then with it, and the difference in CPU time is that line's true cost.
 *
 * Usage: stalls KERNEL [MILLISECONDS]
 */
#include "program.h"

#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>

#define KERNEL(name) FRAME static uint64_t name(Node *node, long steps, bool stalled)
#define OPAQUE(value) __asm__ volatile("" : "+r"(value))
#define STIR(sum, value) __asm__ volatile("xor %1, %0; rol $5, %0" : "+r"(sum) : "r"((uint64_t)(value)))
#define MULTIPLY(sum, times) __asm__ volatile(".rept " #times "; imul %0, %0; .endr" : "+r"(sum))
#define FRESH(field) (*(volatile __typeof__(field) *)&(field))

enum {
	SMALL_RING = 64,
	LARGE_RING = 1 << 21,
	CHUNK_SIZE = 1 << 16,
	PAGE_SIZE = 4096,
};

typedef struct Node {
	struct Node *next;
	struct Node *(*visit)(struct Node *node);
	long mark;
	char padding[40];
} Node;

INLINED Node *follow(Node *node)
{
	return FRESH(node->next); /* inlined */
}

KERNEL(inlined)
{
	uint64_t sum = stalled;
	for (long i = 0; i < steps; i++) {
		node = follow(node);
		STIR(sum, node);
	}
	return sum;
}

FRAME static Node *fetch(Node *node)
{
	return FRESH(node->next); /* before_return */
}

KERNEL(before_return)
{
	uint64_t sum = stalled;
	for (long i = 0; i < steps; i++) {
		node = fetch(node);
		STIR(sum, node);
	}
	return sum;
}

FRAME static Node *pass(Node *node)
{
	return node;
}

KERNEL(before_call)
{
	for (long i = 0; i < steps; i++) {
		node = FRESH(node->next); /* before_call */
		node = pass(node);
	}
	return (uint64_t)node + stalled;
}

/* The comparison misses, and the processor fuses it with the branch. */
KERNEL(before_branch)
{
	uint64_t sum = stalled;
	for (long i = 0; i < steps; i++) {
		if (node->mark == i) /* before_branch */
			STIR(sum, i);
		OPAQUE(node);
		node = FRESH(node->next);
		STIR(sum, node);
	}
	return sum;
}

KERNEL(before_join)
{
	uint64_t sum = stalled;
	for (long i = 0; i < steps; i++) {
		if (__builtin_expect_with_probability(i & 1, 0, 0.5))
			STIR(sum, i);
		else
			node = FRESH(node->next); /* before_join */
		STIR(sum, node);
	}
	return sum;
}

/* One step in sixteen misses, so counts of the edges into the join would blame the other side. */
KERNEL(rare_before_join)
{
	uint64_t sum = stalled;
	for (long i = 0; i < steps; i++) {
		if (__builtin_expect(i % 16 == 0, 1))
			node = FRESH(node->next); /* rare_before_join */
		STIR(sum, node);
	}
	return sum;
}

/* The miss is the last thing before an inner loop, whose head is a join. */
KERNEL(before_loop)
{
	uint64_t sum = stalled;
	for (long i = 0; i < steps; i++) {
		long rounds = 3;
		OPAQUE(rounds);
		node = FRESH(node->next); /* before_loop */
		do
			STIR(sum, node);
		while (--rounds);
	}
	return sum;
}

FRAME static Node *advance(Node *node)
{
	OPAQUE(node);
	return FRESH(node->next);
}

KERNEL(indirect_call)
{
	for (long i = 0; i < steps; i++)
		node = node->visit(node); /* indirect_call */
	return (uint64_t)node + stalled;
}

/* The jump of a tail call misses, in a function that no stack shows. */
__attribute__((noinline)) static Node *forward(Node *node)
{
	return node->visit(node); /* tail_call */
}

KERNEL(tail_call)
{
	for (long i = 0; i < steps; i++)
		node = forward(node);
	return (uint64_t)node + stalled;
}

KERNEL(in_switch)
{
	uint64_t sum = stalled;
	for (long i = 0; i < steps; i++) {
		switch (i % 6) {
		case 0:
			STIR(sum, 1);
			break;
		case 1:
			STIR(sum, i);
			break;
		case 2:
			node = FRESH(node->next); /* in_switch */
			__attribute__((fallthrough));
		case 3:
			STIR(sum, node);
			break;
		case 4:
			STIR(sum, steps);
			break;
		default:
			STIR(sum, 5);
		}
	}
	return sum;
}

KERNEL(divide)
{
	uint64_t sum = (uint64_t)node, divisor = 3;
	OPAQUE(divisor);
	for (long i = 0; i < steps; i++) {
		if (stalled)
			sum = (sum | 1UL << 63) / divisor; /* divide */
		STIR(sum, i);
	}
	return sum;
}

KERNEL(locked_add)
{
	uint64_t sum = 0;
	for (long i = 0; i < steps; i++) {
		if (stalled)
			sum += __atomic_exchange_n(&node->mark, -1, __ATOMIC_SEQ_CST); /* locked_add */
		STIR(sum, i);
	}
	return sum;
}

KERNEL(rep_movsb)
{
	static char from[CHUNK_SIZE], to[CHUNK_SIZE];
	uint64_t sum = (uint64_t)node;
	for (long i = 0; i < steps; i += 256) {
		char *source = from, *target = to;
		long size = stalled ? CHUNK_SIZE : 0;
		__asm__ volatile("rep movsb" : "+S"(source), "+D"(target), "+c"(size) : : "memory"); /* rep_movsb */
		STIR(sum, i);
	}
	return sum;
}

/* The controls. A line of many instructions keeps its samples without any correction. */
KERNEL(long_line)
{
	uint64_t sum = (uint64_t)node;
	for (long i = 0; i < steps; i++) {
		MULTIPLY(sum, 40);
		if (stalled)
			MULTIPLY(sum, 80); /* long_line */
		MULTIPLY(sum, 40);
	}
	return sum;
}

KERNEL(tight_loop)
{
	uint64_t sum = (uint64_t)node;
	for (long i = 0; i < steps; i += 256) {
		long rounds = stalled ? 4096 : 1;
		node = FRESH(node->next);
		__asm__ volatile("1: add %1, %0; dec %1; jnz 1b" : "+r"(sum), "+r"(rounds)); /* tight_loop */
	}
	return sum;
}

FRAME static uint64_t grind(uint64_t sum)
{
	MULTIPLY(sum, 100); /* whole_callee */
	return sum;
}

KERNEL(whole_callee)
{
	uint64_t sum = (uint64_t)node;
	for (long i = 0; i < steps; i++) {
		MULTIPLY(sum, 50);
		if (stalled)
			sum = grind(sum);
	}
	return sum;
}

/* The loads hit the cache, and must not draw the time of the long line that shares their joins. */
KERNEL(beside_loads)
{
	uint64_t sum = 0;
	for (long i = 0; i < steps; i++) {
		if (stalled && i & 1)
			MULTIPLY(sum, 60); /* beside_loads */
		else
			node = FRESH(node->next);
		STIR(sum, node);
	}
	return sum;
}

static Node *random_ring(long count)
{
	Node *nodes = aligned_alloc(sizeof(Node), count * sizeof(Node));
	require(nodes != NULL, "aligned_alloc");
	for (long i = 0; i < count; i++)
		nodes[i] = (Node){ .next = &nodes[i], .visit = advance, .mark = -1 };
	for (long i = count - 1; i > 0; i--) {
		Node *other = &nodes[random() % i], *kept = nodes[i].next;
		nodes[i].next = other->next;
		other->next = kept;
	}
	return nodes;
}

typedef struct {
	const char *name;
	uint64_t (*run)(Node *node, long steps, bool stalled);
	bool misses;
} Kernel;

#define ENTRY(name, misses)                                                                                            \
	{                                                                                                              \
#name, name, misses                                                                                    \
	}

static const Kernel kernels[] = {
	ENTRY(inlined, true),       ENTRY(before_return, true),    ENTRY(before_call, true), ENTRY(before_branch, true),
	ENTRY(before_join, true),   ENTRY(rare_before_join, true), ENTRY(before_loop, true), ENTRY(indirect_call, true),
	ENTRY(tail_call, true),     ENTRY(in_switch, true),        ENTRY(divide, false),     ENTRY(locked_add, false),
	ENTRY(rep_movsb, false),    ENTRY(long_line, false),       ENTRY(tight_loop, false), ENTRY(whole_callee, false),
	ENTRY(beside_loads, false),
};

static long time_ns(const Kernel *kernel, Node *ring, long steps, bool stalled)
{
	long start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	kernel->run(ring, steps, stalled);
	return clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
}

int main(int argc, char **argv)
{
	const Kernel *kernel = kernels, *end = kernels + sizeof kernels / sizeof *kernels;
	while (argc > 1 && kernel < end && strcmp(kernel->name, argv[1]) != 0)
		kernel++;
	require(argc > 1 && kernel < end, "no such kernel");
	long wanted_ns = (argc > 2 ? strtol(argv[2], NULL, 10) : 500) * 1000000;

	Node *small = random_ring(SMALL_RING), *large = kernel->misses ? random_ring(LARGE_RING) : small;
	long plain_ns = 0, stalled_ns = 0;
	while (stalled_ns < wanted_ns) {
		plain_ns += time_ns(kernel, small, 1 << 18, false);
		stalled_ns += time_ns(kernel, kernel->misses ? &large[random() % LARGE_RING] : small, 1 << 18, true);
	}
	printf("{\"stall_ns\":%ld,\"kernel_ns\":%ld}\n", stalled_ns - plain_ns, stalled_ns + plain_ns);
}
