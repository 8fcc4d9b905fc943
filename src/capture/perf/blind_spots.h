/* Notices what a recording misses without any ring overflowing, and says so in the trace's limitations. */
#pragma once

#include "capture/options.h"
#include "capture/perf/perf_rings.h"

typedef struct BlindSpots BlindSpots;

BlindSpots *blind_spots_new(const CaptureOptions *options);
void blind_spots_free(BlindSpots *spots);

/* Call for each record, in order of time. */
void blind_spots_see(BlindSpots *spots, PerfRecord record);

/* In place of that, where BPF reports the mappings. A bare exec is one after which the process has no perf events. */
void blind_spots_see_birth(BlindSpots *spots, int32_t pid, int32_t tid);
void blind_spots_see_death(BlindSpots *spots, int32_t tid);
void blind_spots_see_bare_exec(BlindSpots *spots, int32_t pid, const char *program);

/* Says whether the target's threads should have perf events from now on, so that a bare exec means a loss. */
void blind_spots_expect_events(BlindSpots *spots, bool are_expected);

/* Whether the kernel has taken its per-thread events off a process that runs on, as it does at a set-uid exec. */
bool blind_spots_lost_a_process(const BlindSpots *spots);

/* Call once a round. Returns whether blind_spots_write() has something new to say. */
bool blind_spots_poll(BlindSpots *spots, int64_t now_ns);

void blind_spots_write(BlindSpots *spots, bool has_bpf, TraceWriter *writer);

/* For a target that has ended: names the descendants that live on. */
void blind_spots_write_survivors(BlindSpots *spots, TraceWriter *writer);

/* The sentences written so far, one to a line, or "". */
char *blind_spots_describe(const BlindSpots *spots);
