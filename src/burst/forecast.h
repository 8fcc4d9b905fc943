/* What to translate next: code that is known to run, then what that calls, then what those callees call. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
	uint64_t address;
	unsigned distance; /* In calls, from code that is known to run. */
	uint64_t max_size; /* A larger function is not worth the chance that it runs. */
} Guess;

typedef struct Forecast Forecast;

Forecast *forecast_new(void);
void forecast_free(Forecast *forecast);

/* Code that is known to run. */
void forecast_add(Forecast *forecast, uint64_t address);

/* The callees (uint64_t) of a function that has just been translated. */
void forecast_add_callees(Forecast *forecast, uint64_t function, unsigned distance, const GArray *callees);

/* Control has reached an address. If that is a function that was only guessed at, its callees come nearer. */
void forecast_confirm(Forecast *forecast, uint64_t address);

/* The nearest that is left, or without `may_guess` one that is known to run. */
bool forecast_take(Forecast *forecast, bool may_guess, Guess *guess);
