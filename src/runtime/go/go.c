#include "runtime/runtime.h"

/* These names are reserved in Go, and free in other languages. */
static bool owns(const RuntimeCode *code)
{
	static const char *const prefixes[] = {
		"runtime.", "runtime/", "sync.", "syscall.", "internal/", "time.Sleep", "os.(*File).",
	};
	const char *file = code->file;
	for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++)
		if (*code->function == *prefixes[i] && g_str_has_prefix(code->function, prefixes[i]))
			return !*file || *file == '<' || g_str_has_suffix(file, ".go") || g_str_has_suffix(file, ".s");
	return false;
}

const Runtime go_runtime = { .owns = owns };
