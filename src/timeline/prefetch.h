#pragma once

/* For a function that only prefetches. GCC takes it for one without effect, and drops any call that it has not inlined.
 */
#define PREFETCHER static inline __attribute__((always_inline)) void

enum {
	CACHE_LINE_SIZE = 64
};
