/* Node.js. Its JavaScript functions are named by the perf map that it can write. */
#include "runtime/runtime.h"
#include "symbols/elf/exports.h"

static bool is_node_file(const char *name)
{
	return g_str_equal(name, "node") || g_str_equal(name, "nodejs") || g_str_has_prefix(name, "libnode.so");
}

static bool recognise(RuntimeBuild *build)
{
	g_autofree char *file = g_path_get_basename(binary_path(build->binary));
	Range engine = { 0 };
	if (is_node_file(file))
		exports_find(build->binary, (const char *const[]){ "node_module_register", NULL }, &engine);
	return build->is_plumbing = engine.start;
}

/*
 * A perf map's name is a kind of code, a mark for the compiler's tier, a function and where it begins, as in
 * "JS:*parse /srv/app.js:12:3". The tiers of one function must get one name.
 */
static bool split_name(const char *name, GStringChunk *strings, SourceLocation *location)
{
	static GRegex *form;
	if (g_once_init_enter(&form))
		g_once_init_leave(&form, g_regex_new("^(?:JS|LazyCompile|Function|Script|Eval):[~^+*]?"
		                                     "(.*?) (?:file://)?(/.*|\\S+):(\\d+):\\d+$",
		                                     G_REGEX_RAW, 0, NULL));
	g_auto(GStrv) parts = g_regex_split(form, name, 0);
	if (g_strv_length(parts) < 4)
		return false;
	g_autofree char *base = g_path_get_basename(parts[2]);
	g_autofree char *anonymous = g_strdup_printf("{%s:%s}", base, parts[3]);
	location->function = g_string_chunk_insert(strings, *parts[1] ? parts[1] : anonymous);
	location->file = g_string_chunk_insert(strings, parts[2]);
	location->line = location->function_line = g_ascii_strtoull(parts[3], NULL, 10);
	return true;
}

static bool owns(const RuntimeCode *code)
{
	static const char *const kinds[] = { "Builtin:", "BytecodeHandler:", "Handler:", "RegExp", "Stub:" };
	const char *name = code->function;
	if (code->kind != MODULE_GENERATED)
		return false;
	for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
		if (g_str_has_prefix(name, kinds[i]))
			return true;
	const char *place = *code->file ? code->file : name;
	return g_str_has_prefix(place, "node:") || strstr(place, " node:") || strstr(place, "/node_modules/");
}

static const RuntimeSign signs[] = {
	{ "v8::internal::Heap::CollectGarbage", SENSE_COLLECTS, NULL },
	{ "v8::internal::IncrementalMarking::*", SENSE_COLLECTS, NULL },
	{ "v8::internal::ConcurrentMarking::*", SENSE_COLLECTS, NULL },
	{ "v8::internal::ScavengerCollector::*", SENSE_COLLECTS, NULL },
	{ "v8::internal::Sweeper::*", SENSE_COLLECTS, NULL },
	{ "v8::internal::PageEvacuationJob::*", SENSE_COLLECTS, NULL },
	{ "v8::internal::PointersUpdatingJob::*", SENSE_COLLECTS, NULL },
	{ "v8::internal::Heap::PerformGarbageCollection", SENSE_PAUSE, "a garbage collection" },
	{ "Builtins_*", SENSE_FORWARDS, NULL },
	/* The pools of V8 and libuv, and the thread that awaits a debugger. */
	{ "uv_cond_wait", SENSE_IDLE, NULL },
	{ "uv_sem_wait", SENSE_IDLE, NULL },
	{ 0 },
};

const Runtime node_runtime = {
	.recognise = recognise,
	.without_perf_map = "JavaScript functions have no names. For those, run node with --perf-basic-prof "
			    "--interpreted-frames-native-stack.",
	.split_name = split_name,
	.owns = owns,
	.signs = signs,
};
