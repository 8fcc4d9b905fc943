/* Keeps address spaces up to date from perf's records of mmap, fork and exec. */
#pragma once

#include "capture/code/address_space.h"
#include "capture/perf/perf_rings.h"

typedef struct {
	int32_t pid, parent_pid, tid, parent_tid;
} PerfTask;

/* Ignores other records. Returns how many records the kernel says that it lost here. */
uint64_t sideband_apply(AddressSpaces *spaces, PerfRecord record);
