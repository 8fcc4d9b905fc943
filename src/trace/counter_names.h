/* perf spells one event in many ways: cycles, cpu-cycles:u, cpu_core/cycles:Pu/, cpu/cycles,period=1000/pp. */
#pragma once

#include <stdbool.h>

typedef struct {
	char pmu[32];   /* Or "". */
	char event[96]; /* Without the PMU, terms and modifiers, and in its usual spelling. */
	bool in_user, in_kernel;
	bool counts_cycles;
	bool is_clock; /* It counts nanoseconds. */
} CounterName;

CounterName counter_name_parse(const char *name);

/* Whether both count the same event, but on other kinds of core or in other modes, so that they add up. */
bool counter_names_complement(const CounterName *a, const CounterName *b);
