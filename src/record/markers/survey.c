#include "record/markers/survey.h"

#include "base/text.h"
#include "os/open_regular.h"
#include "os/procfs.h"
#include "record/markers/forecast.h"
#include "symbols/elf/needed.h"

#include <unistd.h>

static void add_path(Survey survey, const char *path)
{
	coverage_add(survey.coverage, survey.pid,
	             marked_files_add(survey.files, open_regular_file(-1, path), path, -1));
}

bool survey_named_files(Survey survey, const MarkerPoints *points, GError **error)
{
	for (const MarkerPoint *point = points->at; point < points->at + MARKER_POINT_COUNT; point++) {
		g_autofree char *path = point->file ? realpath(point->file, NULL) : NULL;
		if (!path)
			continue;
		add_path(survey, path);
		if (marked_files_missing(survey.files) == point) {
			g_autofree char *advice = marked_files_advice(survey.files, point);
			g_autofree char *clean = text_clean(advice, -1);
			return fail_usage(error, "cannot find %s.%s", point->text, clean);
		}
	}
	return true;
}

bool survey_command(Survey survey, char *const *command)
{
	g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
	g_autofree char *program = g_find_program_in_path(command[0]);
	bool is_closed = program && needed_list(program, paths);
	if (paths->len)
		add_path(survey, paths->pdata[0]);
	if (!is_closed && marked_files_missing(survey.files))
		marker_forecast(command, paths);
	/* A name in the program's own later files goes before the same name in a system library. */
	for (int is_system = false; is_system <= true; is_system++)
		for (guint i = 0; i < paths->len; i++)
			if (needed_is_system_library(paths->pdata[i]) == is_system)
				add_path(survey, paths->pdata[i]);
	return is_closed;
}

typedef struct {
	Survey survey;
	const struct marker_notice *notice;
	bool wants_system_libraries;
} Visit;

static MarkedFile *add_mapping(Survey survey, const MappedFile *mapping)
{
	if (mapping->path[0] != '/')
		return NULL;
	int root_fd = procfs_open_root(survey.pid);
	MarkedFile *file = marked_files_add_mapped(survey.files, survey.pid, (Range){ mapping->start, mapping->end },
	                                           mapping->path, root_fd);
	if (root_fd >= 0)
		close(root_fd);
	coverage_add(survey.coverage, survey.pid, file);
	return file;
}

static void add_if_wanted(const MappedFile *mapping, G_GNUC_UNUSED bool is_program, void *data)
{
	const Visit *visit = data;
	if (needed_is_system_library(mapping->path) == visit->wants_system_libraries)
		add_mapping(visit->survey, mapping);
}

bool survey_processes(Survey survey, const GArray *family)
{
	for (guint i = 0; i < family->len; i++) {
		survey.pid = g_array_index(family, int32_t, i);
		procfs_executable_mappings(survey.pid, add_if_wanted, &(Visit){ survey, NULL, false });
	}
	bool is_closed = true;
	for (guint i = 0; i < family->len; i++) {
		survey.pid = g_array_index(family, int32_t, i);
		is_closed &= procfs_executable_mappings(survey.pid, add_if_wanted, &(Visit){ survey, NULL, true });
		g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
		g_autofree char *program = procfs_program_link(survey.pid);
		is_closed = is_closed && needed_list(program, paths);
	}
	return is_closed;
}

static void add_if_caller(const MappedFile *mapping, G_GNUC_UNUSED bool is_program, void *data)
{
	const Visit *visit = data;
	uint64_t offset = visit->notice->return_address - mapping->start;
	MarkedFile *file = offset < mapping->end - mapping->start ? add_mapping(visit->survey, mapping) : NULL;
	if (file)
		marked_files_add_return(file, mapping->file_offset + offset, visit->notice->point);
}

void survey_caller(Survey survey, const struct marker_notice *notice)
{
	procfs_executable_mappings(survey.pid, add_if_caller, &(Visit){ survey, notice, false });
}
