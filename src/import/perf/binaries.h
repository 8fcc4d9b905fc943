/* Finds a recorded file among the binaries and folders that the user named. */
#pragma once

#include "capture/code/modules.h"

/* Makes `modules` use the first of `places` that holds the file. A build id must match; else the name and size must. */
void perf_binaries_substitute(Modules *modules, char *const *places, const MappedFile *file, ModuleKind kind);
