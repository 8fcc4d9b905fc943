/* Plants and removes uprobes. Each lives only as long as a descriptor of ours, so none survives our death. */
#pragma once

#include "base/error.h"

#include <bpf/libbpf.h>

typedef struct {
	uint64_t file_offset;
	uint64_t semaphore_offset; /* 0 for none. */
	uint64_t cookie;
} Uprobe;

typedef struct Planter Planter;

/* `program` must not be loaded yet, and must outlive the planter. */
Planter *planter_new(struct bpf_program *program);

/* Waits until everything passed to planter_remove() is gone. */
void planter_free(Planter *planter);

/*
 * Plants the probes, in order, in one process or if `pid` is 0 in all. Of two on one instruction, the later acts first.
 * Appends to `links` (int) even on failure. A process that has ended is no failure.
 */
bool planter_plant(Planter *planter, int file_fd, const Uprobe *probes, size_t count, int32_t pid, GArray *links,
                   GError **error);

/* Empties `links`. The kernel takes tens of milliseconds over each, so they go in the background, side by side. */
void planter_remove(Planter *planter, GArray *links);
