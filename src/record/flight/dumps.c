#include "record/flight/dumps.h"

#include <string.h>
#include <unistd.h>

enum {
	MAX_TRIGGERED_FILES = 100
};

/* In UTC, so that the order of the names is that of time. */
#define STAMP_FORMAT ".%Y%m%dT%H%M%S.%fZ"
#define STAMP_PATTERN "^\\.\\d{8}T\\d{6}\\.\\d{6}Z\\z"

struct Dumps {
	OutputFile *first; /* NULL once it is written. */
	char *path;
	char *last_path;
	unsigned keep;
	unsigned count;
};

Dumps *dumps_new(OutputFile *output, unsigned keep)
{
	Dumps *dumps = g_new(Dumps, 1);
	*dumps = (Dumps){ output, g_strdup(output->path), .keep = keep };
	if (keep)
		g_clear_pointer(&dumps->first, output_file_free);
	return dumps;
}

void dumps_free(Dumps *dumps)
{
	g_clear_pointer(&dumps->first, output_file_free);
	g_free(dumps->path);
	g_free(dumps->last_path);
	g_free(dumps);
}

bool dumps_are_too_many(const Dumps *dumps)
{
	return !dumps->keep && dumps->count >= MAX_TRIGGERED_FILES;
}

static char *next_path(Dumps *dumps)
{
	dumps->count++;
	if (!dumps->keep)
		return dumps->first ? g_strdup(dumps->path) : g_strdup_printf("%s.%u", dumps->path, dumps->count);
	g_autoptr(GDateTime) now = g_date_time_new_now_utc();
	g_autofree char *stamp = g_date_time_format(now, STAMP_FORMAT);
	return g_strconcat(dumps->path, stamp, NULL);
}

static int compare_newest_first(const void *a, const void *b)
{
	return strcmp(*(const char *const *)b, *(const char *const *)a);
}

/* The last one stays even if the clock was set back. */
static bool remove_oldest(const Dumps *dumps, GError **error)
{
	g_autofree char *folder = g_path_get_dirname(dumps->path), *base = g_path_get_basename(dumps->path);
	g_autofree char *last = g_path_get_basename(dumps->last_path);
	g_autoptr(GDir) entries = g_dir_open(folder, 0, error);
	if (!entries)
		return false;
	g_autoptr(GPtrArray) others = g_ptr_array_new_with_free_func(g_free);
	for (const char *name; (name = g_dir_read_name(entries));)
		if (g_str_has_prefix(name, base) && !g_str_equal(name, last) &&
		    g_regex_match_simple(STAMP_PATTERN, name + strlen(base), G_REGEX_RAW, 0))
			g_ptr_array_add(others, g_build_filename(folder, name, NULL));
	g_ptr_array_sort(others, compare_newest_first);
	for (guint i = dumps->keep - 1; i < others->len; i++)
		if (unlink(others->pdata[i]) != 0)
			return fail_errno(error, "cannot remove the old trace %s", (const char *)others->pdata[i]);
	return true;
}

const char *dumps_write(Dumps *dumps, const Window *window, int64_t piece_ns, GError **error)
{
	g_free(dumps->last_path);
	dumps->last_path = next_path(dumps);
	g_autoptr(OutputFile) output =
		dumps->first ? g_steal_pointer(&dumps->first) : output_file_open(dumps->last_path, OUTPUT_TRACE, error);
	/* In this order, a failed write removes nothing, and a failed removal adds nothing. */
	bool is_written = output && window_write(window, piece_ns, output->fd, error) &&
	                  (!dumps->keep || remove_oldest(dumps, error)) && output_file_publish(output, error);
	return is_written ? dumps->last_path : NULL;
}
