/* CPython 3.11 to 3.14. */
#include "runtime/cpython/frames.h"
#include "runtime/cpython/layout.h"
#include "symbols/elf/exports.h"

#define EVALUATOR "_PyEval_EvalFrameDefault"

/* python, python3.11 or libpython3.11.so.1.0, but not a program that embeds the interpreter. */
static bool is_interpreter_file(const char *name)
{
	name += g_str_has_prefix(name, "lib") ? strlen("lib") : 0;
	return g_str_has_prefix(name, "python") && (!name[strlen("python")] || g_ascii_isdigit(name[strlen("python")]));
}

static bool recognise(RuntimeBuild *build)
{
	static const char *const names[] = { EVALUATOR, "_PyRuntime", "PyCode_Type", "Py_Version", NULL };
	struct {
		Range evaluator, runtime, code_type, version;
	} found;
	g_autofree char *file = g_path_get_basename(binary_path(build->binary));
	if (!build->is_program && !is_interpreter_file(file))
		return false;
	exports_find(build->binary, names, (Range *)&found);
	if (!found.evaluator.start)
		return false;

	build->is_plumbing = is_interpreter_file(file);
	uint32_t version = 0;
	if (found.version.start)
		binary_read(build->binary, found.version.start, &version, sizeof version);
	struct cpython_layout *layout = &build->hint.cpython;
	if (!found.runtime.start || !found.code_type.start ||
	    !cpython_find_layout(build->binary, version, found.runtime.start, layout)) {
		runtime_caveat(build,
		               "Stacks in %s have no Python functions. whyslow reads those of CPython 3.11 to 3.14, "
		               "in final releases that have the GIL.",
		               file);
		return true;
	}
	layout->runtime = found.runtime.start;
	layout->code_type = found.code_type.start;
	build->hint.kind = HINT_CPYTHON;
	build->state = cpython_frames_new(layout, found.evaluator);
	return true;
}

/* The standard library, and packages in any environment. */
static bool is_installed(const char *path)
{
	return strstr(path, "/lib/python3") || strstr(path, "/lib64/python3") || strstr(path, "/site-packages/") ||
	       strstr(path, "/dist-packages/");
}

static bool owns(const RuntimeCode *code)
{
	if (code->kind == MODULE_MANAGED)
		return is_installed(code->file) || g_str_has_prefix(code->file, "<frozen ");
	return code->kind == MODULE_LIBRARY && is_installed(code->module_path);
}

static const RuntimeSign signs[] = {
	{ CPYTHON_GIL_FRAME, SENSE_SOLE_LOCK, "the GIL" },
	{ CPYTHON_COLLECTION_FRAME, SENSE_COLLECTS, NULL },
	{ "_find_and_load", SENSE_LOADS, NULL },
	/* A threading.Lock is a semaphore until 3.12, and then a lock on which threads park. */
	{ "PyThread_acquire_lock_timed", SENSE_SEMAPHORE, "a threading lock" },
	{ "_PyMutex_LockTimed", SENSE_BARE_LOCK, "a threading lock" },
	{ "Condition.wait", SENSE_CONDITION, "a threading condition" },
	{ "Thread.join", SENSE_JOIN, NULL },
	{ "_shutdown", SENSE_JOIN, NULL },
	{ "PyObject_Call*", SENSE_FORWARDS, NULL },
	{ "PyObject_Vectorcall*", SENSE_FORWARDS, NULL },
	{ "_PyObject_Call*", SENSE_FORWARDS, NULL },
	{ "_PyObject_MakeTpCall", SENSE_FORWARDS, NULL },
	{ "_PyObject_Vectorcall*", SENSE_FORWARDS, NULL },
	{ "_PyVectorcall_*", SENSE_FORWARDS, NULL },
	{ "_TAIL_CALL_*", SENSE_FORWARDS, NULL },
	{ "cfunction_*", SENSE_FORWARDS, NULL },
	{ "method_vectorcall*", SENSE_FORWARDS, NULL },
	{ EVALUATOR, SENSE_INTERPRETS, "Python" },
	{ 0 },
};

const Runtime cpython_runtime = {
	.module_name = "[python]",
	.recognise = recognise,
	.free_build = cpython_frames_free,
	.add_frames = cpython_add_frames,
	.owns = owns,
	.signs = signs,
};
