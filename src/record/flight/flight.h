/* The flight recorder. It keeps a Window, and writes it when asked or when an execution was slow. */
#pragma once

#include "record/flight/dumps.h"

typedef struct Flight Flight;

typedef void (*Notifier)(bool is_warning, const char *message);

/* Takes over `dumps`. `trigger_ns` may be 0. */
Flight *flight_new(Dumps *dumps, int64_t window_ns, int64_t trigger_ns, bool by_requests, Notifier notify);
void flight_free(Flight *flight);

/* It stays the flight recorder's. */
TraceWriter *flight_writer(const Flight *flight);

/* How often the writer must be flushed. */
int64_t flight_flush_interval_ns(const Flight *flight);

/* For how long the writer's ids must hold. */
int64_t flight_memory_ns(const Flight *flight);

/* These follow the writer: each event, and each flush. `renews` and the result are as for EmitterHooks. */
void flight_see_event(Flight *flight, const Event *event);
TraceCopier *flight_see_flush(Flight *flight, int64_t time_ns, bool renews);

/* The window is written at the next flush. Safe on any thread. */
void flight_request(Flight *flight);

/* Writes the last window, and returns the file's name. */
const char *flight_finish(Flight *flight, GError **error);
