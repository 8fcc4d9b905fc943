#include "os/invoker.h"

#include <glib.h>
#include <stdint.h>
#include <unistd.h>

static bool read_id(const char *variable, guint64 *id)
{
	const char *text = g_getenv(variable);
	return text && g_ascii_string_to_unsigned(text, 10, 0, UINT32_MAX - 1, id, NULL);
}

bool invoker_behind_sudo(Invoker *invoker)
{
	guint64 uid = 0, gid = 0;
	if (geteuid() != 0 || !read_id("SUDO_UID", &uid) || !read_id("SUDO_GID", &gid) || uid == 0)
		return false;
	*invoker = (Invoker){ uid, gid };
	return true;
}
