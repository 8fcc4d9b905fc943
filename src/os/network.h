/* The kernel's counters for a network namespace. */
#pragma once

#include <stdint.h>

/* How many connections have met a full accept queue where the process lives. 0 if that cannot be read. */
uint64_t network_listen_overflows(int32_t pid);
