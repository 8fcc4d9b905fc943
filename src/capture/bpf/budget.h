/*
 * The stack budget. While a CPU's eager budget lasts, every wait and waker gets a stack at once. Past it, the choice
 * is deferred until the wait's length is known: a wait of a quantum or more gets one, and a shorter wait gets one with
 * the chance length / quantum. The quantum doubles while those stacks exceed a budget of their own.
 */
#pragma once

#include "capture/bpf/rings.h"

enum {
	BASE_QUANTUM_NS = 1000000,
	MAX_QUANTUM_SHIFT = 7,
	BURST_NS = 200000000, /* How much unused budget a CPU may save up. */
	QUANTUM_PATIENCE_NS = 20000000,
	BYTES_PER_COST = 16 << 10,
};

/* Set by the recorder while it is falling behind. */
volatile bool overloaded = false;

static __always_inline bool is_crowded(const struct raw_cpu *cpu)
{
	return overloaded || ring_used(&cpu->stacks) > settings.stack_ring_size / 2;
}

static __always_inline bool budget_allows(const struct raw_cpu *cpu, uint64_t spent_ns, uint64_t now_ns)
{
	return spent_ns <= now_ns && !is_crowded(cpu);
}

static __always_inline void budget_charge(uint64_t *spent_ns, uint64_t now_ns, uint32_t bytes, uint32_t divisor)
{
	uint64_t from_ns = *spent_ns + BURST_NS > now_ns ? *spent_ns : now_ns - BURST_NS;
	*spent_ns = from_ns + (uint64_t)settings.stack_cost_ns * (BYTES_PER_COST + bytes) / BYTES_PER_COST / divisor;
}

static __always_inline void charge_eager(struct raw_cpu *cpu, uint64_t now_ns, uint32_t bytes)
{
	budget_charge(&cpu->eager_spent_ns, now_ns, bytes, 1);
}

/* Deferred stacks tell more than eager ones, so they get three times the budget. Its debt is bounded. */
static __always_inline void charge_deferred(struct raw_cpu *cpu, uint64_t now_ns, uint32_t bytes)
{
	if (cpu->deferred_spent_ns < now_ns + QUANTUM_PATIENCE_NS)
		budget_charge(&cpu->deferred_spent_ns, now_ns, bytes, 3);
}

static __always_inline uint32_t current_quantum_ns(struct raw_cpu *cpu, uint64_t now_ns)
{
	if (now_ns - cpu->quantum_changed_ns > QUANTUM_PATIENCE_NS) {
		if (cpu->deferred_spent_ns + BURST_NS < now_ns && !is_crowded(cpu))
			cpu->quantum_shift /= 2;
		else if (!budget_allows(cpu, cpu->deferred_spent_ns, now_ns) && cpu->quantum_shift < MAX_QUANTUM_SHIFT)
			cpu->quantum_shift++;
		cpu->quantum_changed_ns = now_ns;
	}
	return BASE_QUANTUM_NS << cpu->quantum_shift;
}
