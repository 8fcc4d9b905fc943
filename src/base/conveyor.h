/* Two stages of one pass on two threads: while a batch of items is used, the next ones are being made. */
#pragma once

#include <stddef.h>

enum {
	CONVEYOR_BATCH_SIZE = 4096
};

typedef struct {
	size_t item_size;
	/* Makes up to CONVEYOR_BATCH_SIZE items, and returns how many. Fewer than that mark the end. */
	size_t (*make)(void *items, void *data);
	/* Gets every batch, in order, on the calling thread. It must change nothing that `make` uses. */
	void (*use)(const void *items, size_t count, void *data);
	void *data;
} Conveyor;

/* Returns when all items have been used. A single batch needs no second thread. */
void conveyor_run(const Conveyor *conveyor);
