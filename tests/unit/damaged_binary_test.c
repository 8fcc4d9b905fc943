/*
 * Names and unwinds in damaged copies of a binary: this one, or $DAMAGED_BINARY. $DAMAGED_ROUNDS makes the run
 * longer, and --seed varies it.
 */
#include "symbols/elf/elf_file.h"
#include "symbols/ranges.h"
#include "symbols/symbolizer.h"
#include "unwind/unwinder.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
	ADDRESS_COUNT = 24
};

static GBytes *original;
static GArray *parts; /* Ranges of the file: its headers and each section. */
static Range text;

/* libelf 0.188 leaks a section that it reads twice, as it does when the section's header is damaged. */
const char *__lsan_default_suppressions(void);
const char *__lsan_default_suppressions(void)
{
	return "leak:libelf.so\nleak:libdw.so\n";
}

static void read_original(const char *path)
{
	g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, NULL);
	original = g_mapped_file_get_bytes(file);
	g_autoptr(Binary) binary = binary_open(path, NULL);
	g_autoptr(Elf) elf = binary_new_elf(binary);
	const Elf64_Ehdr *header = elf64_getehdr(elf);
	Range headers[] = { { 0, 1024 }, { header->e_shoff, header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr) } };
	parts = g_array_append_vals(g_array_new(FALSE, FALSE, sizeof(Range)), headers, G_N_ELEMENTS(headers));
	GElf_Shdr section_header;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		if (g_str_equal(elf_file_section_name(elf, section, &section_header), ".text"))
			text = (Range){ section_header.sh_addr, section_header.sh_addr + section_header.sh_size };
		Range part = { section_header.sh_offset, section_header.sh_offset + section_header.sh_size };
		if (section_header.sh_type != SHT_NOBITS && section_header.sh_size)
			g_array_append_val(parts, part);
	}
}

static int copy_original(void)
{
	int fd = memfd_create("copy", 0);
	size_t size;
	const void *bytes = g_bytes_get_data(original, &size);
	g_assert_cmpint(write(fd, bytes, size), ==, size);
	return fd;
}

static uint64_t pick(GRand *random, Range range)
{
	return range.start + g_rand_int(random) % (range.end - range.start);
}

static void damage(int fd, GRand *random)
{
	Range part = g_array_index(parts, Range, g_rand_int_range(random, 0, parts->len));
	for (int left = 1 << g_rand_int_range(random, 0, 9); left; left--) {
		uint32_t values[] = { 0, UINT32_MAX, g_rand_int(random), g_rand_int(random) % 64 };
		size_t size = g_rand_boolean(random) ? 1 : 4;
		g_assert_cmpint(pwrite(fd, &values[g_rand_int_range(random, 0, 4)], size, pick(random, part)), ==,
		                size);
	}
}

static const CodeRegion *find_region(G_GNUC_UNUSED uint64_t address, void *region)
{
	return region;
}

static void exercise(Binary *binary, GRand *random)
{
	static UnwoundStack stack;
	g_autoptr(Symbolizer) symbolizer = symbolizer_new(binary, -1);
	g_autoptr(Unwinder) unwinder = unwinder_new();
	CodeRegion region = { .end = UINT64_MAX, .cfi = cfi_new(binary) };
	uint64_t words[256];
	for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
		words[i] = pick(random, g_rand_boolean(random) ? text : (Range){ 0, sizeof words });
	UnwindInput input = { .stacks = { { .bytes = (uint8_t *)words, .size = sizeof words } },
		              .find_region = find_region,
		              .data = &region };
	for (int i = 0; i < ADDRESS_COUNT; i++) {
		uint64_t address = input.registers.values[CPU_RIP] = pick(random, text);
		unwinder_walk(unwinder, &input, &stack);
		g_assert_cmpuint(stack.count, >=, 1);
		SourceInfo info = symbolizer_describe(symbolizer, address);
		g_assert_cmpuint(info.location_count, >=, 1);
		for (uint32_t j = 0; j < info.location_count; j++)
			g_assert_cmpuint(strlen(info.locations[j].function), <=, g_bytes_get_size(original));
	}
	cfi_free(region.cfi);
}

static void test_random_damage(void)
{
	const char *longer = getenv("DAMAGED_ROUNDS");
	g_autoptr(GRand) random = g_rand_new_with_seed(longer ? g_test_rand_int() : 1);
	for (long rounds = longer ? strtol(longer, NULL, 10) : 60; rounds > 0; rounds--) {
		int fd = copy_original();
		for (int i = 0; i < 3; i++)
			damage(fd, random);
		g_autoptr(Binary) binary = binary_open_fd(fd, "copy", NULL);
		if (binary)
			exercise(binary, random);
	}
}

static void test_truncation_gives_right_names_or_none(void)
{
	int fd = copy_original();
	g_autoptr(Binary) binary = binary_open_fd(fd, "/lib/copy", NULL);
	g_autoptr(Symbolizer) early = symbolizer_new(binary, -1);
	g_autoptr(Symbolizer) late = symbolizer_new(binary, -1);
	uint64_t address = binary_entry_point(binary);
	g_autofree char *name = g_strdup(symbolizer_describe(early, address).locations->function);
	g_assert_cmpint(ftruncate(fd, 100), ==, 0);

	for (uint64_t other = text.start; other < text.end; other += 4096)
		symbolizer_describe(early, other);
	g_assert_cmpstr(symbolizer_describe(early, address).locations->function, ==, name);
	g_assert_true(g_str_has_prefix(symbolizer_describe(late, address).locations->function, "copy+0x"));
}

static void test_overwriting_gives_no_names(void)
{
	int fd = copy_original();
	g_assert_cmpint(futimens(fd, (struct timespec[]){ { .tv_sec = 1 }, { .tv_sec = 1 } }), ==, 0);
	g_autoptr(Binary) binary = binary_open_fd(fd, "/lib/copy", NULL);
	g_assert_cmpint(pwrite(fd, "x", 1, 2000), ==, 1);
	g_autoptr(Symbolizer) symbolizer = symbolizer_new(binary, -1);
	SourceInfo info = symbolizer_describe(symbolizer, text.start + 4096);
	g_assert_true(g_str_has_prefix(info.locations->function, "copy+0x"));
	g_assert_null(info.locations->file);
	uint8_t byte;
	g_assert_cmpuint(binary_read(binary, text.start, &byte, 1), ==, 0);
}

static void test_peeking_gives_the_first_bytes_or_none(void)
{
	int fd = copy_original();
	g_assert_cmpint(futimens(fd, (struct timespec[]){ { .tv_sec = 1 }, { .tv_sec = 1 } }), ==, 0);
	g_autoptr(Binary) binary = binary_open_fd(fd, "/lib/copy", NULL);
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	uint8_t read[3000], peeked[sizeof read];
	uint64_t address = 0;
	size_t size = 0;
	for (int i = 0; i < 20; i++) {
		address = pick(random, (Range){ text.start, text.start + 8192 });
		size = binary_read(binary, address, read, g_rand_int_range(random, 1, sizeof read));
		g_assert_cmpmem(peeked, binary_peek(binary, address, peeked, size), read, size);
	}
	static const uint8_t ZEROS[1 << 14];
	uint64_t file_offset = 0;
	g_assert_true(binary_file_offset(binary, text.start, &file_offset));
	g_assert_cmpint(pwrite(fd, ZEROS, sizeof ZEROS, file_offset), ==, sizeof ZEROS);
	g_assert_cmpmem(peeked, binary_peek(binary, address, peeked, size), read, size);
	g_assert_cmpuint(binary_peek(binary, text.start + sizeof ZEROS - 1, peeked, 1), ==, 0);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	read_original(getenv("DAMAGED_BINARY") ?: "/proc/self/exe");
	g_test_add_func("/damaged-binary/random-damage", test_random_damage);
	g_test_add_func("/damaged-binary/truncation-gives-right-names-or-none",
	                test_truncation_gives_right_names_or_none);
	g_test_add_func("/damaged-binary/overwriting-gives-no-names", test_overwriting_gives_no_names);
	g_test_add_func("/damaged-binary/peeking-gives-the-first-bytes-or-none",
	                test_peeking_gives_the_first_bytes_or_none);
	return g_test_run();
}
