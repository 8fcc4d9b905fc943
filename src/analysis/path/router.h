/* Private to the routes: legs are appended in the order of time, and each begins where the last one ended. */
#pragma once

#include "analysis/path/route.h"

typedef struct {
	const Timeline *timeline;
	const Traffic *traffic; /* NULL for a marked execution. */
	GArray *legs;
	uint8_t depth;
	int64_t at_ns; /* The legs so far reach to here. */
	int64_t end_ns;
} Router;

/* Adds a leg up to this time, if that leaves it any length. */
bool router_extend(Router *router, int64_t until_ns, Leg leg);

/* Goes on in the request that the peer made of the call, if that is recorded. */
bool router_follow_call(Router *router, TransferId reply, int64_t until_ns, Leg wait);

/* Goes to the end with the goroutine that the thread ran then. False, with no legs, unless it ran an unfollowed one. */
bool router_follow_task(Router *router, ThreadId thread, int64_t at_ns);
