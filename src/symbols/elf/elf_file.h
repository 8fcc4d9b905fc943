/*
 * libelf handles on untrusted files. Sections are read into memory and never mapped, because touching the
 * mapping of a file that someone has truncated raises SIGBUS. A handle belongs to one thread at a time.
 */
#pragma once

#include "base/cursor.h"
#include "symbols/binary.h"

#include <gelf.h>

/* The most that is read of one section, or of all the DWARF sections of one file, after decompression. */
#define ELF_MAX_READ_SIZE (UINT64_C(2) << 30)

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Elf, elf_end)

/* A binary held in memory. `name` stands in for its path. */
Binary *binary_open_bytes(GBytes *bytes, const char *name, GError **error);

/* NULL for a file with absurdly many sections. Those that are too large to read appear empty. */
Elf *elf_file_begin(int fd);

/* Marks the section, in our copy of the headers, as having no contents. libelf and libdw then pass over it. */
void elf_file_hide(Elf_Scn *section, GElf_Shdr header);

/* A new handle, or NULL. It can read sections only while the binary lives. */
Elf *binary_new_elf(const Binary *binary);

uint64_t binary_size(const Binary *binary);

/* The checksum that a debug link holds. */
uint32_t binary_crc32(const Binary *binary);

/* The section's name, or "". It fills in `header`. */
const char *elf_file_section_name(Elf *elf, Elf_Scn *section, GElf_Shdr *header);

/* The section of that name, if it has contents. */
Elf_Scn *elf_file_section(Elf *elf, const char *name);

/* A section's contents, or NULL. `section` may be NULL. */
Elf_Data *elf_file_data(Elf_Scn *section);

/* The contents of the section of that name, or no bytes. A DWARF section comes inflated once libdw has read it. */
Cursor elf_file_bytes(Elf *elf, const char *name);

/* A string that ends in a zero byte, or NULL. */
static inline const char *cursor_string(Cursor *cursor)
{
	const char *text = (const char *)cursor->at;
	cursor_take(cursor, (cursor_left(cursor) ? strnlen(text, cursor_left(cursor)) : 0) + 1);
	return cursor->failed ? NULL : text;
}

/* Lower-case hexadecimal. */
char *build_id_text(const uint8_t *bytes, size_t size);
