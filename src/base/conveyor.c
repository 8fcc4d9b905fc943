#include "base/conveyor.h"

#include <glib.h>
#include <stdbool.h>

enum {
	BATCHES = 8
};

typedef struct {
	size_t count;
	max_align_t items[];
} Batch;

typedef struct {
	const Conveyor *conveyor;
	GAsyncQueue *empty, *full;
} Belt;

static Batch *batch_new(const Conveyor *conveyor)
{
	return g_malloc(sizeof(Batch) + CONVEYOR_BATCH_SIZE * conveyor->item_size);
}

/* Returns whether more are to come. */
static bool make_batch(Belt *belt, Batch *batch)
{
	size_t count = batch->count = belt->conveyor->make(batch->items, belt->conveyor->data);
	g_async_queue_push(belt->full, batch);
	return count == CONVEYOR_BATCH_SIZE;
}

static void *make_the_rest(void *data)
{
	Belt *belt = data;
	for (int i = 1; i < BATCHES; i++)
		g_async_queue_push(belt->empty, batch_new(belt->conveyor));
	while (make_batch(belt, g_async_queue_pop(belt->empty)))
		;
	return NULL;
}

void conveyor_run(const Conveyor *conveyor)
{
	g_autoptr(GAsyncQueue) empty = g_async_queue_new_full(g_free), full = g_async_queue_new();
	Belt belt = { conveyor, empty, full };
	GThread *maker = make_batch(&belt, batch_new(conveyor)) ? g_thread_new("conveyor", make_the_rest, &belt) : NULL;
	for (size_t count = CONVEYOR_BATCH_SIZE; count == CONVEYOR_BATCH_SIZE;) {
		Batch *batch = g_async_queue_pop(full);
		count = batch->count;
		conveyor->use(batch->items, count, conveyor->data);
		g_async_queue_push(empty, batch);
	}
	if (maker)
		g_thread_join(maker);
}
