#include "symbols/elf/mini_debug_info.h"

#include "symbols/elf/elf_file.h"

#include <lzma.h>

enum {
	MAX_SIZE = 128 << 20
};

Binary *mini_debug_info_open(const Binary *binary)
{
	g_autoptr(Elf) elf = binary_new_elf(binary);
	Cursor packed = elf_file_bytes(elf, ".gnu_debugdata");
	if (!cursor_left(&packed) || !binary_is_intact(binary))
		return NULL;
	/* Pages that the decoder does not reach are never touched, and cost nothing. */
	g_autofree uint8_t *buffer = g_try_malloc(MAX_SIZE);
	uint64_t memory_limit = MAX_SIZE;
	size_t consumed = 0, size = 0;
	if (!buffer || lzma_stream_buffer_decode(&memory_limit, 0, NULL, packed.at, &consumed, cursor_left(&packed),
	                                         buffer, &size, MAX_SIZE) != LZMA_OK)
		return NULL;
	g_autoptr(GBytes) bytes = g_bytes_new(buffer, size);
	return binary_open_bytes(bytes, binary_path(binary), NULL);
}
