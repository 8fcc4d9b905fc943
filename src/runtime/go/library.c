#include "runtime/go/library.h"

#include <stdlib.h>

/* The first parts of the standard library's import paths, sorted. No other package may begin with one. */
static const char *const STANDARD[] = {
	"archive", "bufio",    "bytes",   "cmp",    "compress", "container", "context", "crypto",  "database", "debug",
	"embed",   "encoding", "errors",  "expvar", "flag",     "fmt",       "go",      "hash",    "html",     "image",
	"index",   "internal", "io",      "iter",   "log",      "maps",      "math",    "mime",    "net",      "os",
	"path",    "plugin",   "reflect", "regexp", "runtime",  "slices",    "sort",    "strconv", "strings",  "sync",
	"syscall", "testing",  "text",    "time",   "type",     "type:",     "unicode", "unique",  "vendor",   "weak",
};

/* What a C compiler adds to the name of a function's copy, as in "hash.part.0". */
static const char *const C_SUFFIXES[] = { ".part.", ".constprop.", ".isra.", ".cold", ".lto_priv.", ".llvm." };

static int compare_first_part(const void *function, const void *part)
{
	size_t length = strcspn(function, "./");
	const char *known = *(const char *const *)part;
	return strncmp(function, known, length) ?: -(known[length] != 0);
}

static bool is_standard(const char *function)
{
	const char *rest = function + strcspn(function, "./");
	if (!*rest || !bsearch(function, STANDARD, G_N_ELEMENTS(STANDARD), sizeof *STANDARD, compare_first_part))
		return false;
	for (size_t i = 0; i < G_N_ELEMENTS(C_SUFFIXES); i++)
		if (g_str_has_prefix(rest, C_SUFFIXES[i]))
			return false;
	/* A host's name, as in go.example/module, has a dot before its first slash. */
	return *rest == '/' || rest[strcspn(rest, "/([")] != '/';
}

bool go_is_library(const RuntimeCode *code)
{
	const char *file = code->file;
	bool is_assembly = g_str_has_suffix(file, ".s");
	if (code->kind == MODULE_MANAGED || (*file && *file != '<' && !is_assembly && !g_str_has_suffix(file, ".go")))
		return false;
	if (g_str_has_suffix(file, "_cgo_gotypes.go") || is_standard(code->function))
		return true;
	/* The runtime's assembly has functions of no package. */
	if (is_assembly && (strstr(file, "runtime/") || strstr(file, "internal/bytealg/")) &&
	    g_str_has_suffix(file, "_amd64.s"))
		return true;
	/* A program that was itself installed as a module is still the user's. */
	return !g_str_has_prefix(code->function, "main.") &&
	       (strstr(file, "@v") || strstr(file, "/vendor/") || g_str_has_prefix(file, "/usr/share/gocode/"));
}
