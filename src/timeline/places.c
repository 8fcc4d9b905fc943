#include "timeline/places.h"

#include "symbols/names.h"

#include <string.h>

enum {
	MAX_WHOLE_NAME_LENGTH = 60
};

const char *place_file_name(const char *path)
{
	const char *slash = strrchr(path, '/');
	return slash ? slash + 1 : path;
}

bool place_is_unnamed(const char *function)
{
	return strstr(function, "+0x") != NULL;
}

static bool begins_with_function(const char *name, const char *function)
{
	size_t length = strlen(function);
	if (!length || strncmp(name, function, length) != 0)
		return false;
	/* What follows the brackets of "vector<int>::at" or "run()::lambda" is another function. */
	int nesting = 0;
	for (const char *rest = name + length; *rest; rest++) {
		if (!nesting && *rest != '(' && *rest != '<' && *rest != '[')
			return g_str_has_prefix(rest, NAME_ALTERNATIVE) ||
			       (rest > name + length && *rest == ' ' && !strstr(rest, "::"));
		nesting += !!strchr("(<[", *rest) - !!strchr(")>]", *rest);
	}
	return true;
}

bool place_name_matches(const char *name, const char *function)
{
	while (!begins_with_function(name, function)) {
		name = strstr(name, NAME_ALTERNATIVE);
		if (!name)
			return false;
		name += strlen(NAME_ALTERNATIVE);
	}
	return true;
}

/* The bracket that closes the template arguments which open at `at`, or NULL if none open there. */
static const char *end_of_arguments(const GString *before, const char *at)
{
	char last = before->len ? before->str[before->len - 1] : ' ';
	if (*at != '<' || !(g_ascii_isalnum(last) || strchr("_:]", last)) || g_str_has_suffix(before->str, "operator"))
		return NULL;
	for (int nesting = 0; *at; at++) {
		nesting += (*at == '<') - (*at == '>' && at[-1] != '-');
		if (!nesting)
			return at;
	}
	return NULL;
}

const char *place_short_name(const char *function)
{
	if (strlen(function) <= MAX_WHOLE_NAME_LENGTH)
		return function;
	g_autoptr(GString) name = g_string_new(NULL);
	for (const char *at = function; *at; at++) {
		const char *end = end_of_arguments(name, at);
		if (end && end - at >= (ptrdiff_t)strlen("<...>")) {
			g_string_append(name, "<...");
			at = end;
		}
		g_string_append_c(name, *at);
	}
	return g_intern_string(name->str);
}

char *place_describe(const Location *location)
{
	const char *function = place_short_name(location->function);
	if (!*location->file || !location->line)
		return g_strdup(function);
	return g_strdup_printf("%s (%s:%u)", function, place_file_name(location->file), location->line);
}

char *place_describe_in(const ContextTree *tree, ContextId context, const Location *location)
{
	if (!place_is_unnamed(location->function))
		return place_describe(location);
	for (const Context *caller = context_get(tree, context); caller->module;
	     caller = context_get(tree, caller->parent))
		if (caller->own && !place_is_unnamed(caller->name))
			return g_strdup_printf("%s under %s", location->function, place_short_name(caller->name));
	return g_strdup(location->function);
}
