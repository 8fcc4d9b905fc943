/* Empties the per-CPU rings, merges their events and unwinds their stacks, with one thread for every few CPUs. */
#pragma once

#include "capture/reading/batch.h"

/* The rings of all CPUs. Each ring is followed by its slack. */
typedef struct {
	uint32_t cpu_count;
	struct raw_settings settings;
	struct raw_cpu *cpus;
	uint8_t *events;
	uint8_t *stacks;
} RingMemory;

/* Makes the kernel side describe each object and outside task again, when it next meets it. */
void ring_memory_forget_descriptions(const RingMemory *memory);

typedef struct RingReader RingReader;

RingReader *ring_reader_new(const RingMemory *memory, const AddressSpaces *spaces, SampleFilter keep_sample,
                            void *data);
void ring_reader_free(RingReader *reader);

/*
 * Adds a Batch for each few CPUs, with their records up to `horizon_ns`, which must be in the past. Whatever caused
 * those records is then in this round or an earlier one.
 */
void ring_reader_drain(RingReader *reader, int64_t horizon_ns, GPtrArray *batches);

/* Whether the last drain found every ring so empty that the next one can wait longer. */
bool ring_reader_is_calm(const RingReader *reader);
