#include "record/markers/files.h"

#include "base/text.h"
#include "os/open_regular.h"
#include "os/procfs.h"
#include "record/markers/callers.h"
#include "symbols/elf/needed.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct MarkedFiles {
	const MarkerPoints *points;
	GPtrArray *all;
	GHashTable *by_inode;
	MarkerWarner warn;
	void *data;
	bool found[MARKER_POINT_COUNT];
	NameMatch own_match[MARKER_POINT_COUNT]; /* The best outside the system's libraries. */
	bool escapes[MARKER_POINT_COUNT];
};

static void file_free(void *data)
{
	MarkedFile *file = data;
	g_clear_pointer(&file->finder, call_finder_free);
	for (int i = 0; i < MARKER_POINT_COUNT; i++)
		g_free(file->unchecked_names[i]);
	if (file->root_fd >= 0)
		close(file->root_fd);
	g_array_unref(file->sites);
	binary_unref(file->binary);
	g_free(file);
}

MarkedFiles *marked_files_new(const MarkerPoints *points, MarkerWarner warn, void *data)
{
	MarkedFiles *files = g_new(MarkedFiles, 1);
	*files = (MarkedFiles){ .points = points,
		                .all = g_ptr_array_new_with_free_func(file_free),
		                .by_inode = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
		                .warn = warn,
		                .data = data };
	return files;
}

void marked_files_free(MarkedFiles *files)
{
	g_hash_table_unref(files->by_inode);
	g_ptr_array_unref(files->all);
	g_free(files);
}

static CallFinder *finder_of(MarkedFile *file)
{
	if (!file->finder)
		file->finder = call_finder_new(file->binary, file->root_fd);
	return file->finder;
}

static void rest(MarkedFile *file)
{
	if (!file->sites->len)
		g_clear_pointer(&file->finder, call_finder_free);
}

G_GNUC_PRINTF(4, 5) static void warn_of(MarkedFiles *files, const char *subject, int point, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	g_autofree char *sentence = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	g_autofree char *topic = g_strdup_printf("%s_%s", subject, point ? "end" : "begin");
	files->warn(topic, sentence, files->data);
}

static bool is_named_file(const MarkerPoint *point, const MarkedFile *file)
{
	struct stat named, own;
	if (stat(point->file, &named) != 0)
		return g_str_equal(point->file, binary_path(file->binary));
	return fstat(file->fd, &own) == 0 && own.st_dev == named.st_dev && own.st_ino == named.st_ino;
}

/* A program's own `index` or `step` is not the C library's. */
static void search_point(MarkedFiles *files, MarkedFile *file, int index)
{
	const MarkerPoint *point = &files->points->at[index];
	bool is_fallback = file->is_system_library && !point->file;
	if (!point->name || (point->file && !is_named_file(point, file)) || (is_fallback && files->own_match[index]))
		return;
	NameMatch least =
		is_fallback && files->found[index] ? MATCH_WHOLE : MAX(files->own_match[index], MATCH_LAST_PART);
	PointFinding finding = marker_search(finder_of(file), point, index, least, file->sites);
	g_autofree char *other_names = finding.other_names;
	if (!finding.match)
		return;
	files->found[index] = file->has_points = true;
	files->escapes[index] |= finding.shape.escapes;
	file->knows_importers[index] = true;
	file->unchecked_names[index] = finding.full_name;
	if (!is_fallback)
		files->own_match[index] = finding.match;
	if (finding.shape.undecoded)
		warn_of(files, "undecoded", index,
		        "The code of %s in %s could not be decoded, so some or all of its calls are not marked.",
		        point->text, binary_path(file->binary));
	if (finding.doubts_key)
		warn_of(files, "key", index,
		        "%s %s arg%u, so executions may be paired wrongly. Choose another key or point.", point->text,
		        point->kind == POINT_USDT ? "has no readable"
		                                  : "has a copy whose arguments the compiler changed, which may lack",
		        point->key_argument);
	if (other_names)
		warn_of(files, "ambiguous", index, "All of %s are marked. Give a whole name to mark only one.",
		        other_names);
}

static bool may_define_catching(const MarkedFile *file)
{
	const char *path = binary_path(file->binary);
	return !file->is_system_library || strstr(path, "c++") || strstr(path, "/libstd-");
}

static void search_importers(MarkedFiles *files, MarkedFile *file)
{
	for (int i = 0; i < MARKER_POINT_COUNT; i++) {
		if (files->escapes[i] && !file->knows_importers[i] && !file->is_system_library) {
			file->knows_importers[i] = true;
			marker_search_importers(finder_of(file), &files->points->at[i], i, file->sites);
		}
	}
	rest(file);
}

MarkedFile *marked_files_add(MarkedFiles *files, int fd, const char *path, int root_fd)
{
	struct stat status;
	g_autoptr(Binary) binary = fd < 0 ? NULL : binary_open_fd(fd, path, NULL);
	if (!binary || fstat(fd, &status) != 0)
		return NULL;
	g_autofree char *inode = g_strdup_printf("%lx %lx", status.st_dev, status.st_ino);
	MarkedFile *file = g_hash_table_lookup(files->by_inode, inode);
	if (file && binary_is_intact(file->binary))
		return file;

	file = g_new(MarkedFile, 1);
	*file = (MarkedFile){ .binary = g_steal_pointer(&binary),
		              .fd = fd,
		              .root_fd = fcntl(root_fd, F_DUPFD_CLOEXEC, 0),
		              .is_system_library = needed_is_system_library(path),
		              .sites = g_array_new(FALSE, FALSE, sizeof(MarkerSite)) };
	g_ptr_array_add(files->all, file);
	g_hash_table_insert(files->by_inode, g_steal_pointer(&inode), file);
	for (int i = 0; i < MARKER_POINT_COUNT; i++)
		search_point(files, file, i);
	if (files->points->at[0].events.on_exit && may_define_catching(file))
		marker_search_catches(finder_of(file), 0, file->has_points, file->sites);
	for (guint i = 0; i < files->all->len; i++)
		search_importers(files, files->all->pdata[i]);
	return file;
}

/* The first way reaches even a file that was deleted or replaced, but needs more privileges. */
MarkedFile *marked_files_add_mapped(MarkedFiles *files, int32_t pid, Range range, const char *path, int root_fd)
{
	int fd = procfs_open_mapped(pid, range.start, range.end, path);
	return marked_files_add(files, fd >= 0 ? fd : open_regular_file(root_fd, path), path, root_fd);
}

void marked_files_add_return(MarkedFile *file, uint64_t file_offset, uint8_t point)
{
	uint64_t elf_address = 0;
	if (binary_elf_address(file->binary, file_offset, &elf_address))
		callers_add_return(finder_of(file), elf_address, point, file->sites);
}

const MarkerPoint *marked_files_missing(const MarkedFiles *files)
{
	for (int i = 0; i < MARKER_POINT_COUNT; i++)
		if (files->points->at[i].name && !files->found[i])
			return &files->points->at[i];
	return NULL;
}

static char *suggest(MarkedFiles *files, const MarkerPoint *point, bool of_system, guint *name_count)
{
	g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
	for (guint i = 0; i < files->all->len; i++) {
		MarkedFile *file = files->all->pdata[i];
		if (file->is_system_library == of_system)
			marker_search_names(finder_of(file), point->kind, names);
		rest(file);
	}
	*name_count = names->len;
	char *near = text_suggest(point->name, (const char *const *)names->pdata, names->len);
	if (*near || point->kind != POINT_USDT || of_system || !names->len)
		return near;
	g_free(near);
	return g_strdup_printf(" It has others, such as usdt:%s; 'readelf -n' lists them.", (char *)names->pdata[0]);
}

char *marked_files_advice(MarkedFiles *files, const MarkerPoint *point)
{
	enum {
		FEW_NAMES = 4 /* A stripped program may still export these. */
	};
	bool is_function = point->kind == POINT_FUNCTION;
	MarkedFile *program = files->all->len ? files->all->pdata[0] : NULL;
	if (is_function && program && symbolizer_has_inlined_copies(finder_of(program)->symbolizer, point->name))
		return g_strdup(" The compiler inlined every call of it. Mark its caller, or declare it "
		                "__attribute__((noinline)).");
	guint own_count = 0, system_count = 0;
	char *near = suggest(files, point, false, &own_count);
	if (*near)
		return near;
	g_free(near);
	if (is_function && program && own_count < FEW_NAMES)
		return g_strdup(" The program is stripped: install its debug symbols, or use USDT probes or syscalls.");
	return suggest(files, point, true, &system_count);
}

void marked_files_check_inlining(MarkedFiles *files)
{
	for (guint i = 0; i < files->all->len; i++) {
		MarkedFile *file = files->all->pdata[i];
		for (int point = 0; point < MARKER_POINT_COUNT; point++) {
			g_autofree char *name = g_steal_pointer(&file->unchecked_names[point]);
			if (name && !file->is_system_library &&
			    symbolizer_has_inlined_copies(finder_of(file)->symbolizer, name))
				warn_of(files, "inlined", point,
				        "%s also has inlined copies, and calls that use them are not marked. Mark its "
				        "caller, or declare it __attribute__((noinline)).",
				        name);
		}
	}
}
