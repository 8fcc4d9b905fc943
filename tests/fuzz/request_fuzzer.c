/* The bytes of requests, which anyone who can reach a server chooses. */
#include "capture/naming/request_names.h"
#include "fuzz/fuzz.h"

#include <string.h>

#define SECRET "s3cr3t"

static void check(RequestNames *names, const void *bytes, size_t size, bool holds_secret)
{
	g_autofree uint8_t *exact = g_memdup2(bytes, size);
	const char *name = request_names_see_read(names, 1, exact ?: bytes, size);
	request_names_see_write(names, 1);
	g_assert_true(!name || (*name && strlen(name) <= MAX_REQUEST_NAME_SIZE));
	g_assert_true(!name || !holds_secret || !strstr(name, SECRET));
}

/* The input goes around a secret. `quoting` lists the bytes by which it could move the secret out of its place. */
static void check_around(RequestNames *names, const char *text, const char *start, size_t start_size,
                         const char *secret, const char *quoting)
{
	g_autoptr(GString) request = g_string_new_len(start, (gssize)start_size);
	g_autofree char *harmless = g_strdelimit(g_strdup(text), quoting, ' ');
	g_string_append_printf(request, "%s%s%s", harmless, secret, text);
	check(names, request->str, request->len, true);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	g_autoptr(RequestNames) names = request_names_new();
	check(names, bytes, size, false);
	check(names, bytes + size / 2, size - size / 2, false);

	g_autofree char *text = g_strndup(size ? (const char *)bytes : "", size);
	static const char QUERY[] = "Q\0\1\0\0SELECT ";
	if (strstr(text, "s3"))
		return 0;
	check_around(names, text, "GET /", strlen("GET /"), "?" SECRET, "");
	check_around(names, text, QUERY, sizeof QUERY - 1, " '" SECRET "' ", "'\"$");
	check_around(names, text, QUERY, sizeof QUERY - 1, " $a$" SECRET "$a$ ", "'\"$");
	return 0;
}
