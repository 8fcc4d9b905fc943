/*
 * The data inside the page. Each section is a JSON object, compressed and in base64, so that no name can act as markup
 * and a view unpacks only what it shows. page/base/data.js reads them, and page/sections.d.ts gives their fields.
 */
#pragma once

#include "view/json/json.h"

/* Rows of integers, stored by column. */
typedef struct Table Table;

/* `columns` are names parted by spaces. One that starts with + is stored as differences, which suits rising values. */
Table *table_new(const char *columns);
void table_add_row(Table *table, const int64_t *values, size_t count);
uint32_t table_row_count(const Table *table);

#define table_add(table, ...)                                                                                          \
	table_add_row(table, (const int64_t[]){ __VA_ARGS__ }, G_N_ELEMENTS(((const int64_t[]){ __VA_ARGS__ })))

typedef struct Page Page;

Page *page_new(ContextTree *contexts, FILE *out);

/* Writes the section of names and stacks, and frees the page. */
bool page_finish(Page *page, GError **error);

/* As in page/base/data.js. */
typedef enum {
	FRAME_OWN,
	FRAME_SYSTEM,
	FRAME_KERNEL,
	FRAME_LABEL,
} FrameKind;

FrameKind page_frame_kind(const Context *context);

/* A sum of thread time, which could pass any integer. */
json_int_t page_time(double ns);

/* The index of a text among the page's names. */
uint32_t page_name(Page *page, const char *text);

/* The index of a context among the page's stacks. Once there are too many, a new one loses its inner frames. */
uint32_t page_stack(Page *page, ContextId context);

/* These add a field to the section being made, and take over the value. */
void page_put(Page *page, const char *key, json_t *value);
void page_put_table(Page *page, const char *key, Table *table);

/* Writes the fields put so far as a section. */
void page_end_section(Page *page, const char *name);
