#include "view/html/page.h"

#include <inttypes.h>
#include <math.h>
#include <zlib.h>

enum {
	MAX_STACKS = 600000,
	COMPRESSION_LEVEL = 3, /* Higher levels take several times as long on digits, and save little. */
};

typedef struct {
	GString *digits;
	int64_t last;
} Column;

struct Table {
	char **names;
	uint32_t column_count, row_count;
	Column columns[];
};

struct Page {
	FILE *out;
	ContextTree *contexts;
	GString *section;
	bool failed;

	json_t *names;
	GHashTable *name_ids; /* To one more than the index. */
	Table *stacks;
	IdTable stack_ids;
};

Table *table_new(const char *columns)
{
	char **names = g_strsplit(columns, " ", -1);
	Table *table = g_malloc0(sizeof *table + g_strv_length(names) * sizeof(Column));
	table->names = names;
	for (; names[table->column_count]; table->column_count++)
		table->columns[table->column_count].digits = g_string_new(NULL);
	return table;
}

void table_add_row(Table *table, const int64_t *values, size_t count)
{
	g_assert(count == table->column_count);
	for (size_t i = 0; i < count; i++) {
		Column *column = &table->columns[i];
		char text[24];
		int size = snprintf(text, sizeof text, "%" PRId64 ",", values[i] - column->last);
		g_string_append_len(column->digits, text, size);
		column->last = table->names[i][0] == '+' ? values[i] : 0;
	}
	table->row_count++;
}

uint32_t table_row_count(const Table *table)
{
	return table->row_count;
}

Page *page_new(ContextTree *contexts, FILE *out)
{
	Page *page = g_new0(Page, 1);
	page->out = out;
	page->contexts = contexts;
	page->section = g_string_new(NULL);
	page->names = json_array();
	page->name_ids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	page->stacks = table_new("up name kind");
	table_add(page->stacks, 0, page_name(page, ""), FRAME_LABEL);
	return page;
}

bool page_finish(Page *page, GError **error)
{
	page_put(page, "names", page->names);
	page_put_table(page, "stacks", page->stacks);
	page_end_section(page, "names");

	bool failed = page->failed;
	g_string_free(page->section, TRUE);
	g_hash_table_unref(page->name_ids);
	id_table_clear(&page->stack_ids);
	g_free(page);
	return !failed || fail(error, "cannot encode the data of the page");
}

json_int_t page_time(double ns)
{
	return llround(MIN(ns, 0x1p62));
}

uint32_t page_name(Page *page, const char *text)
{
	uint32_t id = GPOINTER_TO_UINT(g_hash_table_lookup(page->name_ids, text));
	if (!id) {
		json_array_append_new(page->names, json_take_text(g_utf8_make_valid(text, -1)));
		id = json_array_size(page->names);
		g_hash_table_insert(page->name_ids, g_strdup(text), GUINT_TO_POINTER(id));
	}
	return id - 1;
}

FrameKind page_frame_kind(const Context *context)
{
	if (!context->module || context->module->kind == MODULE_LABEL)
		return FRAME_LABEL;
	return context->module->kind == MODULE_KERNEL ? FRAME_KERNEL : context->own ? FRAME_OWN : FRAME_SYSTEM;
}

/* The parent must be in the page. */
static uint32_t add_stack(Page *page, ContextId id)
{
	const Context *context = context_get(page->contexts, id);
	uint32_t next = table_row_count(page->stacks), index = id_table_intern(&page->stack_ids, id, 0, next);
	if (index == next)
		table_add(page->stacks, index - id_table_find(&page->stack_ids, context->parent, 0),
		          page_name(page, context->name), page_frame_kind(context));
	return index;
}

uint32_t page_stack(Page *page, ContextId context)
{
	uint32_t index = id_table_find(&page->stack_ids, context, 0);
	if (index || context == CONTEXT_ROOT)
		return index;
	g_autoptr(GArray) missing = g_array_new(FALSE, FALSE, sizeof(ContextId));
	for (; context && !id_table_find(&page->stack_ids, context, 0);
	     context = context_get(page->contexts, context)->parent)
		g_array_append_val(missing, context);
	if (table_row_count(page->stacks) >= MAX_STACKS)
		return add_stack(page, context_append_label(page->contexts, context, "[frames left out of the page]"));
	for (guint i = missing->len; i-- > 0;)
		index = add_stack(page, g_array_index(missing, ContextId, i));
	return index;
}

static void begin_field(Page *page, const char *key)
{
	g_string_append_printf(page->section, "%c\"%s\":", page->section->len ? ',' : '{', key);
}

void page_put(Page *page, const char *key, json_t *value)
{
	begin_field(page, key);
	page->failed |= !json_append(page->section, value, 0);
	json_decref(value);
}

void page_put_table(Page *page, const char *key, Table *table)
{
	begin_field(page, key);
	for (uint32_t i = 0; i < table->column_count; i++) {
		GString *digits = table->columns[i].digits;
		g_string_append_printf(page->section, "%c\"%s\":[", i ? ',' : '{', table->names[i]);
		g_string_append_len(page->section, digits->str, digits->len ? (gssize)digits->len - 1 : 0);
		g_string_append_c(page->section, ']');
		g_string_free(digits, TRUE);
	}
	g_string_append_c(page->section, '}');
	g_strfreev(table->names);
	g_free(table);
}

void page_end_section(Page *page, const char *name)
{
	GString *section = g_string_append_c(page->section, '}');
	uLongf size = compressBound(section->len);
	g_autofree Bytef *packed = g_malloc(size);
	if (compress2(packed, &size, (const Bytef *)section->str, section->len, COMPRESSION_LEVEL) == Z_OK) {
		g_autofree char *text = g_base64_encode(packed, size);
		fprintf(page->out, "<script type=\"application/octet-stream\" id=\"data-%s\">%s</script>\n", name,
		        text);
	} else {
		page->failed = true;
	}
	g_string_truncate(section, 0);
}
