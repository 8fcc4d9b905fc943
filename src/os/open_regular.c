#include "os/open_regular.h"

#include <fcntl.h>
#include <glib.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <stdbool.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

/* Files in /proc and /sys call themselves regular, but reading one may block. */
static bool is_plain_file(int place)
{
	struct stat status;
	struct statfs system;
	return fstat(place, &status) == 0 && S_ISREG(status.st_mode) && fstatfs(place, &system) == 0 &&
	       system.f_type != PROC_SUPER_MAGIC && system.f_type != SYSFS_MAGIC && system.f_type != TRACEFS_MAGIC &&
	       system.f_type != DEBUGFS_MAGIC;
}

int open_regular_file(int root_fd, const char *path)
{
	struct open_how how = { .flags = O_PATH | O_CLOEXEC, .resolve = root_fd >= 0 ? RESOLVE_IN_ROOT : 0 };
	int place = (int)syscall(SYS_openat2, root_fd >= 0 ? root_fd : AT_FDCWD, path, &how, sizeof how);
	if (place < 0)
		return -1;
	g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", place);
	int fd = is_plain_file(place) ? open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
	close(place);
	return fd;
}
