#include "burst/slowdown.h"

/* Fitted on the machine and programs that docs/bursts.md names. Their error shows in the overlap reported there. */
#define COLD_BLOCK_NS 150.0 /* Its first run in a burst finds the copy in no cache and no predictor. */
#define BLOCK_NS 0.1
#define CALL_AND_RETURN_NS 2.4
#define INDIRECT_NS 2.2

/* Neither a faster machine nor a very short burst may get a weight without bounds. */
#define MAX_SLOWDOWN 2.6
#define MIN_TRANSLATED_NS 2000

double slowdown_native_ns(const Edge *edges, size_t count, int64_t translated_ns)
{
	static const double each_run_ns[EDGE_KIND_COUNT] = {
		[EDGE_BLOCK] = BLOCK_NS,
		[EDGE_CALL] = CALL_AND_RETURN_NS,
		[EDGE_INDIRECT_JUMP] = INDIRECT_NS,
		[EDGE_INDIRECT_CALL] = CALL_AND_RETURN_NS + INDIRECT_NS,
	};
	double total_ns = MAX(translated_ns, MIN_TRANSLATED_NS), added_ns = 0;
	for (const Edge *edge = edges; edge < edges + count; edge++)
		added_ns += edge->observed * each_run_ns[edge->kind] + (edge->kind == EDGE_BLOCK ? COLD_BLOCK_NS : 0);
	return MAX(total_ns - added_ns, total_ns / MAX_SLOWDOWN);
}
