/*
 * A recording in progress. Two background threads empty the kernel's rings and write the trace. Block the signals that
 * you want for yourself, and fork the target, before making one.
 *
 *	capture_new, then capture_follow_launch or capture_attach, then capture_stop, then trace_writer_finish.
 */
#pragma once

#include "capture/bpf_source.h"
#include "capture/options.h"
#include "capture/perf/blind_spots.h"
#include "capture/target/launch.h"

typedef struct Capture Capture;

/* `options` and `writer` must outlive it. From now until capture_stop(), use the writer only under capture_lock(). */
Capture *capture_new(const CaptureOptions *options, TraceWriter *writer, GError **error);
void capture_free(Capture *capture);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Capture, capture_free)

/* NULL for a full recording. Otherwise, why it fell back to perf_event, what is missing and how to get it. */
const char *capture_shortfall(const Capture *capture);

/* Call before launch_release(). */
bool capture_follow_launch(Capture *capture, const Launch *launch, GError **error);

/* Records a running process and its existing descendants. */
bool capture_attach(Capture *capture, int32_t pid, GError **error);

/* Whether the process is being recorded. One that has just been born counts only after capture_catch_up(). */
bool capture_follows(Capture *capture, int32_t pid);
void capture_catch_up(Capture *capture);

/* Removes all hooks and writes what remains. */
void capture_stop(Capture *capture);

/* For use after capture_stop(). */
BlindSpots *capture_blind_spots(const Capture *capture);

FrameWriter *capture_lock(Capture *capture);
void capture_unlock(Capture *capture);

Modules *capture_modules(const Capture *capture);

/* NULL without privileges. */
BpfSource *capture_bpf(const Capture *capture);

/* Makes the next round begin now, for a caller that knows of new mappings. Safe on any thread. */
void capture_hurry(Capture *capture);
