#include "timeline/places.h"

#include <string.h>

const char *place_file_name(const char *path)
{
	const char *slash = strrchr(path, '/');
	return slash ? slash + 1 : path;
}

bool place_is_unnamed(const char *function)
{
	return strstr(function, "+0x") != NULL;
}

char *place_describe(const Location *location)
{
	if (!*location->file || !location->line)
		return g_strdup(location->function);
	return g_strdup_printf("%s (%s:%u)", location->function, place_file_name(location->file), location->line);
}

char *place_describe_in(const ContextTree *tree, ContextId context, const Location *location)
{
	if (!place_is_unnamed(location->function))
		return place_describe(location);
	for (const Context *caller = context_get(tree, context); caller->module;
	     caller = context_get(tree, caller->parent))
		if (caller->own && !place_is_unnamed(caller->name))
			return g_strdup_printf("%s under %s", location->function, caller->name);
	return g_strdup(location->function);
}
