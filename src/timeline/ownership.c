#include "timeline/ownership.h"

#include <string.h>

static const char *const system_libraries[] = {
	"libc.so",   "libc-2.",   "libm.so",     "libm-2.",   "libmvec.", "libpthread", "librt.",   "librt-",
	"libdl.",    "libdl-",    "ld-linux",    "ld-2.",     "ld-musl",  "libc.musl",  "libgcc_s", "libstdc++",
	"libc++",    "libgomp",   "libomp.",     "libatomic", "libstd-",  "libasan",    "libubsan", "libtsan",
	"libunwind", "libresolv", "libgfortran", "libnss_",   NULL,
};

static const char *const system_folders[] = {
	"/usr/include/", "/usr/lib/gcc/", "/usr/lib/llvm", "/usr/lib/clang/", "/rustc/", "/usr/src/rustc-", NULL,
};

static const char *const runtime_prefixes[] = {
	"std::",       "core::",       "alloc::",     "<std::",   "<core::", "<alloc::",
	"__gnu_cxx::", "__cxxabiv1::", "__rust_",     "runtime.", "sync.",   "syscall.",
	"internal/",   "time.Sleep",   "os.(*File).", "runtime/", NULL,
};

/* libc inside a static program has no module or file to know it by. */
static const char *const static_libc_prefixes[] = { "__", "_IO_", "_int_", "_dl_", "pthread_", "sem_", "futex_", NULL };

static const char *const static_libc_names[] = {
	"_start",       "_exit",   "accept",     "calloc",   "clock_gettime", "clock_nanosleep", "clone",   "clone3",
	"close",        "connect", "epoll_wait", "exit",     "fdatasync",     "fflush",          "fork",    "fread",
	"free",         "fsync",   "fwrite",     "malloc",   "mmap",          "mmap64",          "munmap",  "nanosleep",
	"open",         "open64",  "pause",      "poll",     "pread",         "pread64",         "pwrite",  "pwrite64",
	"read",         "realloc", "recv",       "recvfrom", "recvmsg",       "select",          "send",    "sendmsg",
	"sendto",       "sleep",   "syscall",    "usleep",   "wait",          "wait4",           "waitpid", "write",
	"start_thread", NULL,
};

static bool has_any_prefix(const char *text, const char *const *prefixes)
{
	for (; *prefixes; prefixes++)
		if (text[0] == (*prefixes)[0] && g_str_has_prefix(text, *prefixes))
			return true;
	return false;
}

bool is_own_code(const Module *module, const Location *location)
{
	if (module->kind == MODULE_KERNEL || module->kind == MODULE_VDSO || module->kind == MODULE_LABEL)
		return false;
	if (module->kind == MODULE_LIBRARY && has_any_prefix(module->name, system_libraries))
		return false;
	if (has_any_prefix(location->function, runtime_prefixes) || g_str_has_suffix(location->function, "@plt"))
		return false;
	if (*location->file)
		return !has_any_prefix(location->file, system_folders) && !strstr(location->file, "/include/c++/");
	return module->kind != MODULE_PROGRAM || !(has_any_prefix(location->function, static_libc_prefixes) ||
	                                           g_strv_contains(static_libc_names, location->function));
}

StackPlace stack_culprit(const Trace *trace, StackId stack)
{
	StackPlace fallback = { stack, frame_innermost(trace, stack_leaf(trace, stack)) };
	bool fallback_in_kernel = true;
	for (; stack; stack = trace_stack(trace, stack)->outer) {
		const Frame *frame = stack_leaf(trace, stack);
		const Module *module = trace_module(trace, frame->module);
		for (int i = frame->location_count - 1; i >= 0; i--)
			if (is_own_code(module, &frame_locations(trace, frame)[i]))
				return (StackPlace){ stack, &frame_locations(trace, frame)[i] };
		if (fallback_in_kernel && module->kind != MODULE_KERNEL) {
			fallback = (StackPlace){ stack, frame_innermost(trace, frame) };
			fallback_in_kernel = false;
		}
	}
	return fallback;
}
