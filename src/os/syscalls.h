/* The syscalls of x86-64 Linux. */
#pragma once

#include <glib.h>

/* Indexed by number. An unused number has "". */
GStrv syscall_names(void);
