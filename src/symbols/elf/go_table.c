#include "symbols/elf/go_table.h"

#include "base/cursor.h"
#include "symbols/elf/elf_file.h"

#define MAGIC_1_18 0xfffffff0U
#define MAGIC_1_20 0xfffffff1U

enum {
	FLAG_TOP_FRAME = 1,
	FLAG_WRITES_STACK_POINTER = 2,
	INLINE_INDEX_TABLE = 2,
	MAX_FRAME_SIZE = 1 << 30,
};

struct GoTable {
	Elf *elf;
	uint32_t magic;
	uint64_t function_count;
	uint64_t text_start;
	Cursor names, unit_files, file_names, value_tables, functions;
};

/* The word that the dynamic loader puts at an address. lld leaves it out of the file, and writes it in a relocation. */
static uint64_t relocated_word(Elf *elf, uint64_t elf_address, Cursor in_file)
{
	uint64_t word = cursor_u64(&in_file);
	for (Cursor entries = word ? cursor_over(NULL, 0) : elf_file_bytes(elf, ".rela.dyn"); cursor_left(&entries);) {
		Elf64_Rela entry;
		cursor_copy(&entries, &entry, sizeof entry);
		if (entry.r_offset == elf_address)
			return entry.r_addend;
	}
	return word;
}

/* From Go 1.26 on, only the runtime's struct moduledata says where the code begins. It has a section to itself. */
static uint64_t text_start_of_module(Elf *elf)
{
	enum {
		TEXT_OFFSET = 22 * sizeof(uint64_t)
	};
	GElf_Shdr header;
	if (!gelf_getshdr(elf_file_section(elf, ".go.module"), &header))
		return 0;
	return relocated_word(elf, header.sh_addr + TEXT_OFFSET,
	                      cursor_from(elf_file_bytes(elf, ".go.module"), TEXT_OFFSET));
}

static bool read_header(GoTable *table, Cursor whole, const Binary *binary)
{
	Cursor header = whole;
	table->magic = cursor_u32(&header);
	/* Two zero bytes, the smallest instruction size, and the size of a pointer. */
	if ((table->magic != MAGIC_1_18 && table->magic != MAGIC_1_20) || cursor_u32(&header) != 0x08010000)
		return false;
	table->function_count = cursor_u64(&header);
	cursor_u64(&header);
	table->text_start = cursor_u64(&header) ?: text_start_of_module(table->elf);
	Cursor *parts[] = { &table->names, &table->unit_files, &table->file_names, &table->value_tables,
		            &table->functions };
	for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
		*parts[i] = cursor_from(whole, cursor_u64(&header));
	uint64_t file_offset;
	return !header.failed && table->function_count < cursor_left(&table->functions) / 8 && table->text_start &&
	       binary_file_offset(binary, table->text_start, &file_offset);
}

/* An external linker merges the table of a position-independent program into other data. */
static bool find_table(GoTable *table, const Binary *binary)
{
	static const char *const SECTIONS[] = { ".gopclntab", ".data.rel.ro.gopclntab", ".data.rel.ro" };
	if (!elf_file_section(table->elf, ".go.buildinfo"))
		return false;
	for (size_t i = 0; i < G_N_ELEMENTS(SECTIONS); i++) {
		for (Cursor rest = elf_file_bytes(table->elf, SECTIONS[i]); cursor_left(&rest); cursor_u64(&rest))
			if (read_header(table, rest, binary))
				return true;
	}
	return false;
}

GoTable *go_table_read(const Binary *binary)
{
	GoTable *table = g_new0(GoTable, 1);
	table->elf = binary_new_elf(binary);
	if (find_table(table, binary) && binary_is_intact(binary))
		return table;
	go_table_free(table);
	return NULL;
}

void go_table_free(GoTable *table)
{
	if (table)
		elf_end(table->elf);
	g_free(table);
}

static uint32_t word_at(Cursor words, uint64_t index)
{
	Cursor word = cursor_from(words, index * sizeof(uint32_t));
	return cursor_u32(&word);
}

static const char *string_at(Cursor strings, uint32_t offset)
{
	Cursor text = cursor_from(strings, offset);
	return cursor_string(&text);
}

/* A value table is a list of pairs: a change to the value, and for how many bytes of code it then holds. */
static int32_t value_at(const GoTable *table, uint32_t table_offset, uint64_t code_offset)
{
	Cursor pairs = cursor_from(table->value_tables, table_offset);
	uint64_t value = -1;
	for (uint64_t end = 0; table_offset && !pairs.failed;) {
		uint64_t change = cursor_varint(&pairs);
		if (change == 0 && end > 0)
			break;
		value += zigzag_decode(change);
		end += cursor_varint(&pairs);
		if (code_offset < end)
			return value;
	}
	return -1;
}

/* The words of the runtime's struct _func. */
enum {
	ENTRY,
	NAME,
	ARGUMENTS,
	DEFER_RETURN,
	FRAME_SIZES,
	FILES,
	LINES,
	TABLE_COUNT,
	UNIT,
	OLD_FLAGS
};

static int flags_word_of(const GoTable *table)
{
	return OLD_FLAGS + (table->magic == MAGIC_1_20);
}

static Cursor record_of(const GoTable *table, uint64_t index)
{
	return cursor_from(table->functions, word_at(table->functions, 2 * index + 1));
}

static void read_function(const GoTable *table, Cursor record, uint64_t code_offset, GoFunction *function)
{
	int flags_word = flags_word_of(table);
	function->kind = word_at(record, flags_word);
	uint8_t flags = word_at(record, flags_word) >> 8;
	function->name = string_at(table->names, word_at(record, NAME));
	function->is_top_frame = flags & FLAG_TOP_FRAME;
	function->switches_stack = flags & FLAG_WRITES_STACK_POINTER;
	int32_t frame_size = value_at(table, word_at(record, FRAME_SIZES), code_offset);
	function->frame_size = frame_size <= MAX_FRAME_SIZE ? frame_size : -1;

	if (word_at(record, TABLE_COUNT) > INLINE_INDEX_TABLE &&
	    value_at(table, word_at(record, flags_word + 1 + INLINE_INDEX_TABLE), code_offset) >= 0)
		return;
	int32_t file = value_at(table, word_at(record, FILES), code_offset);
	int32_t line = value_at(table, word_at(record, LINES), code_offset);
	if (file >= 0 && line > 0) {
		function->file = string_at(table->file_names,
		                           word_at(table->unit_files, (uint64_t)word_at(record, UNIT) + file));
		function->line = line;
	}
}

/* `functions` begins with pairs of words: where a function's code starts, and where its record is. */
bool go_table_find(const GoTable *table, uint64_t elf_address, GoFunction *function)
{
	if (!table)
		return false;
	uint64_t offset = elf_address - table->text_start, low = 0, high = table->function_count;
	while (high - low > 1) {
		uint64_t middle = (low + high) / 2;
		if (word_at(table->functions, 2 * middle) <= offset)
			low = middle;
		else
			high = middle;
	}
	*function = (GoFunction){ .range = { table->text_start + word_at(table->functions, 2 * low),
		                             table->text_start + word_at(table->functions, 2 * high) } };
	if (!range_holds(&function->range, elf_address))
		return false;
	read_function(table, record_of(table, low), elf_address - function->range.start, function);
	/* C code that the Go linker placed among its own has no frame sizes. */
	return function->name && function->frame_size >= 0;
}

/* It has the last number in every version. */
uint8_t go_table_wrapper_kind(const GoTable *table)
{
	uint8_t last = 0;
	for (uint64_t i = 0; i < table->function_count; i++)
		last = MAX(last, (uint8_t)word_at(record_of(table, i), flags_word_of(table)));
	return last;
}

/* A wrapper for assembly comes after the function itself. */
bool go_table_look_up(const GoTable *table, const char *name, Range *code)
{
	for (uint64_t i = 0; i < table->function_count; i++) {
		if (g_strcmp0(string_at(table->names, word_at(record_of(table, i), NAME)), name) == 0) {
			*code = (Range){ table->text_start + word_at(table->functions, 2 * i),
				         table->text_start + word_at(table->functions, 2 * i + 2) };
			return true;
		}
	}
	return false;
}
