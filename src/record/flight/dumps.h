/* The files that the flight recorder writes: their names, and how many there may be. */
#pragma once

#include "os/output_file.h"
#include "record/flight/window.h"

typedef struct Dumps Dumps;

/*
 * Takes over `output`. If `keep` is 0, the first file gets the output's name, and later ones .2, .3 and so on.
 * Otherwise the time follows that name, and only the newest `keep` files stay, counting those of earlier runs.
 */
Dumps *dumps_new(OutputFile *output, unsigned keep);
void dumps_free(Dumps *dumps);

/* Whether so many files are piling up that nothing should trigger another. */
bool dumps_are_too_many(const Dumps *dumps);

/* Returns the file's name, which lasts until the next call. */
const char *dumps_write(Dumps *dumps, const Window *window, int64_t piece_ns, GError **error);
