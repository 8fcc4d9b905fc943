#include "record/markers/forecast.h"

#include "os/open_regular.h"
#include "symbols/elf/elf_file.h"
#include "symbols/elf/needed.h"

#include <unistd.h>

#define WORD_BREAKS " \t\r\n;&|()<>'\"`=,:!"

enum {
	MAX_SCRIPT_SIZE = 1 << 16,
	MAX_STRINGS_SIZE = 1 << 18,
	MAX_WORDS = 1 << 13,
	MAX_PATHS = 256,
	MAX_DEPTH = 3,
};

typedef struct {
	GPtrArray *paths;
	GHashTable *tried;
} Forecast;

static void try_words(Forecast *forecast, const char *text, const char *home, int depth);

/* A file that is only named, as in `sh start.sh` or `cat notes`, may be a script whatever its mode. */
static void try_file(Forecast *forecast, const char *path, int depth)
{
	if (g_hash_table_size(forecast->tried) >= MAX_WORDS || forecast->paths->len >= MAX_PATHS ||
	    !g_hash_table_add(forecast->tried, g_strdup(path)))
		return;
	int fd = open_regular_file(-1, path);
	if (fd < 0)
		return;
	g_autofree char *text = g_malloc0(MAX_SCRIPT_SIZE + 1);
	ssize_t size = read(fd, text, MAX_SCRIPT_SIZE);
	close(fd);
	g_autofree char *home = g_path_get_dirname(path);
	if (size > 0 && g_str_has_prefix(text, ELFMAG))
		needed_list(path, forecast->paths);
	else if (depth < MAX_DEPTH && (!depth || g_str_has_prefix(text, "#!")))
		try_words(forecast, text, home, depth + 1);
}

/* "$here/server" and "%s/plugin.so" most often mean a file beside the one that says so. */
static void try_beside(Forecast *forecast, const char *word, const char *home, int depth)
{
	const char *slash = strrchr(word, '/');
	g_autofree char *sibling = g_build_filename(home, slash ? slash : word, NULL);
	try_file(forecast, word, depth);
	if (!g_str_equal(home, "/usr/bin") && !g_str_equal(home, "/bin"))
		try_file(forecast, sibling, depth);
}

static void try_words(Forecast *forecast, const char *text, const char *home, int depth)
{
	g_auto(GStrv) words = g_strsplit_set(text, WORD_BREAKS, MAX_WORDS);
	for (char **word = words; *word; word++) {
		if (!**word)
			continue;
		try_beside(forecast, *word, home, depth);
		g_autofree char *program = strchr(*word, '/') ? NULL : g_find_program_in_path(*word);
		if (program)
			try_file(forecast, program, depth);
	}
}

static void try_strings(Forecast *forecast, const char *program)
{
	g_autoptr(Binary) binary = binary_open(program, NULL);
	g_autoptr(Elf) elf = binary ? binary_new_elf(binary) : NULL;
	g_autofree char *home = g_path_get_dirname(program);
	Cursor all = elf_file_bytes(elf, ".rodata");
	Cursor strings = cursor_take(&all, MIN(cursor_left(&all), MAX_STRINGS_SIZE));
	for (const char *text; (text = cursor_string(&strings));)
		if (g_ascii_isgraph(*text) && !strchr(text, ' '))
			try_beside(forecast, text, home, MAX_DEPTH);
}

void marker_forecast(char *const *command, GPtrArray *paths)
{
	g_autoptr(GHashTable) tried = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	Forecast forecast = { paths, tried };
	for (char *const *word = command; *word; word++) {
		try_file(&forecast, *word, 0);
		try_words(&forecast, *word, ".", 0);
	}
	g_autofree char *program = g_find_program_in_path(command[0]);
	if (program)
		try_strings(&forecast, program);
}
