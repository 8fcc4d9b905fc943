#include "trace/chunks.h"

#include <errno.h>
#include <unistd.h>
#include <zlib.h>

static const uint8_t magic[8] = { 0x89, 'W', 'H', 'Y', 'S', 'L', 'O', 'W' };

typedef struct {
	uint8_t magic[sizeof magic];
	uint32_t version;
	uint32_t checksum;
} FileHeader;

typedef struct {
	uint32_t kind;
	uint32_t sequence;
	uint32_t packed_size;
	uint32_t unpacked_size;
	uint32_t payload_checksum;
	uint32_t checksum;
} ChunkHeader;

G_STATIC_ASSERT(G_BYTE_ORDER == G_LITTLE_ENDIAN);

/* A header's last field covers the fields before it. */
#define HEADER_CHECKSUM(header) crc32(0, (const Bytef *)&(header), sizeof(header) - sizeof((header).checksum))

static bool write_all(ChunkWriter *writer, const void *bytes, size_t size, GError **error)
{
	for (size_t done = 0; done < size;) {
		ssize_t written = write(writer->fd, (const uint8_t *)bytes + done, size - done);
		if (written < 0 && errno != EINTR)
			return fail_errno(error, "cannot write the trace");
		done += MAX(written, 0);
	}
	return true;
}

bool chunks_write_header(ChunkWriter *writer, GError **error)
{
	FileHeader header = { .version = TRACE_FORMAT_VERSION };
	memcpy(header.magic, magic, sizeof magic);
	header.checksum = HEADER_CHECKSUM(header);
	return write_all(writer, &header, sizeof header, error);
}

bool chunks_write(ChunkWriter *writer, const Chunk *chunk, GError **error)
{
	ChunkHeader header = {
		.kind = chunk->kind,
		.sequence = writer->sequence++,
		.packed_size = chunk->packed_size,
		.unpacked_size = chunk->unpacked_size,
		.payload_checksum = crc32(0, chunk->packed, chunk->packed_size),
	};
	header.checksum = HEADER_CHECKSUM(header);
	return write_all(writer, &header, sizeof header, error) &&
	       write_all(writer, chunk->packed, chunk->packed_size, error);
}

bool chunks_read_header(Cursor *file, uint32_t *version, GError **error)
{
	size_t size = cursor_left(file);
	if (!size)
		return fail(error, "the file is empty, not a whyslow trace");
	if (size >= 8 && memcmp(file->at, "PERFILE2", 8) == 0)
		return fail(error, "this is perf data, not a whyslow trace; convert it with 'whyslow import'");
	if (memcmp(file->at, magic, MIN(size, sizeof magic)) != 0)
		return fail(error, "not a whyslow trace; make one with 'whyslow record' or 'whyslow import'");

	FileHeader header;
	cursor_copy(file, &header, sizeof header);
	if (file->failed)
		return fail(error, "the trace is cut short inside its header");
	if (header.checksum != HEADER_CHECKSUM(header))
		return fail(error, "the trace's header is damaged: its checksum does not match");
	if (header.version > TRACE_FORMAT_VERSION)
		return fail(error,
		            "the trace has format version %u, and this whyslow reads up to version %u; upgrade it",
		            header.version, TRACE_FORMAT_VERSION);
	*version = header.version;
	return true;
}

bool chunks_read(Cursor *file, uint32_t sequence, Chunk *chunk, GError **error)
{
	ChunkHeader header;
	cursor_copy(file, &header, sizeof header);
	if (file->failed)
		return fail(error, "the trace is cut short: it has no end record");
	if (header.checksum != HEADER_CHECKSUM(header))
		return fail(error, "the trace is damaged: the header of chunk %u fails its checksum", sequence);
	if (header.sequence != sequence)
		return fail(error, "the trace is damaged: chunk %u is missing", sequence);

	Cursor payload = cursor_take(file, header.packed_size);
	if (payload.failed)
		return fail(error, "the trace is cut short inside chunk %u", sequence);
	if (header.payload_checksum != crc32(0, payload.at, header.packed_size))
		return fail(error, "the trace is damaged: chunk %u fails its checksum", sequence);
	*chunk = (Chunk){ header.kind, header.unpacked_size, payload.at, header.packed_size };
	return true;
}
