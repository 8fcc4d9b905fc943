#include "capture/privileges.h"

#include "base/text.h"
#include "os/procfs.h"

#include <linux/capability.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#define KERNEL_TYPES "/sys/kernel/btf/vmlinux"

enum {
	OLDEST_MAJOR = 6,
	OLDEST_MINOR = 1,
	HIGHEST_USABLE_PARANOIA = 2,
};

bool privileges_have(int capability)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };
	return syscall(SYS_capget, &header, sets) == 0 &&
	       sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability);
}

/* This one check goes by version: an older kernel would ignore the limit that confines the task iterator to one
 * process. */
static bool check_kernel(GError **error)
{
	struct utsname system;
	uname(&system);
	char *dot = NULL;
	guint64 major = g_ascii_strtoull(system.release, &dot, 10),
		minor = *dot ? g_ascii_strtoull(dot + 1, NULL, 10) : 0;
	if (major < OLDEST_MAJOR || (major == OLDEST_MAJOR && minor < OLDEST_MINOR))
		return fail(error, "full recording needs Linux %d.%d or later, and this is %s", OLDEST_MAJOR,
		            OLDEST_MINOR, system.release);
	if (access(KERNEL_TYPES, R_OK) != 0)
		return fail(error, "full recording needs the kernel's type information (BTF), and " KERNEL_TYPES
		                   " is missing; mount /sys, or use a kernel built with CONFIG_DEBUG_INFO_BTF=y");
	return true;
}

static bool has_bpf_capabilities(void)
{
	return privileges_have(CAP_SYS_ADMIN) || (privileges_have(CAP_BPF) && privileges_have(CAP_PERFMON));
}

bool privileges_check_bpf(GError **error)
{
	if (!check_kernel(error))
		return false;
	if (has_bpf_capabilities())
		return true;
	g_set_error_literal(error, WHYSLOW_ERROR, ERROR_PERMISSION,
	                    "full recording needs root, or CAP_BPF and CAP_PERFMON");
	return false;
}

bool privileges_perf_is_restricted(void)
{
	return procfs_kernel_setting("perf_event_paranoid", 0) > HIGHEST_USABLE_PARANOIA &&
	       !privileges_have(CAP_SYS_ADMIN);
}

static void advise_setcap(GString *fix)
{
	g_autofree char *path = procfs_own_program();
	g_autofree char *self = text_shell_word(path ? path : "whyslow");
	struct statvfs system;
	if (path && statvfs(path, &system) == 0 && system.f_flag & ST_NOSUID)
		g_string_append_printf(fix,
		                       " Its file system ignores them, so run a copy:\n"
		                       "  sudo install %s /usr/local/bin/whyslow\n"
		                       "  sudo setcap cap_bpf,cap_perfmon+ep /usr/local/bin/whyslow",
		                       self);
	else
		g_string_append_printf(fix, "\n  sudo setcap cap_bpf,cap_perfmon+ep %s", self);
}

char *privileges_fix(void)
{
	bool is_root = geteuid() == 0, is_capable = has_bpf_capabilities();
	if (is_capable && privileges_perf_is_restricted())
		return g_strdup(
			"With kernel.perf_event_paranoid above 2, this kernel wants more than those capabilities.\n"
			"Put sudo before the command, or lower it:\n  " PRIVILEGES_ALLOW_PERF);
	if (is_root || is_capable)
		return g_strconcat(
			is_capable ? "A seccomp filter, a security module or a user namespace forbids it here."
				   : "Even root lacks them here.",
			" In a container, start it with:\n"
			"  --cap-add BPF --cap-add PERFMON --cap-add SYS_PTRACE --security-opt seccomp=unconfined",
			NULL);
	GString *fix = g_string_new("Put sudo before the command, or grant the privileges once.");
	advise_setcap(fix);
	if (privileges_perf_is_restricted())
		g_string_append(fix, "\n  " PRIVILEGES_ALLOW_PERF);
	return g_string_free(fix, FALSE);
}
