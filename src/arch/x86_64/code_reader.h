#pragma once

#include <stddef.h>
#include <stdint.h>

/* Copies up to `size` bytes from an address of the file under study, and returns how many there were. */
typedef size_t (*CodeReader)(const void *source, uint64_t address, void *out, size_t size);
