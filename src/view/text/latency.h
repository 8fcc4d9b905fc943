#pragma once

#include "analysis/calls/calls.h"
#include "base/units.h"

#include <stdio.h>

/* `arguments` are the file and filters, for suggested commands. */
void latency_print(const Latency *latency, const char *arguments, FILE *out);
void latency_print_json(const Latency *latency, FILE *out);

/* The part of latency_print() for a result with a baseline. */
void latency_print_changes(const Latency *latency, FILE *out);

/* "main > serve > read": the program's own functions, each entry into other code, and the last. */
char *latency_route(const ContextTree *tree, ContextId context);

/* The number of calls, marked with ~ if it is in doubt. */
ShortText latency_call_count(const ContextLatency *sums);
