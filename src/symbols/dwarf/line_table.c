#include "symbols/dwarf/line_table.h"

#include "symbols/ranges.h"

#include <dwarf.h>

enum {
	MAX_FILES = 1 << 20,
	MAX_ROWS = 1 << 25,
};

typedef struct {
	const char *name;
	uint64_t folder;
	const char *path; /* Made on first use. */
} File;

typedef struct {
	uint32_t offset; /* From the start of the sequence. */
	uint32_t file;
	uint32_t line;
	uint32_t discriminator;
} Row;

typedef struct {
	Range range;
	uint32_t first_row, end_row;
} Sequence;

struct LineTable {
	const char *build_folder;
	GStringChunk *paths;
	GArray *folders, *files; /* Both of File. */
	GArray *rows, *sequences;
};

typedef struct {
	const LineSections *sections;
	bool is_64_bit;
	uint16_t version;
	uint8_t address_step;
	int8_t line_base;
	uint8_t line_range;
	uint8_t opcode_base;
	Cursor operand_counts;
} Header;

static uint64_t read_offset(Cursor *cursor, const Header *header)
{
	return header->is_64_bit ? cursor_u64(cursor) : cursor_u32(cursor);
}

static int64_t read_signed(Cursor *cursor)
{
	const uint8_t *start = cursor->at;
	uint64_t value = cursor_varint(cursor);
	size_t bits = 7 * (cursor->at - start);
	return bits && bits < 64 && value >> (bits - 1) ? value | UINT64_MAX << bits : value;
}

/* A field of a version 5 file entry is a string or a number. */
static const char *read_field(Cursor *cursor, const Header *header, uint64_t form, uint64_t *number)
{
	Cursor strings = form == DW_FORM_strp ? header->sections->strings : header->sections->line_strings;
	switch (form) {
	case DW_FORM_string:
		return cursor_string(cursor);
	case DW_FORM_strp:
	case DW_FORM_line_strp:
		cursor_take(&strings, read_offset(cursor, header));
		return cursor_string(&strings);
	case DW_FORM_udata:
		*number = cursor_varint(cursor);
		break;
	case DW_FORM_data1:
		*number = cursor_u8(cursor);
		break;
	case DW_FORM_data2:
		*number = cursor_u16(cursor);
		break;
	case DW_FORM_data4:
	case DW_FORM_data8:
	case DW_FORM_data16:
		cursor_take(cursor, form == DW_FORM_data4 ? 4 : form == DW_FORM_data8 ? 8 : 16);
		break;
	case DW_FORM_block:
		cursor_take(cursor, cursor_varint(cursor));
		break;
	default:
		cursor_fail(cursor);
	}
	return NULL;
}

static void read_entries(Cursor *cursor, const Header *header, GArray *entries)
{
	uint64_t contents[UINT8_MAX], forms[UINT8_MAX];
	uint8_t field_count = cursor_u8(cursor);
	for (int i = 0; i < field_count; i++) {
		contents[i] = cursor_varint(cursor);
		forms[i] = cursor_varint(cursor);
	}
	for (uint32_t left = cursor_index(cursor, MAX_FILES); left && field_count && !cursor->failed; left--) {
		File file = { 0 };
		for (int i = 0; i < field_count; i++) {
			uint64_t number = 0;
			const char *text = read_field(cursor, header, forms[i], &number);
			if (contents[i] == DW_LNCT_path)
				file.name = text;
			else if (contents[i] == DW_LNCT_directory_index)
				file.folder = number;
		}
		g_array_append_val(entries, file);
	}
}

/* Before version 5, numbers start at 1, and each list ends with an empty name. */
static void read_old_entries(Cursor *cursor, GArray *entries, bool are_files)
{
	g_array_set_size(entries, 1);
	for (File file = { 0 }; entries->len < MAX_FILES && (file.name = cursor_string(cursor)) && *file.name;) {
		if (are_files) {
			file.folder = cursor_varint(cursor);
			cursor_varint(cursor); /* Time. */
			cursor_varint(cursor); /* Size. */
		}
		g_array_append_val(entries, file);
	}
}

/* Leaves `unit` holding just the program. */
static bool read_header(LineTable *table, Cursor *unit, Header *header)
{
	uint32_t short_size = cursor_u32(unit);
	header->is_64_bit = short_size == UINT32_MAX;
	*unit = cursor_take(unit, header->is_64_bit ? cursor_u64(unit) : short_size);
	header->version = cursor_u16(unit);
	if (header->version < 2 || header->version > 5)
		return false;
	if (header->version == 5)
		cursor_u16(unit); /* The sizes of addresses and segment selectors. */
	Cursor fields = cursor_take(unit, read_offset(unit, header));
	header->address_step = cursor_u8(&fields);
	cursor_take(&fields,
	            header->version >= 4 ? 2 : 1); /* Operations per instruction, and the default of is_stmt. */
	header->line_base = (int8_t)cursor_u8(&fields);
	header->line_range = cursor_u8(&fields);
	header->opcode_base = cursor_u8(&fields);
	header->operand_counts = cursor_take(&fields, header->opcode_base - 1);
	if (header->version == 5) {
		read_entries(&fields, header, table->folders);
		read_entries(&fields, header, table->files);
	} else {
		read_old_entries(&fields, table->folders, false);
		read_old_entries(&fields, table->files, true);
	}
	return !fields.failed && header->line_range;
}

typedef struct {
	uint64_t address;
	Row row;
	Sequence sequence;
} Machine;

static Machine start_sequence(const LineTable *table)
{
	return (Machine){ .row = { .file = 1, .line = 1 }, .sequence = { .first_row = table->rows->len } };
}

/* Of several rows for one address, the last describes the instruction. */
static void add_row(LineTable *table, Machine *machine)
{
	GArray *rows = table->rows;
	Row *last = rows->len > machine->sequence.first_row ? &g_array_index(rows, Row, rows->len - 1) : NULL;
	if (!last)
		machine->sequence.range.start = machine->address;
	machine->row.offset = machine->address - machine->sequence.range.start;
	if (last && last->offset == machine->row.offset)
		*last = machine->row;
	else
		g_array_append_val(rows, machine->row);
	machine->row.discriminator = 0;
}

static void end_sequence(LineTable *table, Machine *machine)
{
	Sequence *sequence = &machine->sequence;
	sequence->range.end = machine->address;
	sequence->end_row = table->rows->len;
	if (sequence->range.start && sequence->range.start < sequence->range.end)
		g_array_append_val(table->sequences, *sequence);
	else
		g_array_set_size(table->rows, sequence->first_row);
	*machine = start_sequence(table);
}

static void run_extended(LineTable *table, Machine *machine, Cursor operation)
{
	uint8_t opcode = cursor_u8(&operation);
	if (opcode == DW_LNE_end_sequence)
		end_sequence(table, machine);
	else if (opcode == DW_LNE_set_address)
		machine->address = cursor_u64(&operation);
	else if (opcode == DW_LNE_set_discriminator)
		machine->row.discriminator = cursor_varint(&operation);
}

static void run_program(LineTable *table, const Header *header, Cursor program)
{
	Machine machine = start_sequence(table);
	while (cursor_left(&program) && table->rows->len < MAX_ROWS) {
		uint8_t opcode = cursor_u8(&program);
		if (opcode >= header->opcode_base) {
			int special = opcode - header->opcode_base;
			machine.address += header->address_step * (special / header->line_range);
			machine.row.line += header->line_base + special % header->line_range;
			add_row(table, &machine);
			continue;
		}
		switch (opcode) {
		case 0:
			run_extended(table, &machine, cursor_take(&program, cursor_varint(&program)));
			break;
		case DW_LNS_copy:
			add_row(table, &machine);
			break;
		case DW_LNS_advance_pc:
			machine.address += header->address_step * cursor_varint(&program);
			break;
		case DW_LNS_advance_line:
			machine.row.line += (uint32_t)read_signed(&program);
			break;
		case DW_LNS_set_file:
			machine.row.file = cursor_varint(&program);
			break;
		case DW_LNS_const_add_pc:
			machine.address +=
				header->address_step * ((UINT8_MAX - header->opcode_base) / header->line_range);
			break;
		case DW_LNS_fixed_advance_pc:
			machine.address += cursor_u16(&program);
			break;
		default:
			for (int i = 0; i < header->operand_counts.at[opcode - 1]; i++)
				cursor_varint(&program);
		}
	}
}

LineTable *line_table_read(const LineSections *sections, uint64_t offset, const char *build_folder, GStringChunk *paths)
{
	LineTable *table = g_new(LineTable, 1);
	*table = (LineTable){
		.build_folder = build_folder ?: "",
		.paths = paths,
		.folders = g_array_new(FALSE, TRUE, sizeof(File)),
		.files = g_array_new(FALSE, TRUE, sizeof(File)),
		.rows = g_array_new(FALSE, FALSE, sizeof(Row)),
		.sequences = g_array_new(FALSE, FALSE, sizeof(Sequence)),
	};
	Cursor unit = cursor_from(sections->programs, offset);
	Header header = { .sections = sections };
	if (read_header(table, &unit, &header))
		run_program(table, &header, unit);
	ranges_sort(table->sequences);
	return table;
}

void line_table_free(LineTable *table)
{
	if (!table)
		return;
	g_array_unref(table->folders);
	g_array_unref(table->files);
	g_array_unref(table->rows);
	g_array_unref(table->sequences);
	g_free(table);
}

void line_table_find(LineTable *table, uint64_t elf_address, SourceLocation *location)
{
	const Sequence *sequence = ranges_find(table->sequences, elf_address);
	if (!sequence)
		return;
	const Row *rows = (const Row *)table->rows->data;
	size_t low = sequence->first_row, high = sequence->end_row;
	while (high - low > 1) {
		size_t middle = (low + high) / 2;
		if (rows[middle].offset <= elf_address - sequence->range.start)
			low = middle;
		else
			high = middle;
	}
	location->file = line_table_file(table, rows[low].file);
	location->line = rows[low].line;
	location->discriminator = rows[low].discriminator;
}

/* Removes "." and "..". Reproducible builds leave relative paths, which stay relative. */
static char *tidy_path(const char *path)
{
	static const char ANCHOR[] = "/\1/";
	g_autofree char *tidy = g_canonicalize_filename(path, ANCHOR);
	if (g_path_is_absolute(path))
		return g_steal_pointer(&tidy);
	return g_strdup(g_str_has_prefix(tidy, ANCHOR) ? tidy + strlen(ANCHOR) : path);
}

const char *line_table_file(LineTable *table, uint64_t number)
{
	File *file = number < table->files->len ? &g_array_index(table->files, File, number) : NULL;
	if (!file || !file->name)
		return NULL;
	if (!file->path) {
		const char *folder = file->folder < table->folders->len
		                             ? g_array_index(table->folders, File, file->folder).name
		                             : NULL;
		if (!folder || g_str_equal(folder, table->build_folder))
			folder = "";
		const char *parts[] = { table->build_folder, folder, file->name, NULL };
		size_t first = g_path_is_absolute(file->name) ? 2 : g_path_is_absolute(folder);
		g_autofree char *joined = g_build_filenamev((char **)parts + first), *path = tidy_path(joined);
		file->path = g_string_chunk_insert_const(table->paths, path);
	}
	return file->path;
}
