/*
 * The trace reader, and every analysis behind it. Checksums and compression would stop nearly all mutations, so the
 * input is: a byte that picks the command, the size of the definition records (32 bits), those records, and then the
 * event records. If the first byte is that of a real trace, the input is used as the file.
 */
#include "cli/commands.h"
#include "fuzz/fuzz.h"

#include <sys/mman.h>
#include <unistd.h>
#include <zstd.h>

enum {
	FIRST_BYTE_OF_TRACE = 0x89
};

static const char *const command_lines[] = {
	"report",
	"report --html /dev/null",
	"info",
	"bottlenecks",
	"bottlenecks --json --from 1ms --to 30ms",
	"executions",
	"path",
	"path --id 1 --json",
	"compare",
	"compare --execution handle --json",
	"latency",
	"hot",
	"hot --annotate compact",
	"edges",
	"export --format folded --weight criticality",
	"export --format pprof",
	"export --format chrome",
	"export --format llvm-sample",
	"export --format bolt",
	"whatif",
	"whatif --json --cpus 4 --speedup compact=50",
	"report --json",
};

static void write_chunk(ChunkWriter *file, ChunkKind kind, Cursor records)
{
	size_t size = cursor_left(&records), capacity = ZSTD_compressBound(size);
	g_autofree uint8_t *packed = g_malloc(capacity);
	chunks_write(file, &(Chunk){ kind, size, packed, ZSTD_compress(packed, capacity, records.at, size, 1) }, NULL);
}

static void write_trace(int fd, Cursor input)
{
	ChunkWriter file = { .fd = fd };
	chunks_write_header(&file, NULL);
	write_chunk(&file, CHUNK_DEFINITIONS, cursor_take(&input, cursor_u32(&input)));
	write_chunk(&file, CHUNK_EVENTS, input);
	chunks_write(&file, &(Chunk){ .kind = CHUNK_END }, NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	int fd = memfd_create("trace", MFD_CLOEXEC);
	Cursor input = cursor_over(bytes, size);
	uint8_t choice = cursor_u8(&input);
	if (choice == FIRST_BYTE_OF_TRACE)
		g_assert_true(write(fd, bytes, size) == (ssize_t)size);
	else
		write_trace(fd, input);

	g_autofree char *line =
		g_strdup_printf("%s /proc/self/fd/%d", command_lines[choice % G_N_ELEMENTS(command_lines)], fd);
	g_auto(GStrv) words = g_strsplit(line, " ", -1);
	const Command *command = commands_find(words[0]);
	g_autoptr(GError) error = NULL;
	if (command)
		command->run(command, words, &error);
	close(fd);
	return 0;
}
