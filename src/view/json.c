#include "view/json.h"

enum {
	SCHEMA = 1
};

void json_print_answer(FILE *out, json_t *answer)
{
	g_autoptr(json_t) whole = json_pack("{s:i}", "schema", SCHEMA);
	json_object_update_new(whole, answer);
	json_dumpf(whole, out, JSON_COMPACT | JSON_REAL_PRECISION(9));
	fputc('\n', out);
}

json_t *json_stack(const ContextTree *tree, ContextId context)
{
	g_autoptr(GPtrArray) names = context_names(tree, context);
	json_t *stack = json_array();
	for (guint i = 0; i < names->len; i++)
		json_array_append_new(stack, json_string_nocheck(names->pdata[i]));
	return stack;
}

json_t *json_add_location(json_t *object, const Location *location)
{
	json_object_update_new(object, json_pack("{s:s, s:s, s:I}", "function", location->function, "file",
	                                         location->file, "line", (json_int_t)location->line));
	return object;
}
