/* The files that the target runs or may run, and the sites in each. One thread at a time. */
#pragma once

#include "record/markers/search.h"

typedef struct {
	Binary *binary;
	int fd; /* The binary's own. */
	int root_fd;
	bool is_system_library;
	bool has_points; /* Otherwise its sites only help to end calls that began elsewhere. */
	GArray *sites;   /* MarkerSite. It only grows. */

	CallFinder *finder;
	char *unchecked_names[MARKER_POINT_COUNT]; /* Of functions that may have inlined copies. */
	bool knows_importers[MARKER_POINT_COUNT];
} MarkedFile;

/* A sentence for the user and the trace. A later one on the same topic replaces it there. */
typedef void (*MarkerWarner)(const char *topic, const char *sentence, void *data);

typedef struct MarkedFiles MarkedFiles;

MarkedFiles *marked_files_new(const MarkerPoints *points, MarkerWarner warn, void *data);
void marked_files_free(MarkedFiles *files);

/* Searches a file, unless it is known. Takes over `fd`, which may be -1. NULL if it is no binary. */
MarkedFile *marked_files_add(MarkedFiles *files, int fd, const char *path, int root_fd);

/* The same for the file that a process has mapped at `range`. */
MarkedFile *marked_files_add_mapped(MarkedFiles *files, int32_t pid, Range range, const char *path, int root_fd);

/* Adds the site to which a call of the point's function will return. */
void marked_files_add_return(MarkedFile *file, uint64_t file_offset, uint8_t point);

/* The first point that no file has so far, or NULL. */
const MarkerPoint *marked_files_missing(const MarkedFiles *files);

/* What may help the user to name a missing point: sentences, each after a space, or "". */
char *marked_files_advice(MarkedFiles *files, const MarkerPoint *point);

/* Warns of inlined copies in the files added since the last call. This reads their DWARF. */
void marked_files_check_inlining(MarkedFiles *files);
