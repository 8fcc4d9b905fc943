#include "runtime/hotspot/sources.h"

#include "os/open_regular.h"
#include "os/procfs.h"
#include "os/task_files.h"

#include <fcntl.h>
#include <unistd.h>

enum {
	MOST_FOLDERS = 64,
	MOST_FILES = 1 << 16,
	LEVELS_UP = 4, /* From build/classes/java/main to its project. */
};

struct JavaSources {
	int root_fd;
	GPtrArray *folders;
	GHashTable *paths; /* By file. */
};

static bool exists(const JavaSources *sources, const char *path)
{
	return path[0] == '/' && faccessat(sources->root_fd, path + 1, F_OK, 0) == 0;
}

static void add_project(JavaSources *sources, const char *project)
{
	static const char *const layouts[] = {
		"src/main/java", "src/main/kotlin", "src/main/scala", "src/test/java", "src", "."
	};
	for (size_t i = 0; i < G_N_ELEMENTS(layouts) && sources->folders->len < MOST_FOLDERS; i++) {
		g_autofree char *folder = g_canonicalize_filename(layouts[i], project);
		if (!g_ptr_array_find_with_equal_func(sources->folders, folder, g_str_equal, NULL) &&
		    exists(sources, folder))
			g_ptr_array_add(sources->folders, g_steal_pointer(&folder));
	}
}

/* A word of the command line may be a folder of classes, a jar or a source file. */
static void add_surroundings(JavaSources *sources, const char *word, const char *working_folder)
{
	g_autofree char *path = g_canonicalize_filename(word, working_folder);
	if (!*word || !exists(sources, path))
		return;
	for (int level = 0; level <= LEVELS_UP && !g_str_equal(path, "/"); level++) {
		add_project(sources, path);
		if (g_str_equal(path, working_folder))
			break;
		g_autofree char *inner = g_steal_pointer(&path);
		path = g_path_get_dirname(inner);
	}
}

JavaSources *java_sources_new(int32_t pid)
{
	JavaSources *sources = g_new(JavaSources, 1);
	*sources = (JavaSources){ task_open(pid, pid, "root", O_PATH | O_DIRECTORY),
		                  g_ptr_array_new_with_free_func(g_free),
		                  g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free) };
	g_autofree char *working_folder = task_working_folder(pid), *command = procfs_command_line(pid);
	if (sources->root_fd < 0 || !working_folder || working_folder[0] != '/')
		return sources;
	g_auto(GStrv) words = g_strsplit_set(command, " :", MOST_FOLDERS);
	for (size_t i = 1; words[0] && words[i]; i++)
		add_surroundings(sources, words[i], working_folder);
	add_project(sources, working_folder);
	return sources;
}

void java_sources_free(JavaSources *sources)
{
	if (sources->root_fd >= 0)
		close(sources->root_fd);
	g_ptr_array_unref(sources->folders);
	g_hash_table_unref(sources->paths);
	g_free(sources);
}

/* The page shows the file, and the target chose its name. So it must be a source file inside one of the folders. */
static bool is_source_name(const char *file)
{
	return !strstr(file, "..") &&
	       (g_str_has_suffix(file, ".java") || g_str_has_suffix(file, ".kt") || g_str_has_suffix(file, ".scala"));
}

static char *search(const JavaSources *sources, const char *file)
{
	for (guint i = 0; i < sources->folders->len && is_source_name(file); i++) {
		g_autofree char *path = g_build_filename(sources->folders->pdata[i], file, NULL);
		int fd = open_regular_file(sources->root_fd, path);
		if (fd >= 0) {
			close(fd);
			return g_steal_pointer(&path);
		}
	}
	return g_strdup(file);
}

const char *java_sources_find(JavaSources *sources, const char *file)
{
	char *path = g_hash_table_lookup(sources->paths, file);
	if (!path && g_hash_table_size(sources->paths) < MOST_FILES)
		g_hash_table_insert(sources->paths, g_strdup(file), path = search(sources, file));
	return path ?: file;
}
