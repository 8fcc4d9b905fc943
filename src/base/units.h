/* Times, counts and shares as people read and type them. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define NS_PER_US INT64_C(1000)
#define NS_PER_MS INT64_C(1000000)
#define NS_PER_S INT64_C(1000000000)

/* Returned by value, so that `format_time(ns).text` can stand in an argument list. */
typedef struct {
	char text[32];
} ShortText;

ShortText format_time(int64_t ns);                 /* 12.4 ms */
ShortText format_count(uint64_t count);            /* 12,400 */
ShortText format_estimate(double count);           /* 7.5, 12.4 k, 3.00 M */
ShortText format_share(double part, double whole); /* 62%, 4.1%, <0.1% */

/* Reads 500us, 1.5 ms, 2s or 3m. A bare number counts in `bare_unit_ns`; with 0 there, it is refused. */
bool parse_time(const char *text, int64_t bare_unit_ns, int64_t *ns, GError **error);

/* For comparison functions: -1, 0 or 1. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
