/* One run of `whyslow record`, from starting the target to the finished trace. */
#pragma once

#include "capture/options.h"
#include "record/flight/flight.h"

typedef struct {
	const char *output;
	char *const *command; /* NULL to attach. */
	char *const *cgroups; /* Their folders. May be NULL. */
	const GArray *pids;   /* int32_t */
	bool as_root;
	bool summary_follows; /* It shows the trace's limitations, which then need no warning. */
	int64_t duration_ns;  /* These three are 0 if unused. */
	int64_t window_ns;
	int64_t trigger_ns;
	unsigned keep; /* How many of the flight recorder's files stay. 0 for all. */
	const char *const *labels;
	const char *execution, *begin, *end, *key;
	CaptureOptions capture; /* Without hooks. */
	Notifier notify;        /* May be called on any thread. */
} RecordOptions;

typedef struct Recording Recording;

/* On failure nothing was overwritten, and `*status` is the exit status to use. */
Recording *recording_start(const RecordOptions *options, int *status, GError **error);
void recording_free(Recording *recording);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Recording, recording_free)

/* Does all that recording_start() does for a command, short of letting it run, and undoes it. */
bool recording_rehearse(const RecordOptions *options, GError **error);

/* Records until the target ends, time is up or writing fails. Returns the name of the finished trace, or NULL. */
const char *recording_run(Recording *recording, GError **error);

/* After a failed run: whether the first part of the trace is in its file. */
bool recording_is_on_disk(const Recording *recording);

/* Whether a launched program has outlived the recording. */
bool recording_target_lives(const Recording *recording);

/* Waits for a launched program and returns its exit status. Returns 0 at once after attaching. */
int recording_wait(Recording *recording);
