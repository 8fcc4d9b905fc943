/* RECORD_CODE: the machine code of one function, as docs/internals/skid.md describes it. */
#pragma once

#include "base/cursor.h"
#include "trace/trace.h"
#include "trace/writer.h"

enum {
	CODE_MAX_FUNCTION_SIZE = 1 << 20
};

typedef enum {
	/* The trace has a frame at the first instruction, and wherever the source position or the flags change. */
	CODE_HAS_FRAMES = 1,
} CodeFlags;

typedef struct {
	CodeFlags flags;
	ModuleId module;
	uint32_t size;
	uint64_t elf_address;
	const uint8_t *bytes;
	Cursor table_offsets; /* Varints: where in the function its jump tables lead. */
} CodeRecord;

/* `table_targets` are distinct addresses (uint64_t) inside the function, or NULL. */
void code_write(TraceWriter *writer, ModuleId module, uint64_t elf_address, const uint8_t *bytes, uint32_t size,
                const GArray *table_targets, CodeFlags flags);

/* The records (CodeRecord), sorted by module and address, without malformed or overlapping ones. */
GArray *code_read(const Trace *trace);
