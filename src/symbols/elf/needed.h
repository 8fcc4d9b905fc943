/* The libraries that a program will load at its start, found as the dynamic loader would, without running anything. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/*
 * Appends real paths to `paths`: the file's own, then its libraries'. Returns whether that is all the code that it can
 * ever run: every library was found, and none of the files imports a way to load or execute more.
 */
bool needed_list(const char *program, GPtrArray *paths);

/* Whether the path lies directly in one of the folders that all programs take libraries from. */
bool needed_is_system_library(const char *path);
