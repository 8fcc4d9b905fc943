/* How much time a counted cycle stands for, judged by the samples themselves. */
#pragma once

#include "base/id_table.h"
#include "import/import.h"

/* Of one event. Start from zeroes. */
typedef struct {
	GArray *rates;        /* double: nanoseconds for each unit, between two samples of one thread. */
	IdTable last_sampled; /* By thread: a time in nanoseconds, modulo 2^32. */
} CycleRate;

/* A `period` of 0 is unknown, and makes the unit one sample. */
void cycle_rate_observe(CycleRate *rate, int32_t tid, uint64_t time_ns, uint64_t period);

/* 0 if there are too few samples to tell. */
double cycle_rate_ns(CycleRate *rate);
#define GUESSED_CYCLE_NS (1.0 / 3)
#define GUESSED_CYCLE_NOTE "There are too few samples to measure the CPU's speed, so cycles became time at 3 GHz."

void cycle_rate_clear(CycleRate *rate);
