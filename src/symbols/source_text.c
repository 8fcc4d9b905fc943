#include "symbols/source_text.h"

#include "base/text.h"
#include "base/units.h"
#include "os/open_regular.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
	MAX_FILE_SIZE = 32 << 20,
	MAX_TOTAL_SIZE = 256 << 20,
	MAX_LINE_SIZE = 400,
	TAB_COLUMNS = 4,
};

typedef struct {
	char *bytes;
	GArray *line_starts; /* uint32_t, with one more for the end. */
	const char *problem;
} SourceFile;

struct SourceText {
	int64_t recorded_unix_ns;
	GHashTable *files;
	size_t total_size;
};

static void free_file(void *data)
{
	SourceFile *file = data;
	g_free(file->bytes);
	g_array_unref(file->line_starts);
	g_free(file);
}

SourceText *source_text_new(int64_t recorded_unix_ns)
{
	SourceText *text = g_new0(SourceText, 1);
	text->recorded_unix_ns = recorded_unix_ns;
	text->files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_file);
	return text;
}

void source_text_free(SourceText *text)
{
	if (text)
		g_hash_table_unref(text->files);
	g_free(text);
}

static void index_lines(SourceFile *file, uint32_t size)
{
	uint32_t at = g_str_has_prefix(file->bytes, "\xef\xbb\xbf") ? 3 : 0;
	for (g_array_append_val(file->line_starts, at); at < size; g_array_append_val(file->line_starts, at)) {
		const char *end = memchr(file->bytes + at, '\n', size - at);
		at = end ? end + 1 - file->bytes : size;
	}
}

/* Returns the problem, if any. */
static const char *load(SourceText *text, SourceFile *file, const char *path)
{
	struct stat status;
	if (stat(path, &status) != 0)
		return errno == ENOENT ? "the file is not on this machine" : g_strerror(errno);
	if (status.st_size > MAX_FILE_SIZE || text->total_size > MAX_TOTAL_SIZE)
		return "the file is too large";
	int fd = open_regular_file(-1, path);
	if (fd < 0)
		return "it is not a readable, regular file";
	file->bytes = g_malloc0(status.st_size + 1);
	ssize_t size = read(fd, file->bytes, status.st_size);
	close(fd);
	if (size <= 0)
		return "the file is empty or cannot be read";
	text->total_size += size;
	index_lines(file, size);
	bool is_newer = text->recorded_unix_ns && status.st_mtim.tv_sec > text->recorded_unix_ns / NS_PER_S;
	return is_newer ? "the file has changed since the recording, so its lines may have moved" : NULL;
}

static const SourceFile *file_at(SourceText *text, const char *path)
{
	SourceFile *file = g_hash_table_lookup(text->files, path);
	if (!file) {
		file = g_new0(SourceFile, 1);
		file->line_starts = g_array_new(FALSE, FALSE, sizeof(uint32_t));
		file->problem = load(text, file, path);
		g_hash_table_insert(text->files, g_strdup(path), file);
	}
	return file;
}

char *source_text_line(SourceText *text, const char *path, uint32_t line)
{
	const SourceFile *file = file_at(text, path);
	if (!line || line >= file->line_starts->len)
		return NULL;
	const uint32_t *starts = &g_array_index(file->line_starts, uint32_t, line - 1);
	uint32_t end = MIN(starts[1], starts[0] + MAX_LINE_SIZE);
	while (end > starts[0] && g_ascii_isspace(file->bytes[end - 1]))
		end--;
	g_autoptr(GString) expanded = g_string_new(NULL);
	for (uint32_t at = starts[0]; at < end; at++) {
		g_string_append_c(expanded, file->bytes[at] == '\t' ? ' ' : file->bytes[at]);
		while (file->bytes[at] == '\t' && expanded->len % TAB_COLUMNS)
			g_string_append_c(expanded, ' ');
	}
	return text_clean(expanded->str, (gssize)expanded->len);
}

const char *source_text_problem(SourceText *text, const char *path)
{
	return file_at(text, path)->problem;
}
