/* Follows the mappings of some processes and all their descendants with BPF, which costs nothing at a switch. */
#pragma once

#include "capture/code/address_space.h"
#include "capture/perf/blind_spots.h"

typedef struct MappingHooks MappingHooks;

/* NULL where the kernel cannot do it, or not cheaply. A perf event must then report the mappings. */
MappingHooks *mapping_hooks_new(uint32_t pid_namespace, uint32_t cpu_count);
void mapping_hooks_free(MappingHooks *hooks);

/* A process that has gone is no error. */
bool mapping_hooks_follow(MappingHooks *hooks, int32_t pid, GError **error);

/* Applies what happened up to the horizon, and returns whether any code was mapped or inherited. */
bool mapping_hooks_drain(MappingHooks *hooks, int64_t horizon_ns, AddressSpaces *spaces, BlindSpots *spots);

/* The total so far. */
uint64_t mapping_hooks_losses(const MappingHooks *hooks);
