/*
 * Keeps each file's sites planted for the processes that map it. One thread at a time.
 *
 * A probe for all processes is in place before any fork or exec, but it also traps strangers that run the file. So it
 * serves only for files that the target seems to have to itself. Any other file is confined: probed process by process.
 */
#pragma once

#include "capture/target/target.h"
#include "record/markers/files.h"
#include "record/markers/hooks.h"

typedef struct Coverage Coverage;

Coverage *coverage_new(MarkerHooks *hooks, const Target *target);

/* Removes all probes. */
void coverage_free(Coverage *coverage);

/* Notes that a process maps the file, or soon will. `file` may be NULL. */
void coverage_add(Coverage *coverage, int32_t pid, MarkedFile *file);

/* Plants what the process lacks. `late` becomes a file in which executions can begin only from now on, or NULL. */
bool coverage_plant(Coverage *coverage, int32_t pid, const MarkedFile **late, GError **error);

/* Drops processes that have ended, and confines files that a stranger ran. */
bool coverage_tidy(Coverage *coverage, GError **error);
