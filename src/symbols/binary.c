#include "symbols/binary.h"

#include "base/cursor.h"
#include "base/error.h"
#include "symbols/elf/elf_file.h"

#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

enum {
	MAX_SEGMENTS = 1024,
	MAX_NOTES_SIZE = 4096,
	MAX_BUILD_ID_SIZE = 64,
	BLOCK_SIZE = 1024,
	BLOCK_SLOTS = 8192,
};

/* A piece of the file, read while that was intact. */
typedef struct {
	uint64_t file_offset;
	size_t size;
	uint8_t bytes[BLOCK_SIZE];
} Block;

typedef struct {
	GMutex lock;
	GHashTable *blocks; /* By slot. */
} BlockCache;

struct Binary {
	int fd;        /* -1 for a binary in memory. */
	GBytes *bytes; /* NULL for a file. */
	struct stat opened;
	char *path;
	char *build_id;
	Elf64_Ehdr header;
	Elf64_Phdr *segments;
	BlockCache *cache;
};

static size_t read_at(const Binary *binary, uint64_t file_offset, void *out, size_t size)
{
	if (!binary->bytes) {
		ssize_t count = pread(binary->fd, out, size, file_offset);
		return MAX(count, 0);
	}
	size_t total;
	const uint8_t *bytes = g_bytes_get_data(binary->bytes, &total);
	if (file_offset >= total)
		return 0;
	size = MIN(size, total - file_offset);
	memcpy(out, bytes + file_offset, size);
	return size;
}

static char *read_build_id(const Binary *binary, const Elf64_Phdr *segment)
{
	uint8_t notes[MAX_NOTES_SIZE];
	Cursor cursor =
		cursor_over(notes, read_at(binary, segment->p_offset, notes, MIN(segment->p_filesz, sizeof notes)));
	while (cursor_left(&cursor)) {
		Elf64_Nhdr note;
		cursor_copy(&cursor, &note, sizeof note);
		Cursor owner = cursor_take(&cursor, note.n_namesz);
		cursor_take(&cursor, -note.n_namesz % 4);
		Cursor id = cursor_take(&cursor, note.n_descsz);
		if (!cursor.failed && note.n_type == NT_GNU_BUILD_ID && note.n_descsz <= MAX_BUILD_ID_SIZE &&
		    note.n_namesz == sizeof ELF_NOTE_GNU && memcmp(owner.at, ELF_NOTE_GNU, sizeof ELF_NOTE_GNU) == 0)
			return build_id_text(id.at, note.n_descsz);
		cursor_take(&cursor, -note.n_descsz % 4);
	}
	return NULL;
}

static bool read_headers(Binary *binary, GError **error)
{
	Elf64_Ehdr *header = &binary->header;
	if (read_at(binary, 0, header, sizeof *header) != sizeof *header ||
	    memcmp(header->e_ident, ELFMAG, SELFMAG) != 0)
		return fail(error, "%s is not an ELF file", binary->path);
	if (header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_ident[EI_DATA] != ELFDATA2LSB)
		return fail(error, "%s is not a 64-bit little-endian ELF file", binary->path);
	if (header->e_phnum > MAX_SEGMENTS || (header->e_phnum && header->e_phentsize != sizeof(Elf64_Phdr)))
		return fail(error, "%s has damaged program headers", binary->path);

	size_t size = header->e_phnum * sizeof(Elf64_Phdr);
	binary->segments = g_malloc0(size + 1);
	if (read_at(binary, header->e_phoff, binary->segments, size) != size)
		return fail(error, "%s ends inside its program headers", binary->path);
	for (int i = 0; i < header->e_phnum && !binary->build_id; i++)
		if (binary->segments[i].p_type == PT_NOTE)
			binary->build_id = read_build_id(binary, &binary->segments[i]);
	return true;
}

static Binary *binary_new(int fd, const char *path)
{
	Binary *binary = g_atomic_rc_box_new0(Binary);
	binary->fd = fd;
	binary->path = g_strdup(path);
	binary->cache = g_new(BlockCache, 1);
	binary->cache->blocks = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	g_mutex_init(&binary->cache->lock);
	return binary;
}

Binary *binary_open_fd(int fd, const char *path, GError **error)
{
	g_autoptr(Binary) binary = binary_new(fd, path);
	if (fstat(fd, &binary->opened) != 0 || !S_ISREG(binary->opened.st_mode)) {
		fail(error, "%s is not a regular file", path);
		return NULL;
	}
	return read_headers(binary, error) ? g_steal_pointer(&binary) : NULL;
}

Binary *binary_open(const char *path, GError **error)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	if (fd < 0) {
		fail_errno(error, "cannot open %s", path);
		return NULL;
	}
	return binary_open_fd(fd, path, error);
}

Binary *binary_open_bytes(GBytes *bytes, const char *name, GError **error)
{
	g_autoptr(Binary) binary = binary_new(-1, name);
	binary->bytes = g_bytes_ref(bytes);
	return read_headers(binary, error) ? g_steal_pointer(&binary) : NULL;
}

Binary *binary_open_vdso(GError **error)
{
	const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
	if (!header) {
		fail(error, "this kernel provides no vDSO");
		return NULL;
	}
	/* The whole file is mapped, and its section headers come last. */
	g_autoptr(GBytes) bytes = g_bytes_new(header, header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr));
	return binary_open_bytes(bytes, "[vdso]", error);
}

Binary *binary_ref(Binary *binary)
{
	return g_atomic_rc_box_acquire(binary);
}

static void binary_clear(void *data)
{
	Binary *binary = data;
	if (binary->fd >= 0)
		close(binary->fd);
	g_bytes_unref(binary->bytes);
	g_free(binary->path);
	g_free(binary->build_id);
	g_free(binary->segments);
	g_hash_table_unref(binary->cache->blocks);
	g_mutex_clear(&binary->cache->lock);
	g_free(binary->cache);
}

void binary_unref(Binary *binary)
{
	if (binary)
		g_atomic_rc_box_release_full(binary, binary_clear);
}

const char *binary_path(const Binary *binary)
{
	return binary->path;
}

const char *binary_build_id(const Binary *binary)
{
	return binary->build_id ?: "";
}

uint64_t binary_entry_point(const Binary *binary)
{
	return binary->header.e_entry;
}

/* The change time would not do: it also moves when the file is merely deleted or renamed. */
bool binary_is_intact(const Binary *binary)
{
	struct stat now;
	const struct stat *then = &binary->opened;
	return binary->bytes ||
	       (fstat(binary->fd, &now) == 0 && now.st_size == then->st_size &&
	        now.st_mtim.tv_sec == then->st_mtim.tv_sec && now.st_mtim.tv_nsec == then->st_mtim.tv_nsec);
}

static bool is_code(const Elf64_Phdr *segment)
{
	return segment->p_type == PT_LOAD && (segment->p_flags & PF_X);
}

static const Elf64_Phdr *segment_at(const Binary *binary, uint64_t elf_address)
{
	for (int i = 0; i < binary->header.e_phnum; i++) {
		const Elf64_Phdr *segment = &binary->segments[i];
		if (segment->p_type == PT_LOAD && elf_address - segment->p_vaddr < segment->p_filesz)
			return segment;
	}
	return NULL;
}

bool binary_elf_address(const Binary *binary, uint64_t file_offset, uint64_t *elf_address)
{
	uint64_t shift;
	if (!binary_mapping_shift(binary, file_offset, 1, &shift))
		return false;
	*elf_address = file_offset + shift;
	return true;
}

bool binary_file_offset(const Binary *binary, uint64_t elf_address, uint64_t *file_offset)
{
	const Elf64_Phdr *segment = segment_at(binary, elf_address);
	if (!segment || !is_code(segment))
		return false;
	*file_offset = elf_address - segment->p_vaddr + segment->p_offset;
	return true;
}

/* lld and mold let segments share a page of the file, so a mapping may begin inside an earlier segment. */
bool binary_mapping_shift(const Binary *binary, uint64_t file_offset, uint64_t size, uint64_t *shift)
{
	uint64_t best_overlap = 0;
	for (int i = 0; i < binary->header.e_phnum; i++) {
		const Elf64_Phdr *segment = &binary->segments[i];
		uint64_t start = MAX(file_offset, segment->p_offset);
		uint64_t end = MIN(file_offset + size, segment->p_offset + segment->p_filesz);
		if (is_code(segment) && end > start && end - start > best_overlap) {
			best_overlap = end - start;
			*shift = segment->p_vaddr - segment->p_offset;
		}
	}
	return best_overlap > 0;
}

GArray *binary_shifts(const Binary *binary)
{
	GArray *shifts = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	for (int i = 0; i < binary->header.e_phnum; i++) {
		uint64_t shift = binary->segments[i].p_vaddr - binary->segments[i].p_offset;
		if (binary->segments[i].p_type == PT_LOAD)
			g_array_append_val(shifts, shift);
	}
	return shifts;
}

Range binary_code_within(const Binary *binary, Range addresses)
{
	Range best = { 0 };
	for (int i = 0; i < binary->header.e_phnum; i++) {
		const Elf64_Phdr *segment = &binary->segments[i];
		Range code = { MAX(addresses.start, segment->p_vaddr),
			       MIN(addresses.end, segment->p_vaddr + segment->p_filesz) };
		if (is_code(segment) && code.end > code.start && code.end - code.start > best.end - best.start)
			best = code;
	}
	return best;
}

static size_t read_intact(const Binary *binary, uint64_t file_offset, void *out, size_t size)
{
	size_t count = read_at(binary, file_offset, out, size);
	return binary_is_intact(binary) ? count : 0;
}

static const Block *block_at(const Binary *binary, uint64_t file_offset)
{
	void *slot = GSIZE_TO_POINTER(file_offset / BLOCK_SIZE % BLOCK_SLOTS);
	Block *block = g_hash_table_lookup(binary->cache->blocks, slot);
	if (block && file_offset - block->file_offset < block->size)
		return block;
	if (!block)
		g_hash_table_insert(binary->cache->blocks, slot, block = g_new(Block, 1));
	block->file_offset = file_offset - file_offset % BLOCK_SIZE;
	block->size = read_intact(binary, block->file_offset, block->bytes, BLOCK_SIZE);
	return block;
}

static size_t read_cached(const Binary *binary, uint64_t file_offset, void *out, size_t size)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&binary->cache->lock);
	size_t done = 0;
	while (done < size) {
		const Block *block = block_at(binary, file_offset + done);
		size_t skipped = file_offset + done - block->file_offset;
		if (skipped >= block->size)
			break;
		size_t count = MIN(size - done, block->size - skipped);
		memcpy((uint8_t *)out + done, block->bytes + skipped, count);
		done += count;
	}
	return done;
}

static size_t read_segment(const Binary *binary, uint64_t elf_address, void *out, size_t size, bool is_cached)
{
	const Elf64_Phdr *segment = segment_at(binary, elf_address);
	if (!segment)
		return 0;
	uint64_t skipped = elf_address - segment->p_vaddr;
	return (is_cached ? read_cached : read_intact)(binary, segment->p_offset + skipped, out,
	                                               MIN(size, segment->p_filesz - skipped));
}

size_t binary_read(const Binary *binary, uint64_t elf_address, void *out, size_t size)
{
	return read_segment(binary, elf_address, out, size, false);
}

size_t binary_peek(const void *binary, uint64_t elf_address, void *out, size_t size)
{
	return read_segment(binary, elf_address, out, size, true);
}

Elf *binary_new_elf(const Binary *binary)
{
	elf_version(EV_CURRENT);
	if (!binary->bytes)
		return elf_file_begin(binary->fd);
	size_t size;
	const void *bytes = g_bytes_get_data(binary->bytes, &size);
	return elf_memory((char *)bytes, size);
}

uint64_t binary_size(const Binary *binary)
{
	return binary->bytes ? g_bytes_get_size(binary->bytes) : (uint64_t)binary->opened.st_size;
}

uint32_t binary_crc32(const Binary *binary)
{
	uint8_t block[1 << 16];
	uLong crc = 0;
	size_t count;
	for (uint64_t at = 0; at < 4 * ELF_MAX_READ_SIZE && (count = read_at(binary, at, block, sizeof block));
	     at += count)
		crc = crc32(crc, block, count);
	return crc;
}
