/*
 * Finds the files that hold a binary's debug information. Their paths come from the binary, so nothing but a regular
 * file is ever opened, and no path or link leads out of the root in which it is sought.
 */
#pragma once

#include "symbols/binary.h"

/* A process's root directory. Processes with the same root share one descriptor. NULL stands for our own root. */
typedef struct DebugRoot DebugRoot;

DebugRoot *debug_root_acquire(int root_fd);
void debug_root_release(DebugRoot *root);

/* The separate debug file, by build id or debug link, or NULL. Then it sets `error` if a file was there but unfit. */
Binary *debug_file_find(const DebugRoot *root, const Binary *binary, GError **error);

/* The file into which dwz moved what `debug_file` shares with others. NULL and no error if there is none. */
Binary *debug_file_find_shared(const DebugRoot *root, const Binary *debug_file, GError **error);

/* The first file at this path, in `root` and then in our own, that `accept` takes. */
Binary *debug_file_open(const DebugRoot *root, const char *path, bool (*accept)(Binary *file, void *data), void *data);
