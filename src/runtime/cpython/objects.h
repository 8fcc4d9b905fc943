/* Reads copies of Python's objects. They are untrusted. */
#pragma once

#include "base/cursor.h"
#include "runtime/cpython/notes.h"

/* A str, header and all, as UTF-8. NULL if it is no plain, whole string. */
char *cpython_text(Cursor object, const struct cpython_layout *layout);

/* The line of the instruction at this offset in bytes, by the contents of co_linetable. 0 if it has none. */
uint32_t cpython_line(Cursor table, int32_t first_line, int32_t offset);
