/*
 * The flight recorder. It holds a trace's definitions and its last few seconds of events in memory, compressed, and
 * on demand writes those events and what they use as a whole trace. The first one gets the output's name, and later
 * ones .2, .3 and so on.
 */
#pragma once

#include "os/output_file.h"
#include "trace/writer.h"

typedef struct Flight Flight;

typedef void (*Notifier)(bool is_warning, const char *message);

/* Takes over `output`. `trigger_ns` may be 0. */
Flight *flight_new(OutputFile *output, int64_t window_ns, int64_t trigger_ns, bool by_requests, Notifier notify);
void flight_free(Flight *flight);

/* It stays the flight recorder's. */
TraceWriter *flight_writer(const Flight *flight);

/* How often the writer must be flushed. */
int64_t flight_flush_interval_ns(const Flight *flight);

/* These follow the writer: each event, and each flush. */
void flight_see_event(Flight *flight, const Event *event);
void flight_see_flush(Flight *flight, int64_t time_ns);

/* The window is written at the next flush. Safe on any thread. */
void flight_request(Flight *flight);

/* Writes the last window, and returns the file's name. */
const char *flight_finish(Flight *flight, GError **error);
