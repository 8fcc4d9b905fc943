/* Names of generated code, from the /tmp/perf-PID.map file that a JIT compiler appends to. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct PerfMap PerfMap;

/* Takes over `fd`. */
PerfMap *perf_map_new(int fd);
void perf_map_free(PerfMap *map);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PerfMap, perf_map_free)

/* Reads the lines added since the last call. */
void perf_map_refresh(PerfMap *map);

/* The newest entry that covers the address, or NULL. */
const char *perf_map_find(PerfMap *map, uint64_t address, uint64_t *start, uint64_t *size);

/* Whether the address has just passed from one function to another. Entries carry no time, so either may have run. */
bool perf_map_is_doubtful(PerfMap *map, uint64_t address);
