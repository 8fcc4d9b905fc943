/* The life of the markers' kernel side. */
#pragma once

#include "capture/bpf_source.h"
#include "capture/uprobes.h"
#include "record/markers/points.h"

typedef void (*NoticeHandler)(const struct marker_notice *notice, void *data);

/* The pointers lead into memory that the BPF programs share. */
typedef struct {
	Planter *planter;
	struct marker_site *sites;
	volatile bool *is_confined; /* By file. */
	volatile bool *has_stranger;
	volatile bool *wants_forks;

	struct markers_bpf *skeleton;
	struct ring_buffer *notices;
	NoticeHandler handler;
	void *data;
} MarkerHooks;

/* Syscall points are live from now on. */
MarkerHooks *marker_hooks_new(const BpfSource *source, const MarkerPoints *points, NoticeHandler handler, void *data,
                              GError **error);
void marker_hooks_free(MarkerHooks *hooks);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MarkerHooks, marker_hooks_free)

/* What the uprobes have cost so far. The costs are rough estimates from counts. */
typedef struct {
	int64_t busiest_ns; /* On the CPU on which they cost the most, like the next two. */
	uint64_t busiest_hits;
	int64_t busiest_span_ns;

	uint64_t outer_calls;
	uint64_t nested_calls;
	int64_t outer_calls_ns;    /* How long those that have ended took. */
	int64_t nested_ns;         /* The cost of the nested calls' probes. */
	uint64_t unfollowed_calls; /* There was no room to remember them. */
} MarkerCosts;

MarkerCosts marker_hooks_costs(const MarkerHooks *hooks);
