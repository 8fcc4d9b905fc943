#include "analysis/edges.h"

static bool is_selected(const EdgeBatch *batch, const void *data)
{
	const Timeline *timeline = data;
	return batch->thread == 0 || timeline->threads[batch->thread].selected;
}

EdgeSet *edges_of_timeline(const Timeline *timeline, GError **error)
{
	return edges_read(timeline->trace, is_selected, timeline, error);
}
