/* What a trace shows of a server that the target calls. */
#pragma once

#include "timeline/timeline.h"

typedef struct {
	const char *address;
	bool is_recorded;
	const Thread *answerer; /* A task outside the target that answered, if the peer is on this machine. Or NULL. */
	uint32_t replies;       /* Within the window. */
	int64_t p50_ns, max_ns;
} Peer;

/* Of all connections to the address that this one leads to. */
Peer peer_measure(const Timeline *timeline, ObjectId socket);
