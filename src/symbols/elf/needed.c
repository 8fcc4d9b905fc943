#include "symbols/elf/needed.h"

#include "os/open_regular.h"
#include "symbols/elf/elf_file.h"

#include <stdlib.h>

#define SYSTEM_FOLDERS "/lib/x86_64-linux-gnu:/usr/lib/x86_64-linux-gnu:/lib64:/usr/lib64:/lib:/usr/lib:/usr/local/lib"

enum {
	MAX_FILES = 1024
};

typedef struct {
	GPtrArray *paths;
	GString *inherited_folders; /* DT_RPATH also serves the libraries below its file. */
	bool is_closed;
} Listing;

bool needed_is_system_library(const char *path)
{
	g_autofree char *folder = g_path_get_dirname(path);
	g_auto(GStrv) folders = g_strsplit(SYSTEM_FOLDERS, ":", -1);
	return g_strv_contains((const char *const *)folders, folder);
}

static Binary *open_binary(const char *path)
{
	int fd = open_regular_file(-1, path);
	return fd < 0 ? NULL : binary_open_fd(fd, path, NULL);
}

static bool add_path(Listing *listing, const char *path)
{
	g_autoptr(Binary) binary = open_binary(path);
	g_autofree char *real = binary ? realpath(path, NULL) : NULL;
	if (!real || listing->paths->len >= MAX_FILES)
		return false;
	if (!g_ptr_array_find_with_equal_func(listing->paths, real, g_str_equal, NULL))
		g_ptr_array_add(listing->paths, g_steal_pointer(&real));
	return true;
}

/* The cache ends in the libraries' whole paths, as plain strings. */
static bool add_from_cache(Listing *listing, const char *name)
{
	g_autofree char *cache = NULL;
	g_autofree char *ending = g_strconcat("/", name, NULL);
	gsize size = 0;
	g_file_get_contents("/etc/ld.so.cache", &cache, &size, NULL);
	for (gsize at = 0; at < size; at += strlen(cache + at) + 1)
		if (cache[at] == '/' && g_str_has_suffix(cache + at, ending) && add_path(listing, cache + at))
			return true;
	return false;
}

static bool add_from_folders(Listing *listing, const char *name, const char *list)
{
	g_auto(GStrv) folders = g_strsplit(list ? list : "", ":", -1);
	for (char **folder = folders; *folder; folder++) {
		g_autofree char *path = g_build_filename(*folder, name, NULL);
		if (**folder && add_path(listing, path))
			return true;
	}
	return false;
}

static void add_library(Listing *listing, const char *name, const char *own_folders)
{
	if (strchr(name, '/'))
		listing->is_closed &= add_path(listing, name);
	else
		listing->is_closed &= add_from_folders(listing, name, listing->inherited_folders->str) ||
		                      add_from_folders(listing, name, g_getenv("LD_LIBRARY_PATH")) ||
		                      add_from_folders(listing, name, own_folders) || add_from_cache(listing, name) ||
		                      add_from_folders(listing, name, SYSTEM_FOLDERS);
}

static bool imports_a_loader(Elf *elf)
{
	static const char *const PREFIXES[] = { "dlopen",  "dlmopen",     "execl",  "execv",
		                                "fexecve", "posix_spawn", "system", "popen" };
	Elf_Scn *section = elf_file_section(elf, ".dynsym");
	Elf_Data *symbols = elf_file_data(section);
	GElf_Shdr header = { 0 };
	gelf_getshdr(section, &header);
	GElf_Sym symbol;
	for (int i = 0; gelf_getsym(symbols, i, &symbol); i++) {
		const char *name = symbol.st_shndx ? NULL : elf_strptr(elf, header.sh_link, symbol.st_name);
		for (size_t j = 0; name && j < G_N_ELEMENTS(PREFIXES); j++)
			if (g_str_has_prefix(name, PREFIXES[j]))
				return true;
	}
	return false;
}

/* Returns how many libraries the file names. */
static guint add_libraries_of(Listing *listing, const char *path)
{
	g_autoptr(Binary) binary = open_binary(path);
	g_autoptr(Elf) elf = binary ? binary_new_elf(binary) : NULL;
	Elf_Scn *section = elf_file_section(elf, ".dynamic");
	Elf_Data *entries = elf_file_data(section);
	GElf_Shdr header = { 0 };
	gelf_getshdr(section, &header);

	g_autoptr(GPtrArray) names = g_ptr_array_new();
	g_autoptr(GString) own_folders = g_string_new(NULL);
	g_autofree char *origin = g_path_get_dirname(path);
	GElf_Dyn entry;
	for (int i = 0; i < MAX_FILES && gelf_getdyn(entries, i, &entry); i++) {
		char *text = elf_strptr(elf, header.sh_link, entry.d_un.d_val);
		if (text && entry.d_tag == DT_NEEDED)
			g_ptr_array_add(names, text);
		if (!text || (entry.d_tag != DT_RPATH && entry.d_tag != DT_RUNPATH))
			continue;
		g_autoptr(GString) folders = g_string_new(text);
		g_string_replace(folders, "${ORIGIN}", origin, 0);
		g_string_replace(folders, "$ORIGIN", origin, 0);
		g_string_append_printf(entry.d_tag == DT_RPATH ? listing->inherited_folders : own_folders, ":%s",
		                       folders->str);
	}
	for (guint i = 0; i < names->len; i++)
		add_library(listing, names->pdata[i], own_folders->str);
	/* Go makes its own syscalls. */
	listing->is_closed &= !imports_a_loader(elf) && !elf_file_section(elf, ".go.buildinfo");
	return names->len;
}

bool needed_list(const char *program, GPtrArray *paths)
{
	g_autoptr(GString) inherited_folders = g_string_new(NULL);
	guint first = paths->len;
	Listing listing = { paths, inherited_folders, true };
	if (!add_path(&listing, program))
		return false;
	g_auto(GStrv) preloaded = g_strsplit_set(g_getenv("LD_PRELOAD") ?: "", " :", -1);
	for (char **name = preloaded; *name; name++)
		if (**name)
			add_library(&listing, *name, NULL);
	/* A static program imports nothing, whatever it does. */
	for (guint i = first; i < paths->len; i++)
		if (!add_libraries_of(&listing, paths->pdata[i]) && i == first)
			listing.is_closed = false;
	return listing.is_closed;
}
