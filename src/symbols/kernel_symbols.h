/* The running kernel's function names. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct KernelSymbols KernelSymbols;

/* Reads a file in the format of /proc/kallsyms. If it is unreadable or hides addresses, the table is empty. */
KernelSymbols *kernel_symbols_load(const char *path);
void kernel_symbols_free(KernelSymbols *symbols);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(KernelSymbols, kernel_symbols_free)

/* Where the kernel's text begins, or 0 if the table is empty. */
uint64_t kernel_symbols_base(const KernelSymbols *symbols);

/* The function at an address, without compiler suffixes, or NULL. */
const char *kernel_symbols_find(const KernelSymbols *symbols, uint64_t address, uint64_t *start);
