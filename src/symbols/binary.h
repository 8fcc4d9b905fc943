/*
 * An ELF file as it lies on disk: its identity, layout and bytes. Names are in symbolizer.h and unwind rules in
 * unwind/cfi.h. Threads may share a Binary.
 *
 * A `file_offset` counts bytes in the file. An `elf_address` is a link-time virtual address, as objdump prints it.
 */
#pragma once

#include "symbols/ranges.h"

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct Binary Binary;

/* Takes over `fd`, even on failure. `path` is the file's name inside the mount namespace of the process that maps it.
 */
Binary *binary_open_fd(int fd, const char *path, GError **error);
Binary *binary_open(const char *path, GError **error);

/* The calling process's vDSO, which is that of every 64-bit process on the machine. */
Binary *binary_open_vdso(GError **error);

Binary *binary_ref(Binary *binary);
void binary_unref(Binary *binary);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Binary, binary_unref)

const char *binary_path(const Binary *binary);

/* Lower-case hexadecimal, or "" if the file has none. */
const char *binary_build_id(const Binary *binary);

/* Conversions for executable segments. False if none holds the position. */
bool binary_elf_address(const Binary *binary, uint64_t file_offset, uint64_t *elf_address);
bool binary_file_offset(const Binary *binary, uint64_t elf_address, uint64_t *file_offset);

/* The number to add to a file offset inside an executable mapping of this range to get its ELF address. */
bool binary_mapping_shift(const Binary *binary, uint64_t file_offset, uint64_t size, uint64_t *shift);

/* The same number for each loaded segment, as uint64_t. */
GArray *binary_shifts(const Binary *binary);

/* The longest run of executable bytes among these ELF addresses. It may be empty. */
Range binary_code_within(const Binary *binary, Range addresses);

/* Copies up to `size` bytes of any loaded segment, and returns how many there were. */
size_t binary_read(const Binary *binary, uint64_t elf_address, void *out, size_t size);

/*
 * The same for many small reads, as a CodeReader: it keeps up to 8 MiB of the bytes around them. So it may still
 * answer once the file has been overwritten, with the bytes from before.
 */
size_t binary_peek(const void *binary, uint64_t elf_address, void *out, size_t size);

/* The ELF address at which a process starts, or 0. */
uint64_t binary_entry_point(const Binary *binary);

/* False once the file has been overwritten in place or truncated. Whatever was read since then is not to be trusted. */
bool binary_is_intact(const Binary *binary);
