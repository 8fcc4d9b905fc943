#include "capture/writing/object_names.h"

#include <arpa/inet.h>

char *object_path(const struct raw_object *object)
{
	const char *names = object->path.names, *end = names + MIN(object->path.size, RAW_TEXT_SIZE);
	if (object->event.detail == OBJECT_OTHER) {
		g_autofree char *name = g_strndup(names, end - names);
		return g_strndup(name + (*name == '['), strcspn(name + (*name == '['), "]"));
	}
	GString *path = g_string_new(NULL);
	for (const char *name = names; name < end; name += strnlen(name, end - name) + 1)
		g_string_prepend_c(g_string_prepend_len(path, name, (gssize)strnlen(name, end - name)), '/');
	if (!object->path.is_whole)
		g_string_prepend(path, "...");
	return g_string_free(path->len ? path : g_string_assign(path, "/"), FALSE);
}

static char *unix_address(const struct raw_address *address)
{
	const char *bytes = (const char *)address->bytes;
	size_t size = MIN(address->size, sizeof address->bytes);
	if (!size || *bytes)
		return g_strndup(bytes, size);
	return g_strdup_printf("@%.*s", (int)size - 1, bytes + 1);
}

char *object_address(uint32_t family, const struct raw_address *address)
{
	if (family == AF_UNIX)
		return unix_address(address);
	if (!address->port)
		return g_strdup("");
	struct in6_addr wide;
	memcpy(&wide, address->bytes, sizeof wide);
	char host[INET6_ADDRSTRLEN];
	if (family == AF_INET6 && !IN6_IS_ADDR_V4MAPPED(&wide))
		return g_strdup_printf("[%s]:%u", inet_ntop(AF_INET6, &wide, host, sizeof host), address->port);
	const void *narrow = address->bytes + (family == AF_INET6 ? sizeof wide - sizeof(struct in_addr) : 0);
	return g_strdup_printf("%s:%u", inet_ntop(AF_INET, narrow, host, sizeof host), address->port);
}
