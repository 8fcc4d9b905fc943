/*
 * Guesses which files a command will execute or load later, so that they can be probed before they run. A wrong guess
 * costs only the search, and a file that is missed is probed once it is mapped.
 */
#pragma once

#include <glib.h>

/* Appends the real paths of binaries that the words, their scripts or the program's strings name, with libraries. */
void marker_forecast(char *const *command, GPtrArray *paths);
