/*
 * What a perf.data file says about itself: its events and its feature sections. The pipe form has no header, and
 * sends the same facts as records. All cursors point into the input.
 */
#pragma once

#include "base/id_table.h"
#include "import/import.h"

#include <linux/perf_event.h>

/* Records that perf adds to the kernel's. */
enum {
	PERF_USER_FIRST = 64,
	PERF_USER_ATTR = 64,
	PERF_USER_TRACING_DATA = 66,
	PERF_USER_BUILD_ID = 67,
	PERF_USER_FINISHED_ROUND = 68,
	PERF_USER_AUXTRACE = 71,
	PERF_USER_THREAD_MAP = 73,
	PERF_USER_STAT = 76,
	PERF_USER_EVENT_UPDATE = 78,
	PERF_USER_FEATURE = 80,
	PERF_USER_COMPRESSED = 81,
	PERF_USER_COMPRESSED_ALIGNED = 83,
};

typedef struct {
	struct perf_event_attr attr;
	uint32_t index;
	const char *name; /* Or NULL. */
} PerfEvent;

typedef struct {
	Cursor data;
	bool is_pipe;
	bool is_cut; /* It ends early, or perf never finished it. */
	GPtrArray *events;
	IdTable event_numbers;

	/* Each may be NULL, empty or 0. */
	const char *host, *kernel_release, *architecture, *cpu_model, *command;
	uint32_t cpu_count;
	bool is_directory_part;
	int64_t wall_minus_perf_ns;
	Cursor tracing_data;
	GHashTable *build_ids; /* Path to hexadecimal. "" where one path had several. */
	GHashTable *texts;
	size_t text_size;
} PerfFile;

PerfFile *perf_file_open(Cursor input, GError **error);
void perf_file_free(PerfFile *file);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PerfFile, perf_file_free)

/* Takes in a record of perf's own, if it is one that describes the file. */
bool perf_file_learn(PerfFile *file, uint32_t type, uint16_t misc, Cursor body, GError **error);

/* NULL for an unknown id. */
PerfEvent *perf_file_event(const PerfFile *file, uint64_t id);

/* The name that perf gave the event, or else one made from its type. */
const char *perf_file_event_name(PerfFile *file, PerfEvent *event);

/* A copy that lives as long as the file. Equal texts share one. */
const char *perf_file_keep(PerfFile *file, const char *text);

/* Likewise, of the bytes before the first zero. */
const char *perf_file_text(PerfFile *file, Cursor bytes);
