/* Recognises code that a program has copied from its file to other memory at the same address, to get huge pages. */
#pragma once

#include "capture/code/modules.h"
#include "unwind/unwinder.h"

/* Whether the process's memory in this region holds the code of the region's module. Narrows it to that code. */
bool copies_verify(int32_t pid, CodeRegion *region);

/* For a mapping whose history is unknown: describes it if it is a verified copy of part of the neighbour's file. */
bool copies_find_beside(Modules *modules, int32_t pid, const MappedFile *mapping, const MappedFile *neighbour,
                        ModuleKind kind, CodeRegion *region);
