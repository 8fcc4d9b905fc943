#include "capture/naming/request_names.h"

#include "capture/naming/protocols.h"

#include <string.h>

enum {
	MAX_STATEMENTS = 100000,
	/* Of PostgreSQL's messages: a type, then a size that counts itself. */
	HEADER_SIZE = 5,
	MAX_MESSAGE_SIZE = 1 << 30,
	MAX_STATEMENT_NAME_SIZE = 63,
};

struct RequestNames {
	GHashTable *known;
	GHashTable *statements; /* Known names, by connection and prepared statement. */
	GArray *is_in_request;  /* bool, by connection. */
	GString *text, *name;
};

RequestNames *request_names_new(void)
{
	RequestNames *names = g_new(RequestNames, 1);
	*names = (RequestNames){ g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
		                 g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
		                 g_array_new(FALSE, TRUE, sizeof(bool)), g_string_new(NULL), g_string_new(NULL) };
	return names;
}

void request_names_free(RequestNames *names)
{
	g_hash_table_unref(names->known);
	g_hash_table_unref(names->statements);
	g_array_unref(names->is_in_request);
	g_string_free(names->text, TRUE);
	g_string_free(names->name, TRUE);
	g_free(names);
}

static const char *keep_name(RequestNames *names)
{
	GString *name = names->name;
	if (name->len > MAX_REQUEST_NAME_SIZE) {
		const char *cut =
			g_utf8_find_prev_char(name->str, name->str + MAX_REQUEST_NAME_SIZE - strlen(CUT_SHORT) + 1);
		g_string_append(g_string_truncate(name, cut ? cut - name->str : 0), CUT_SHORT);
	}
	char *kept = g_hash_table_lookup(names->known, name->str);
	if (!kept && g_hash_table_size(names->known) < MAX_REQUEST_NAMES)
		g_hash_table_add(names->known, kept = g_strdup(name->str));
	return kept ?: OTHER_REQUESTS;
}

/* Returns the message's size, or 0. */
static size_t message_size(const char *message, const char *end)
{
	uint32_t size = 0;
	if (end - message >= HEADER_SIZE)
		memcpy(&size, message + 1, sizeof size);
	size = GUINT32_FROM_BE(size);
	return size >= sizeof size && size < MAX_MESSAGE_SIZE ? size + 1 : 0;
}

/* What follows a whole string that names a statement or a portal, or NULL. */
static const char *skip_identifier(const char *at, const char *end)
{
	const char *zero = at ? memchr(at, 0, MIN(end - at, MAX_STATEMENT_NAME_SIZE + 1)) : NULL;
	return zero ? zero + 1 : NULL;
}

static char *statement_key(uint32_t connection, const char *statement)
{
	return g_strdup_printf("%u %s", connection, statement);
}

static const char *name_query(RequestNames *names, const char *query, const char *end)
{
	bool is_whole = memchr(query, 0, end - query);
	g_autofree char *text = g_strndup(query, end - query);
	if (!sql_name(text, g_string_truncate(names->name, 0)))
		return NULL;
	if (!is_whole && !g_str_has_suffix(names->name->str, CUT_SHORT))
		g_string_append(names->name, CUT_SHORT);
	return keep_name(names);
}

static const char *on_parse(RequestNames *names, uint32_t connection, const char *statement, const char *end)
{
	const char *query = skip_identifier(statement, end);
	if (!query)
		return NULL;
	const char *name = name_query(names, query, end);
	if (g_hash_table_size(names->statements) == MAX_STATEMENTS)
		g_hash_table_remove_all(names->statements);
	g_hash_table_insert(names->statements, statement_key(connection, statement), (void *)name);
	return name;
}

/* The parameters follow the two names, and are never looked at. */
static const char *on_bind(RequestNames *names, uint32_t connection, const char *portal, const char *end)
{
	const char *statement = skip_identifier(portal, end);
	if (!skip_identifier(statement, end))
		return NULL;
	g_autofree char *key = statement_key(connection, statement);
	const char *name = g_hash_table_lookup(names->statements, key);
	if (name || !*statement || statement[strspn(statement, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_")])
		return name;
	g_string_printf(names->name, "EXECUTE %s", statement);
	return keep_name(names);
}

/* A batch of messages is named after the first statement that it runs. */
static const char *name_postgres(RequestNames *names, uint32_t connection, const char *message, const char *end)
{
	const char *parsed = NULL;
	for (size_t size; (size = message_size(message, end));) {
		const char *body = message + HEADER_SIZE, *next = message + MIN(size, (size_t)(end - message));
		if (*message == 'Q')
			return name_query(names, body, next);
		if (*message == 'B')
			return on_bind(names, connection, body, next) ?: parsed;
		if (*message == 'P') {
			parsed = on_parse(names, connection, body, next);
		} else if (parsed && (*message == 'S' || *message == 'H')) {
			g_string_printf(names->name, "PREPARE %s", parsed);
			return keep_name(names);
		} else if (*message != 'C' && *message != 'D') {
			break;
		}
		message = next;
	}
	return parsed;
}

static bool *is_in_request(RequestNames *names, uint32_t connection)
{
	if (connection >= names->is_in_request->len)
		g_array_set_size(names->is_in_request, connection + 1);
	return &g_array_index(names->is_in_request, bool, connection);
}

const char *request_names_see_read(RequestNames *names, uint32_t connection, const uint8_t *bytes, size_t size)
{
	if (*is_in_request(names, connection))
		return NULL;
	*is_in_request(names, connection) = true;
	const char *text =
		g_string_append_len(g_string_truncate(names->text, 0), (const char *)bytes, (gssize)size)->str;
	g_string_truncate(names->name, 0);
	return http_name(text, names->name) || redis_name(text, names->name)
	               ? keep_name(names)
	               : name_postgres(names, connection, text, text + size);
}

void request_names_see_write(RequestNames *names, uint32_t connection)
{
	*is_in_request(names, connection) = false;
}

void request_names_renew(RequestNames *names, const TraceCopier *copier)
{
	g_autoptr(GArray) were_in_request = names->is_in_request;
	names->is_in_request = g_array_new(FALSE, TRUE, sizeof(bool));
	for (uint32_t old = 1; old < were_in_request->len; old++)
		if (copier_find_object(copier, old))
			*is_in_request(names, copier_find_object(copier, old)) =
				g_array_index(were_in_request, bool, old);

	g_autoptr(GHashTable) statements = names->statements;
	names->statements = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GHashTable) known = names->known;
	names->known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	GHashTableIter iterator;
	void *key = NULL, *name = NULL;
	for (g_hash_table_iter_init(&iterator, statements); g_hash_table_iter_next(&iterator, &key, &name);) {
		char *statement = NULL;
		uint32_t connection = copier_find_object(copier, g_ascii_strtoull(key, &statement, 10));
		if (!connection || !name)
			continue;
		g_string_assign(names->name, name);
		g_hash_table_insert(names->statements, statement_key(connection, statement + 1),
		                    (void *)keep_name(names));
	}
}
