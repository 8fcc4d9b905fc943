/* The statically defined probes of a binary, from the notes that <sys/sdt.h> leaves. */
#pragma once

#include "arch/x86_64/operand.h"
#include "symbols/binary.h"

typedef struct {
	char *name; /* PROVIDER:NAME */
	char *arguments;
	uint64_t elf_address;
	uint64_t semaphore_offset; /* In the file. 0 if the probe has none. */
} UsdtProbe;

/* An array of UsdtProbe, which owns the strings. Notes that point at no no-op are left out. */
GArray *usdt_read(const Binary *binary);

/* Counted from 0. OPERAND_NONE if the probe has no such argument. */
Operand usdt_argument(const Binary *binary, const UsdtProbe *probe, unsigned index);
