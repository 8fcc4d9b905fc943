/* The life of the markers' kernel side. */
#pragma once

#include "capture/bpf_source.h"
#include "record/marker_points.h"
#include "record/uprobes.h"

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

/* Of the CPU on which uprobes cost the most. */
struct marker_counts marker_hooks_busiest(const MarkerHooks *hooks);

/* A rough cost of these hits. */
int64_t marker_counts_cost_ns(const struct marker_counts *counts);
