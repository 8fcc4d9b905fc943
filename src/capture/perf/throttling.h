/* The kernel's limit on samples, which it lowers by itself when they prove costly. */
#pragma once

#define THROTTLING_CURE "sudo sysctl kernel.perf_event_max_sample_rate=100000"

/* The rate above which the kernel drops samples. */
unsigned throttling_limit_hz(void);

/* The highest rate that stays clear of the limit. */
unsigned throttling_safe_hz(void);
