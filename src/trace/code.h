/*
 * RECORD_CODE: the machine code of one function, as docs/hot.md describes it. The trace also has a frame at its first
 * instruction, and at each one whose source position or flags differ from those of the one before.
 */
#pragma once

#include "base/cursor.h"
#include "trace/trace.h"
#include "trace/writer.h"

enum {
	CODE_MAX_FUNCTION_SIZE = 1 << 20
};

typedef struct {
	ModuleId module;
	uint32_t size;
	uint64_t elf_address;
	const uint8_t *bytes;
	Cursor table_offsets; /* Varints: where in the function its jump tables lead. */
} CodeRecord;

/* `table_targets` are distinct addresses (uint64_t) inside the function, or NULL. */
void code_write(TraceWriter *writer, ModuleId module, uint64_t elf_address, const uint8_t *bytes, uint32_t size,
                const GArray *table_targets);

/* The records (CodeRecord), sorted by module and address, without malformed or overlapping ones. */
GArray *code_read(const Trace *trace);
