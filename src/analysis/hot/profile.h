/* Which functions, lines and instructions use the CPU: as sampled, and with skid corrected. */
#pragma once

#include "analysis/hot/counts/instruction_counts.h"
#include "analysis/hot/skid.h"

typedef struct {
	const char *event;    /* A counter's name, or NULL for time. */
	unsigned skid_cycles; /* For an instruction counter. 0 takes the trace's calibration. */
} HotOptions;

/* In nanoseconds, or events of the counter. None includes callees, inlined or not. */
typedef struct {
	int64_t raw;
	int64_t self;      /* Corrected. */
	int64_t low, high; /* The 95% interval of `self` for sampling error. */
	/* Parts of `self`. */
	int64_t estimated;   /* Its share of samples that may have come from another row too. */
	int64_t uncorrected; /* Left where it was sampled, for want of a better answer. */
} HotFigures;

typedef struct {
	HotFigures figures;
	const Module *module;
	const Location *location; /* The innermost. For a function, that of its hottest line. */
	const Location *host; /* The real function in which most of it stands, if that is inlined code. Else NULL. */
	/* Functions of the kernel, libc or a runtime: the program's own line that leads to most of it, or NULL. */
	const Location *caller;
	int64_t from_caller;
	/* Instructions. */
	uint64_t address;
	FrameId frame;
	InstructionId instruction; /* 0 if the trace lacks the code. */
} HotRow;

/* Why the counts of an instruction counter were not fitted at all. */
typedef enum {
	HOT_FIT_UNNEEDED,
	HOT_FIT_TRIED,
	HOT_FIT_LACKS_CYCLES,
	HOT_FIT_LACKS_CALIBRATION,
} HotFitState;

typedef struct {
	const Timeline *timeline;
	CodeMap *code;
	const char *event; /* NULL for time. */
	int64_t total;     /* Both the raw and the corrected figures of each table add up to this. */
	uint64_t samples;
	int64_t by_status[SKID_STATUS_COUNT];
	GArray *functions, *lines, *instructions; /* HotRow, by falling `self`. */

	HotFitState fit_state;
	unsigned skid_cycles;
	GArray *loops; /* CountedLoop */
} HotProfile;

/* `options` may be NULL. Fails only for an event that the trace lacks. */
HotProfile *hot_profile_new(const Timeline *timeline, const HotOptions *options, GError **error);
void hot_profile_free(HotProfile *profile);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(HotProfile, hot_profile_free)

void hot_figures_add(HotFigures *sum, const HotFigures *figures);

/* Sets `low` and `high`. */
void hot_figures_bound(HotFigures *figures, const HotProfile *profile);
