#include "record/calibration_store.h"

#include "arch/x86_64/model.h"

#define KEY "skid_cycles"

char *calibration_store_path(void)
{
	return g_build_filename(g_get_user_state_dir(), "whyslow", "skid.ini", NULL);
}

static GKeyFile *read_store(const char *path)
{
	GKeyFile *store = g_key_file_new();
	g_key_file_load_from_file(store, path, G_KEY_FILE_KEEP_COMMENTS, NULL);
	return store;
}

unsigned calibration_store_load(void)
{
	g_autofree char *path = calibration_store_path(), *model = cpu_model_key();
	g_autoptr(GKeyFile) store = read_store(path);
	int skid_cycles = g_key_file_get_integer(store, model, KEY, NULL);
	return MAX(skid_cycles, 0);
}

bool calibration_store_save(unsigned skid_cycles, GError **error)
{
	g_autofree char *path = calibration_store_path(), *folder = g_path_get_dirname(path), *model = cpu_model_key();
	if (g_mkdir_with_parents(folder, 0700) != 0)
		return fail_errno(error, "cannot create %s", folder);
	g_autoptr(GKeyFile) store = read_store(path);
	g_key_file_set_integer(store, model, KEY, (int)skid_cycles);
	return g_key_file_save_to_file(store, path, error);
}
