/* The outer layer of a trace file: a header, then compressed and checksummed chunks. */
#pragma once

#include "base/cursor.h"
#include "base/error.h"
#include "trace/format.h"

typedef struct {
	uint32_t kind;
	uint32_t unpacked_size;
	const uint8_t *packed;
	uint32_t packed_size;
} Chunk;

typedef struct {
	int fd;
	uint32_t sequence;
} ChunkWriter;

bool chunks_write_header(ChunkWriter *writer, GError **error);
bool chunks_write(ChunkWriter *writer, const Chunk *chunk, GError **error);

/* Checks the file's header and steps over it. */
bool chunks_read_header(Cursor *file, uint32_t *version, GError **error);

/* Reads the chunk that should have this sequence number. The error says how the file is cut or damaged here. */
bool chunks_read(Cursor *file, uint32_t sequence, Chunk *chunk, GError **error);
