/* The files and bytes behind the mappings of a live process. Each call fails if it has gone, or is not ours to read. */
#pragma once

#include "os/procfs.h"

/* These return a descriptor or -1. They reach even a file that was deleted or replaced. */
int mapped_code_open_file(int32_t pid, const MappedFile *file);
int mapped_code_open_program(int32_t pid);

bool mapped_code_read(int32_t pid, uint64_t address, void *out, size_t size);

/* The path without the mark that the kernel adds to that of a deleted file. */
char *mapped_code_path(const MappedFile *file);

/* Whether the mapping has no file behind it. */
bool mapped_code_is_anonymous(const MappedFile *file);
