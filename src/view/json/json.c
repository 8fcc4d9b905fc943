#include "view/json/json.h"

enum {
	SCHEMA = 1,
	ANSWER_FLAGS = JSON_COMPACT | JSON_REAL_PRECISION(9),
};

static void print_fields(FILE *out, json_t *answer)
{
	fprintf(out, "{\"schema\":%d,", SCHEMA);
	json_dumpf(answer, out, ANSWER_FLAGS | JSON_EMBED);
	json_decref(answer);
}

void json_print_answer(FILE *out, json_t *answer)
{
	print_fields(out, answer);
	fputs("}\n", out);
}

void json_begin_list(FILE *out, json_t *answer, const char *key)
{
	print_fields(out, answer);
	fprintf(out, ",\"%s\":[", key);
}

void json_print_entry(FILE *out, size_t index, json_t *entry)
{
	fputs(index ? "," : "", out);
	json_dumpf(entry, out, ANSWER_FLAGS);
	json_decref(entry);
}

void json_end_list(FILE *out)
{
	fputs("]}\n", out);
}

static int append_piece(const char *piece, size_t size, void *text)
{
	g_string_append_len(text, piece, (gssize)size);
	return 0;
}

bool json_append(GString *text, const json_t *value, size_t flags)
{
	return json_dump_callback(value, append_piece, text, JSON_COMPACT | JSON_ENCODE_ANY | flags) == 0;
}

json_t *json_set_integer(json_t *object, const char *key, int64_t number)
{
	json_object_set_new_nocheck(object, key, json_integer(number));
	return object;
}

json_t *json_take_text(char *text)
{
	json_t *value = text ? json_string(text) : json_null();
	g_free(text);
	return value;
}

json_t *json_texts(const GPtrArray *texts)
{
	json_t *array = json_array();
	for (guint i = 0; i < texts->len; i++)
		json_array_append_new(array, json_string_nocheck(texts->pdata[i]));
	return array;
}

json_t *json_stack(const ContextTree *tree, ContextId context)
{
	g_autoptr(GPtrArray) names = context_names(tree, context);
	return json_texts(names);
}

json_t *json_add_location(json_t *object, const Location *location)
{
	json_object_update_new(object, json_pack("{s:s, s:s, s:I}", "function", location->function, "file",
	                                         location->file, "line", (json_int_t)location->line));
	return object;
}
