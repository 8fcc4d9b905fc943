#include "capture/perf/throttling.h"

#include "os/procfs.h"

unsigned throttling_limit_hz(void)
{
	int64_t limit_hz = procfs_kernel_setting("perf_event_max_sample_rate", INT32_MAX);
	return CLAMP(limit_hz, 1, INT32_MAX);
}

/* The limit holds for each tick, and a rate just below it still puts too many samples into some. */
unsigned throttling_safe_hz(void)
{
	unsigned limit_hz = throttling_limit_hz();
	return limit_hz - limit_hz / 4;
}
