#include "timeline/ownership.h"

#include "runtime/reading.h"
#include "symbols/names.h"
#include "symbols/system_code.h"
#include "timeline/places.h"

#include <string.h>

static const char *const system_folders[] = {
	"/usr/include/", "/usr/lib/gcc/", "/usr/lib/llvm", "/usr/lib/clang/", "/rustc/", "/usr/src/rustc-", NULL,
};

static const char *const runtime_prefixes[] = { "std::", "__gnu_cxx::", "__cxxabiv1::", "__rust_", NULL };

/* These names are reserved in Rust, and free in other languages. */
static const char *const rust_prefixes[] = { "core::", "alloc::", "<std::", "<core::", "<alloc::", NULL };

/* Format 1 does not say which functions of a static program are libc's. */
static const char *const static_libc_prefixes[] = { "_IO_", "_int_", "_dl_", "pthread_", "sem_", "futex_", NULL };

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

static bool is_in_runtime(const Location *location)
{
	const char *file = location->file;
	/* Anyone may implement a trait for one of Rust's types, as in <alloc::string::String as Trait>::method. */
	if (*location->function == '<' && *file && !strstr(file, "library/"))
		return false;
	if (has_any_prefix(location->function, rust_prefixes))
		return name_is_rust(location->linkage_name) || g_str_has_suffix(file, ".rs");
	return has_any_prefix(location->function, runtime_prefixes);
}

bool is_own_code(const Module *module, const Location *location)
{
	if (location->owner != OWNER_UNSTATED)
		return location->owner == OWNER_USER;
	if (module->kind == MODULE_KERNEL || module->kind == MODULE_VDSO || module->kind == MODULE_LABEL)
		return false;
	if (runtimes_own(
		    &(RuntimeCode){ module->kind, module->name, location->function, location->file, module->path }))
		return false;
	if (module->kind == MODULE_MANAGED)
		return true;
	if (system_is_library(module->name) || is_in_runtime(location) ||
	    g_str_has_suffix(location->function, "@plt") || g_str_equal(location->function, "_start"))
		return false;
	if (*location->file)
		return !has_any_prefix(location->file, system_folders) && !strstr(location->file, "/include/c++/");
	return module->kind != MODULE_PROGRAM || !g_str_has_prefix(location->function, "__");
}

static bool looks_like_static_libc(const Module *module, const Location *location)
{
	return module->kind == MODULE_PROGRAM && !*location->file &&
	       (has_any_prefix(location->function, static_libc_prefixes) ||
	        g_strv_contains(static_libc_names, location->function));
}

static bool matches(GPatternSpec *pattern, const Module *module, const Location *location)
{
	const char *texts[] = { location->function, location->file, place_file_name(location->file), module->path,
		                module->name };
	for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
		if (*texts[i] && g_pattern_spec_match_string(pattern, texts[i]))
			return true;
	return false;
}

/* A NULL pattern stands for the guess that format 1 needs. */
static bool assign(Trace *trace, GPatternSpec *pattern, Owner owner)
{
	bool found = false;
	for (FrameId id = 1; id < trace->frames->len; id++) {
		const Frame *frame = trace_frame(trace, id);
		const Module *module = trace_module(trace, frame->module);
		for (uint32_t i = 0; i < frame->location_count && module->kind != MODULE_LABEL; i++) {
			Location *location = &g_array_index(trace->locations, Location, frame->first_location + i);
			if (pattern ? matches(pattern, module, location) : looks_like_static_libc(module, location)) {
				location->owner = owner;
				found = true;
			}
		}
	}
	return found;
}

void ownership_guess_static_libc(Trace *trace)
{
	if (trace->version == 1)
		assign(trace, NULL, OWNER_SYSTEM);
}

bool ownership_override(Trace *trace, const char *pattern, Owner owner)
{
	g_autoptr(GPatternSpec) compiled = g_pattern_spec_new(pattern);
	return assign(trace, compiled, owner);
}

static bool has_managed_code(const Trace *trace)
{
	for (ModuleId id = 1; id < trace->modules->len; id++)
		if (trace_module(trace, id)->kind == MODULE_MANAGED)
			return true;
	return false;
}

/* Where the user writes for a runtime, a library without source has come with some package. */
void ownership_settle(Trace *trace)
{
	bool is_managed = has_managed_code(trace);
	for (FrameId id = 1; id < trace->frames->len; id++) {
		const Frame *frame = trace_frame(trace, id);
		const Module *module = trace_module(trace, frame->module);
		for (uint32_t i = 0; i < frame->location_count; i++) {
			Location *location = &g_array_index(trace->locations, Location, frame->first_location + i);
			bool is_package = is_managed && module->kind == MODULE_LIBRARY && !location->line;
			if (location->owner == OWNER_UNSTATED)
				location->owner =
					!is_package && is_own_code(module, location) ? OWNER_USER : OWNER_SYSTEM;
		}
	}
}

bool is_chore(const Location *location)
{
	const RuntimeSign *sign = runtimes_sign(location->function);
	return sign && (sign->sense == SENSE_COLLECTS || sign->sense == SENSE_LOADS);
}

/* The outermost chore of a stack, or else `otherwise`. */
static StackPlace find_chore(const Trace *trace, StackPlace otherwise)
{
	StackPlace found = otherwise;
	for (StackId stack = otherwise.stack; stack; stack = trace_stack(trace, stack)->outer) {
		const Frame *frame = stack_leaf(trace, stack);
		for (int i = frame->location_count - 1; i >= 0; i--)
			if (is_chore(&frame_locations(trace, frame)[i]))
				found = (StackPlace){ stack, &frame_locations(trace, frame)[i] };
	}
	return found;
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
	return fallback.stack < STACK_FIRST_FREE ? fallback : find_chore(trace, fallback);
}
