/* Probes at the points where executions begin and end. They write EVENT_MARKER into the capture's rings. */
#pragma once

#include "capture/target/target.h"
#include "record/flight/flight.h"

typedef struct {
	const char *execution; /* Either this, or the next two. */
	const char *begin;
	const char *end;
	const char *key;      /* Or NULL. */
	char *const *command; /* NULL when attaching. */
	Notifier notify;
} MarkerRequest;

typedef struct Markers Markers;

/* Refuses a point that is malformed. */
Markers *markers_new(const MarkerRequest *request, GError **error);
void markers_free(Markers *markers);

/* Call before target_start(). Refuses a point that the target cannot have. */
bool markers_start(Markers *markers, Capture *capture, const Target *target, TraceWriter *writer, GError **error);

/* A MappingWatcher, whose data is the Markers. */
void markers_see_mapping(int32_t pid, const CodeRegion *region, void *data);

/* Call after capture_stop(). Removes the probes, and records and gives any warnings. */
void markers_stop(Markers *markers, TraceWriter *writer);
