#pragma once

#include <stdint.h>

/* The clock on which the kernel stamps events. In a time namespace, that is not GLib's or clock_gettime()'s. */
int64_t monotonic_ns(void);

/* The CPU time of the calling thread. */
int64_t thread_cpu_ns(void);
