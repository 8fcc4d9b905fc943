/* Edge counts for comparing the translator with an oracle that shares no code with it. */
#pragma once

#include "burst/translator/code_cache.h"

typedef struct {
	GHashTable *edges; /* "kind from to" to a count. */
	uint64_t bytes;    /* Of all instructions run, but for system calls. */
} FlowCounts;

FlowCounts flow_counts_new(void);
void flow_counts_clear(FlowCounts *counts);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(FlowCounts, flow_counts_clear)

/* The oracle: one single step from `from`, where these bytes are, to `to`. */
void flow_counts_add_step(FlowCounts *counts, const uint8_t *bytes, uint64_t from, uint64_t to);

void flow_counts_add(FlowCounts *counts, const TransferCount *transfer);

/* Prints the differences, and returns how many there are. */
unsigned flow_counts_compare(const FlowCounts *expected, const FlowCounts *actual);
