/* Splits SQL where PostgreSQL's lexer would. Where that is in doubt, the name ends. */
#include "capture/naming/protocols.h"

#include <string.h>

/* Those that skip return the end of what they skip, or NULL if it is not known. */

static bool is_letter(char c)
{
	return g_ascii_isalpha(c) || c == '_' || (unsigned char)c >= 0x80;
}

static const char *skip_block_comment(const char *at)
{
	for (unsigned depth = 0; *at;) {
		bool opens = at[0] == '/' && at[1] == '*', closes = at[0] == '*' && at[1] == '/';
		at += opens || closes ? 2 : 1;
		depth += opens - closes;
		if (!depth)
			return at;
	}
	return NULL;
}

/* Whether a backslash hides a quote depends on the session's settings and encoding. */
static const char *skip_string(const char *at)
{
	at += 1 + strcspn(at + 1, "'\\");
	return *at == '\'' ? at + 1 : NULL;
}

/* A parameter such as $1, or a string such as $tag$...$tag$. */
static const char *skip_dollar(const char *at)
{
	const char *end = at + 1;
	if (g_ascii_isdigit(*end))
		return end + strspn(end, G_CSET_DIGITS);
	while (is_letter(*end) || g_ascii_isdigit(*end))
		end++;
	if (*end++ != '$')
		return NULL;
	g_autofree char *tag = g_strndup(at, end - at);
	const char *closing = strstr(end, tag);
	return closing ? closing + strlen(tag) : NULL;
}

/* Letters cover 0xff and 1e5. */
static const char *skip_number(const char *at)
{
	at += strspn(at, G_CSET_DIGITS G_CSET_A_2_Z G_CSET_a_2_z "._");
	bool has_signed_exponent =
		g_ascii_tolower(at[-1]) == 'e' && (*at == '-' || *at == '+') && g_ascii_isdigit(at[1]);
	return has_signed_exponent ? at + 1 + strspn(at + 1, G_CSET_DIGITS) : at;
}

static const char *skip_word(const char *at)
{
	while (is_letter(*at) || g_ascii_isdigit(*at) || *at == '$')
		at++;
	return at;
}

static bool is_word(const char *start, const char *end, const char *word)
{
	return (size_t)(end - start) == strlen(word) && !g_ascii_strncasecmp(start, word, end - start);
}

typedef enum {
	TOKEN_SPACE, /* Or a comment. */
	TOKEN_LITERAL,
	TOKEN_KEPT,
} TokenKind;

typedef struct {
	TokenKind kind;
	const char *end; /* Or NULL. */
} Token;

static Token token_at(const char *at)
{
	if ((unsigned char)*at <= ' ')
		return (Token){ TOKEN_SPACE, at + 1 };
	if (at[0] == '-' && at[1] == '-')
		return (Token){ TOKEN_SPACE, at + strcspn(at, "\r\n") };
	if (at[0] == '/' && at[1] == '*')
		return (Token){ TOKEN_SPACE, skip_block_comment(at) };
	if (*at == '\'' || *at == '$')
		return (Token){ TOKEN_LITERAL, *at == '$' ? skip_dollar(at) : skip_string(at) };
	if (g_ascii_isdigit(at[*at == '.']))
		return (Token){ TOKEN_LITERAL, skip_number(at) };
	if (*at == '"') {
		const char *closing = strchr(at + 1, '"');
		return (Token){ TOKEN_KEPT, closing ? closing + 1 : NULL };
	}
	if (!is_letter(*at))
		return (Token){ TOKEN_KEPT, at + 1 };
	const char *end = skip_word(at);
	return (Token){ is_word(at, end, "true") || is_word(at, end, "false") ? TOKEN_LITERAL : TOKEN_KEPT, end };
}

static bool drop_suffix(GString *name, const char *suffix, size_t kept)
{
	size_t size = strlen(suffix);
	bool has_it = name->len >= size && !memcmp(name->str + name->len - size, suffix, size);
	if (has_it)
		g_string_truncate(name, name->len - size + kept);
	return has_it;
}

/* Lists of any length are one kind of request, and so are numbers of either sign. */
static void fold_repeats(GString *name)
{
	static const char *const SIGNED[] = { "(-?", ",-?", "=-?", " -?" };
	for (size_t i = 0; i < G_N_ELEMENTS(SIGNED); i++)
		if (drop_suffix(name, SIGNED[i], 1))
			g_string_append_c(name, '?');
	static const char *const REPEATS[] = { "??", "?,?", "?, ?", "(?),(?)", "(?), (?)" };
	for (size_t i = 0; i < G_N_ELEMENTS(REPEATS); i++)
		drop_suffix(name, REPEATS[i], strlen(*REPEATS[i] == '(' ? "(?)" : "?"));
}

/* Another protocol's bytes could pass for a message of PostgreSQL's, but hardly with one of these at its start. */
static bool is_statement(const char *name)
{
	static const char *const COMMANDS[] = {
		"abort",   "alter",  "analyze",  "begin",    "call",       "checkpoint", "close",   "cluster",
		"comment", "commit", "copy",     "create",   "deallocate", "declare",    "delete",  "discard",
		"do",      "drop",   "end",      "execute",  "explain",    "fetch",      "grant",   "insert",
		"listen",  "lock",   "merge",    "move",     "notify",     "prepare",    "refresh", "reindex",
		"release", "reset",  "revoke",   "rollback", "savepoint",  "select",     "set",     "show",
		"start",   "table",  "truncate", "unlisten", "update",     "vacuum",     "values",  "with",
	};
	name += strspn(name, "( ");
	for (size_t i = 0; i < G_N_ELEMENTS(COMMANDS); i++)
		if (is_word(name, skip_word(name), COMMANDS[i]))
			return true;
	return false;
}

bool sql_name(const char *text, GString *name)
{
	for (const char *at = text; at && *at;) {
		Token token = token_at(at);
		if (!token.end)
			g_string_append(name, CUT_SHORT);
		else if (token.kind == TOKEN_KEPT)
			g_string_append_len(name, at, token.end - at);
		else if (token.kind == TOKEN_LITERAL)
			g_string_append_c(name, '?');
		else if (name->len && name->str[name->len - 1] != ' ')
			g_string_append_c(name, ' ');
		if (token.kind == TOKEN_LITERAL || *at == ')')
			fold_repeats(name);
		at = token.end;
	}
	while (drop_suffix(name, " ", 0) || drop_suffix(name, ";", 0))
		;
	return is_statement(name->str);
}
