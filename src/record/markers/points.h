/* The points that the user named. */
#pragma once

#include "base/error.h"
#include "capture/bpf/marker_sites.h"

typedef enum {
	POINT_NONE,
	POINT_FUNCTION,
	POINT_USDT,
	POINT_SYSCALL,
} PointKind;

typedef struct {
	PointKind kind;
	char *text; /* As typed. */
	char *name; /* The function, or PROVIDER:NAME. */
	char *file; /* The only file to look in, or NULL. */
	long syscall;
	bool is_keyed; /* By --key. A USDT probe has a key even without. */
	unsigned key_argument;
	struct marker_point events;
} MarkerPoint;

typedef struct {
	MarkerPoint at[MARKER_POINT_COUNT];
	char *description; /* What an execution is, in words. */
} MarkerPoints;

/* Takes either `execution`, or `begin` and `end`. Clear `points` even after a failure. */
bool marker_points_parse(MarkerPoints *points, const char *execution, const char *begin, const char *end,
                         GError **error);
/* `key` is argN, or argN,argM where the two points differ. Call it after parsing `begin` and `end`. */
bool marker_points_set_key(MarkerPoints *points, const char *key, GError **error);
void marker_points_clear(MarkerPoints *points);

typedef enum {
	MATCH_NONE,
	MATCH_LAST_PART, /* `handle` for Server::handle or main.handle. */
	MATCH_WHOLE,
} NameMatch;

/* `name` is demangled. Template arguments count only if the user gave some. */
NameMatch marker_point_match(const MarkerPoint *point, const char *name, const char *symbol_name);

/* The least result of the syscall with which an execution begins. */
long marker_point_least_result(const MarkerPoint *point);
