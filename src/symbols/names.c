#include "symbols/names.h"

#include "base/units.h"

#include <libiberty/demangle.h>
#include <setjmp.h>
#include <string.h>

enum {
	MAX_NAME_LENGTH = 4096,
};

static bool is_suffix(const char *word)
{
	static const char *const NUMBERED[] = { "part.",  "isra.",   "constprop.", "llvm.",       "lto_priv.",
		                                "clone.", "__uniq.", "__part.",    "specialized." };
	static const char *const BARE[] = { "cold", "localalias", "argprom", "abi0" };
	for (size_t i = 0; i < G_N_ELEMENTS(NUMBERED); i++)
		if (g_str_has_prefix(word, NUMBERED[i]) && g_ascii_isdigit(word[strlen(NUMBERED[i])]))
			return true;
	for (size_t i = 0; i < G_N_ELEMENTS(BARE); i++)
		if (g_str_has_prefix(word, BARE[i]) && strcspn(word, ".@") == strlen(BARE[i]))
			return true;
	return false;
}

/* Dots also occur inside Go's and Rust's names, so only known words end a name. */
size_t name_stem_length(const char *symbol)
{
	if (!*symbol)
		return 0;
	const char *at = symbol;
	do
		at += 1 + strcspn(at + 1, ".@");
	while (*at == '.' && !is_suffix(at + 1));
	return at - symbol;
}

bool name_is_mangled(const char *symbol)
{
	return g_str_has_prefix(symbol, "_Z") || g_str_has_prefix(symbol, "_R");
}

bool name_is_fragment(const char *symbol)
{
	const char *suffixes = symbol + name_stem_length(symbol);
	return strstr(suffixes, ".cold") || strstr(suffixes, ".part") || strstr(suffixes, ".__part");
}

typedef struct {
	char text[MAX_NAME_LENGTH + 1];
	size_t length;
	jmp_buf full;
} Demangled;

/* Back-references let a short symbol expand exponentially, and the demanglers have no other way to be stopped. */
static void collect(const char *piece, size_t size, void *data)
{
	Demangled *name = data;
	size_t taken = MIN(size, MAX_NAME_LENGTH - name->length);
	memcpy(name->text + name->length, piece, taken);
	name->length += taken;
	name->text[name->length] = '\0';
	if (taken < size)
		longjmp(name->full, 1);
}

static bool demangle(int (*demangler)(const char *, int, demangle_callbackref, void *), const char *symbol, int options,
                     Demangled *name)
{
	name->length = 0;
	if (setjmp(name->full))
		return true;
	return demangler(symbol, options, collect, name) && name->length;
}

/* Just past the parenthesis that closes the one at `open`, or NULL. */
static const char *skip_parentheses(const char *open)
{
	int depth = 0;
	for (const char *at = open; *at; at++) {
		depth += (*at == '(') - (*at == ')');
		if (depth == 0)
			return at + 1;
	}
	return NULL;
}

/* Just past the text to be left out at `at`, or NULL if it is to be kept. */
static const char *skip_clutter(const char *at)
{
	if (g_str_has_prefix(at, "[abi:") && strchr(at, ']'))
		return strchr(at, ']') + 1;
	const char *after = *at == '(' && !g_str_has_prefix(at, "(anonymous ") ? skip_parentheses(at) : NULL;
	if (!after)
		return NULL;
	if (g_str_has_prefix(after, " const::"))
		after += strlen(" const");
	return g_str_has_prefix(after, "::") ? after : NULL;
}

/* The demangler keeps the parameters of a function around a local name: f(int)::{lambda()#1}. */
static char *tidy_cplusplus(const char *name)
{
	GString *tidy = g_string_new("");
	for (const char *at = name; *at;) {
		const char *after = skip_clutter(at);
		if (after && !g_str_has_suffix(tidy->str, "operator"))
			at = after;
		else
			g_string_append_c(tidy, *at++);
	}
	return g_string_free(tidy, FALSE);
}

char *name_from_symbol(const char *symbol)
{
	/* glibc's alias for calls from within the library. */
	if (g_str_has_prefix(symbol, "__GI_"))
		symbol += strlen("__GI_");
	g_autofree char *stem = g_strndup(symbol, MIN(name_stem_length(symbol), MAX_NAME_LENGTH));
	Demangled name;
	if (!name_is_mangled(stem))
		return g_steal_pointer(&stem);
	/* Rust goes first, because its legacy names are also valid in C++. */
	if (demangle(rust_demangle_callback, stem, DMGL_NO_OPTS, &name))
		return g_strdup(name.text);
	/* The library's own limit refuses symbols of over 1,024 bytes, which templates often reach. */
	if (demangle(cplus_demangle_v3_callback, stem, DMGL_NO_RECURSE_LIMIT, &name))
		return tidy_cplusplus(name.text);
	return g_steal_pointer(&stem);
}

/* A legacy name ends in its hash: 17h, sixteen digits and E. */
bool name_is_rust(const char *symbol)
{
	enum {
		HASH_LENGTH = 20
	};
	if (!name_is_mangled(symbol))
		return false;
	size_t length = name_stem_length(symbol);
	return symbol[1] == 'R' || (length > HASH_LENGTH && g_str_has_prefix(symbol + length - HASH_LENGTH, "17h") &&
	                            symbol[length - 1] == 'E');
}

char *name_parameters(const char *symbol)
{
	g_autofree char *stem = g_strndup(symbol, MIN(name_stem_length(symbol), MAX_NAME_LENGTH));
	Demangled name;
	if (!name_is_mangled(stem) || name_is_rust(stem) ||
	    !demangle(cplus_demangle_v3_callback, stem, DMGL_PARAMS | DMGL_RET_DROP | DMGL_NO_RECURSE_LIMIT, &name))
		return NULL;
	int depth = 0;
	for (const char *at = strrchr(name.text, ')'); at && at > name.text; at--) {
		depth += (*at == ')') - (*at == '(');
		if (depth == 0)
			return g_strdup(at);
	}
	return NULL;
}

int name_compare_aliases(const char *a, const char *b)
{
	return COMPARE(strspn(a, "_"), strspn(b, "_")) ?: COMPARE(name_stem_length(a), name_stem_length(b)) ?: strcmp(a, b);
}
