#include "import/import.h"

#include "base/units.h"
#include "import/lines.h"
#include "import/script/line.h"

enum {
	LISTED_NAMES = 5
};

Import import_begin(TraceWriter *writer, bool use_local_files)
{
	trace_writer_set_property(writer, PROPERTY_PRODUCER, "import");
	trace_writer_set_property(writer, PROPERTY_VERSION, WHYSLOW_VERSION);
	return (Import){
		.writer = writer,
		.use_local_files = use_local_files,
		.counts = g_array_new(FALSE, FALSE, sizeof(ImportCount)),
		.limitations = g_ptr_array_new_with_free_func(g_free),
		.text = g_string_chunk_new(256),
	};
}

void import_clear(Import *import)
{
	g_array_unref(import->counts);
	g_ptr_array_unref(import->limitations);
	g_string_chunk_free(import->text);
}

void import_count(Import *import, const char *what, uint64_t count)
{
	if (!count)
		return;
	ImportCount entry = { g_string_chunk_insert(import->text, what), count };
	g_array_append_val(import->counts, entry);
}

void import_limitation(Import *import, const char *topic, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	char *sentence = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	g_autofree char *key = g_strconcat(PROPERTY_LIMITATION, topic, NULL);
	trace_writer_set_property(import->writer, key, "%s", sentence);
	g_ptr_array_add(import->limitations, sentence);
}

bool import_check_threads(uint64_t count, GError **error)
{
	return count <= IMPORT_MAX_THREADS ||
	       fail(error, "the recording passes the limit of %s threads", format_count(IMPORT_MAX_THREADS).text);
}

bool import_function_starts_thread(const char *name)
{
	static const char *const starts[] = {
		"_start",   "start_thread",  "__libc_start_call_main", "__libc_start_main",
		"clone",    "__clone",       "__GI___clone",           "clone3",
		"__clone3", "__GI___clone3", "runtime.goexit",         "runtime.goexit.abi0",
		NULL
	};
	return g_strv_contains(starts, name);
}

char *import_list_names(GPtrArray *names)
{
	GString *list = g_string_new(NULL);
	for (guint i = 0; i < MIN(names->len, LISTED_NAMES); i++) {
		const char *joint = i + 1 == names->len ? " and " : ", ";
		g_string_append_printf(list, "%s%.100s", i ? joint : "", (const char *)names->pdata[i]);
	}
	if (names->len > LISTED_NAMES)
		g_string_append_printf(list, " and %u more", names->len - LISTED_NAMES);
	return g_string_free(list, FALSE);
}

static bool starts_with(Cursor input, const char *magic)
{
	return cursor_left(&input) >= strlen(magic) && memcmp(input.at, magic, strlen(magic)) == 0;
}

bool import_any_text(Import *import, Cursor input, GError **error)
{
	g_autoptr(GBytes) decoded = lines_decode(input, error);
	if (!decoded)
		return false;
	Cursor text = cursor_over(g_bytes_get_data(decoded, NULL), g_bytes_get_size(decoded));
	return (script_is_recognised(text) ? import_perf_script : import_ftrace)(import, text, error);
}

bool import_any(Import *import, Cursor input, GError **error)
{
	static const struct {
		const char *magic, *refusal;
	} others[] = {
		{ "2ELIFREP", "perf.data from a big-endian machine is not supported" },
		{ "PERFFILE", "version 1 of perf.data, from before Linux 3.4, is not supported" },
		{ "\x17\x08\x44tracing", "this is trace-cmd's binary format. Import its text instead:\n"
		                         "  trace-cmd report -t -i FILE | whyslow import -" },
		{ "\x1f\x8b", "the file is packed with gzip. Unpack it:\n  zcat FILE | whyslow import -" },
		{ "\x28\xb5\x2f\xfd", "the file is packed with zstd. Unpack it:\n  zstdcat FILE | whyslow import -" },
		{ "\xfd\x37zXZ", "the file is packed with xz. Unpack it:\n  xzcat FILE | whyslow import -" },
		{ "\x89WHYSLOW", "this is a whyslow trace already: every analysis reads it as it is" },
	};
	if (!cursor_left(&input))
		return fail(error, "the input is empty");
	if (starts_with(input, "PERFILE2"))
		return import_perf(import, input, error);
	for (size_t i = 0; i < G_N_ELEMENTS(others); i++)
		if (starts_with(input, others[i].magic))
			return fail(error, "%s", others[i].refusal);
	return import_any_text(import, input, error);
}
