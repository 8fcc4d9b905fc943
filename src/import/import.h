/* Turns other tools' recordings into traces. All input is untrusted. */
#pragma once

#include "base/cursor.h"
#include "trace/writer.h"

enum {
	IMPORT_MAX_THREADS = 1 << 19,
	IMPORT_MAX_LINE_SIZE = 64 << 10,
	IMPORT_MAX_EVENT_TYPES = 8192,
	IMPORT_MAX_MAPPINGS = 4 << 20,
	/* At every point, compressed data may have unpacked to the allowance plus this many times its size. */
	IMPORT_MAX_EXPANSION = 4096,
	IMPORT_EXPANSION_ALLOWANCE = 64 << 20,
	/* Likewise for the number of records. Each real one has a time of its own, which takes more than a byte. */
	IMPORT_MAX_RECORDS_PER_BYTE = 1,
	IMPORT_RECORD_ALLOWANCE = 1 << 20,
	/* A few compressed bytes can describe a long new path or a deep new stack, and those are kept in memory. */
	IMPORT_MAX_TEXT_SIZE = 32 << 20,
	IMPORT_MAX_STACKS_PER_BYTE = 4,
	IMPORT_STACK_ALLOWANCE = 1 << 20,
};

typedef struct {
	const char *what; /* As the other tool names it, such as "sched_switch" or "cycles:u samples". */
	uint64_t count;
} ImportCount;

typedef struct {
	TraceWriter *writer;
	/* Whether names may come from this machine's binaries and kernel. Without it, an importer opens no file. */
	bool use_local_files;
	char **binaries; /* Files and folders that the user says hold the recorded binaries, or NULL. */

	/* Results. */
	GArray *counts;         /* ImportCount: what the input held. */
	GPtrArray *limitations; /* Sentences. The trace holds them too. */
	GStringChunk *text;
} Import;

Import import_begin(TraceWriter *writer, bool use_local_files);
void import_clear(Import *import);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Import, import_clear)

/* Each adds the whole input to the writer, which the caller then finishes. import_any() tells the format itself. */
bool import_any(Import *import, Cursor input, GError **error);
bool import_perf(Import *import, Cursor input, GError **error);
bool import_any_text(Import *import, Cursor input, GError **error);

/* The kinds of text. These take UTF-8. */
bool import_ftrace(Import *import, Cursor input, GError **error);
bool import_perf_script(Import *import, Cursor input, GError **error);

/* For the importers. A count of 0 is left out. */
void import_count(Import *import, const char *what, uint64_t count);
void import_limitation(Import *import, const char *topic, const char *format, ...) G_GNUC_PRINTF(3, 4);
bool import_check_threads(uint64_t count, GError **error);

/* Frame pointers do not say where they end, but every thread starts in one of a few functions. */
bool import_function_starts_thread(const char *name);

/* "a, b, c and 4 more", from distinct names. */
char *import_list_names(GPtrArray *names);
