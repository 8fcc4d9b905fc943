#include "capture/privileges.h"

#include "base/text.h"

#include <linux/capability.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#define KERNEL_TYPES "/sys/kernel/btf/vmlinux"

enum {
	OLDEST_MAJOR = 6,
	OLDEST_MINOR = 1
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

bool privileges_check_bpf(GError **error)
{
	if (!check_kernel(error))
		return false;
	if (privileges_have(CAP_SYS_ADMIN) || (privileges_have(CAP_BPF) && privileges_have(CAP_PERFMON)))
		return true;
	g_set_error_literal(error, WHYSLOW_ERROR, ERROR_PERMISSION,
	                    "full recording needs root, or CAP_BPF and CAP_PERFMON");
	return false;
}

char *privileges_fix(void)
{
	if (geteuid() == 0)
		return g_strdup(
			"Even root lacks them here. In a container, start it with:\n"
			"  --cap-add BPF --cap-add PERFMON --cap-add SYS_PTRACE --security-opt seccomp=unconfined");
	g_autofree char *path = g_file_read_link("/proc/self/exe", NULL);
	g_autofree char *self = text_shell_word(path ? path : "whyslow");
	return g_strdup_printf("Put sudo before the command, or grant the privileges once:\n"
	                       "  sudo setcap cap_bpf,cap_perfmon+ep %s",
	                       self);
}

int privileges_perf_paranoia(void)
{
	g_autofree char *text = NULL;
	return g_file_get_contents("/proc/sys/kernel/perf_event_paranoid", &text, NULL, NULL)
	               ? (int)g_ascii_strtoll(text, NULL, 10)
	               : 0;
}
