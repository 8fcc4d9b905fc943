/* The life of the kernel side: open, load, attach, close. It pins nothing, so all of it goes with our process. */
#pragma once

#include "capture/code/mapping_hooks.h"
#include "capture/options.h"
#include "capture/perf/timers.h"
#include "capture/reading/ring_reader.h"
#include "capture/uprobes.h"

#include <bpf/libbpf.h>

typedef struct BpfSource BpfSource;

/* The error is ERROR_PERMISSION if more privileges would help. */
BpfSource *bpf_source_new(const CaptureOptions *options, GError **error);
void bpf_source_free(BpfSource *source);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(BpfSource, bpf_source_free)

const RingMemory *bpf_source_memory(const BpfSource *source);
Timers *bpf_source_timers(const BpfSource *source);

/* NULL where the kernel has no cheap hooks for mappings. */
MappingHooks *bpf_source_mapping_hooks(const BpfSource *source);

/* Whether reads and writes on connections were asked for, and the kernel has hooks for them. */
bool bpf_source_sees_transfers(const BpfSource *source);

/* NULL unless goroutines are to be followed. */
Planter *bpf_source_goroutine_planter(const BpfSource *source);

/* Records the process from its next exec on. */
bool bpf_source_await_exec(BpfSource *source, int pidfd, GError **error);

/* Has notes taken beside the stacks of a process that has mapped a managed runtime in this region, and of its like. */
void bpf_source_hint(BpfSource *source, int32_t pid, struct runtime_hint hint, const CodeRegion *region);

/* Starts the samplers that follow a thread. */
bool bpf_source_follow(BpfSource *source, int32_t tid, GError **error);

/* These two may wait for room in the rings, which something must be draining. */
bool bpf_source_adopt(BpfSource *source, int32_t pid, GError **error);
void bpf_source_take_sleepers(BpfSource *source);

/* Totals so far. */
void bpf_source_losses(const BpfSource *source, uint64_t losses[LOSS_KIND_COUNT]);

/* Call once a round. */
void bpf_source_adapt(BpfSource *source, int64_t now_ns, bool overloaded, const AddressSpaces *spaces);

/* When the launched process was last sent this signal by anybody but us, or 0. */
int64_t bpf_source_signalled_ns(const BpfSource *source, int signal_number);

/*
 * Lets another opened BPF object that includes bpf/rings.h write into the same rings. `settings` is that object's
 * variable of that name.
 */
bool bpf_source_share(const BpfSource *source, struct bpf_object *object, struct raw_settings *settings,
                      GError **error);

/* Removes the hooks. The rings stay readable. */
void bpf_source_detach(BpfSource *source);
