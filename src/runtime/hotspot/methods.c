#include "runtime/hotspot/methods.h"

#include "base/units.h"
#include "os/clock.h"
#include "runtime/hotspot/sources.h"

#include <string.h>

enum {
	WORD_SIZE = 8,
	LARGEST_HEADER = 256,
	LONGEST_SYMBOL = 1024,
	LARGEST_LINE_TABLE = 1 << 18,
	MOST_METHODS = 1 << 17,
	STEADY_SIGHTINGS = 10,
	HAS_LINE_TABLE = 1,
	LONG_LINE_ENTRY = 0xff,
};

/* An agent that redefines a class frees its methods, and no counter shows that. */
#define REREAD_NS (500 * NS_PER_MS)

typedef struct {
	uint32_t bytecode_index;
	uint32_t line;
} LineStart;

struct JavaMethods {
	Jvm *jvm;
	GStringChunk *names;
	JavaSources *sources;
	GHashTable *by_address;
};

/* The JDK, and the libraries of other languages that run on it. */
static const char *const system_packages[] = {
	"java/", "javax/", "jdk/", "sun/", "com/sun/", "kotlin/", "kotlinx/", "scala/", "clojure/", "groovy/",
};

static void free_method(void *data)
{
	JavaMethod *method = data;
	g_array_unref(method->lines);
	g_free(method);
}

JavaMethods *java_methods_new(Jvm *jvm)
{
	JavaMethods *methods = g_new(JavaMethods, 1);
	*methods = (JavaMethods){ jvm, g_string_chunk_new(4096), java_sources_new(jvm->pid),
		                  g_hash_table_new_full(NULL, NULL, NULL, free_method) };
	return methods;
}

void java_methods_free(JavaMethods *methods)
{
	g_string_chunk_free(methods->names);
	java_sources_free(methods->sources);
	g_hash_table_unref(methods->by_address);
	g_free(methods);
}

/* The symbol to which the word at `address` points. NULL unless it looks like a name. */
static char *read_symbol(const Jvm *jvm, uint64_t address)
{
	uint64_t symbol = jvm_pointer(jvm, address);
	size_t length = symbol ? jvm_number(jvm, symbol + jvm->layout.symbol_length, sizeof(uint16_t)) : 0;
	char text[LONGEST_SYMBOL];
	if (!length || length > sizeof text || !jvm_read(jvm, symbol + jvm->layout.symbol_text, text, length))
		return NULL;
	for (size_t i = 0; i < length; i++)
		if (g_ascii_iscntrl(text[i]))
			return NULL;
	return g_strndup(text, length);
}

static char *read_pool_symbol(const Jvm *jvm, uint64_t pool_address, Cursor pool, uint64_t index)
{
	if (!index || index >= copied_number(pool, jvm->layout.pool_length, sizeof(uint32_t)))
		return NULL;
	return read_symbol(jvm, pool_address + jvm->layout.pool_size + index * WORD_SIZE);
}

static Cursor read_header(const Jvm *jvm, uint64_t address, uint64_t size, uint8_t bytes[LARGEST_HEADER])
{
	return cursor_over(bytes, address && size <= LARGEST_HEADER && jvm_read(jvm, address, bytes, size) ? size : 0);
}

/* The table follows the bytecode. Each entry is a step in both numbers, and most fit in one byte. */
static GArray *read_lines(const Jvm *jvm, uint64_t address, uint64_t size)
{
	GArray *lines = g_array_new(FALSE, FALSE, sizeof(LineStart));
	size = MIN(size, LARGEST_LINE_TABLE);
	g_autofree uint8_t *bytes = g_malloc(size);
	Cursor table = cursor_over(bytes, size && jvm_read(jvm, address, bytes, size) ? size : 0);
	LineStart start = { 0 };
	for (uint8_t step; (step = cursor_u8(&table));) {
		bool is_long = step == LONG_LINE_ENTRY;
		start.bytecode_index += is_long ? zigzag_decode(jvm_take_compressed(jvm, &table)) : step >> 3;
		start.line += is_long ? zigzag_decode(jvm_take_compressed(jvm, &table)) : step & 7;
		g_array_append_val(lines, start);
	}
	return table.failed ? g_array_set_size(lines, 0) : lines;
}

uint32_t java_method_line(const JavaMethod *method, int64_t bytecode_index)
{
	LineStart best = { 0 };
	for (guint i = 0; i < method->lines->len; i++) {
		LineStart start = g_array_index(method->lines, LineStart, i);
		if (start.bytecode_index <= MAX(bytecode_index, 0) && start.bytecode_index >= best.bytecode_index)
			best = start;
	}
	return best.line;
}

/* A hidden class has its address in its name, and a lambda's has a serial number. Neither is the same next time. */
static void trim_class_name(char *name)
{
	char *lambda = strstr(name, "$$Lambda"), *address = strstr(name, "+0x");
	if (lambda)
		lambda[strlen("$$Lambda")] = '\0';
	else if (address)
		*address = '\0';
}

static bool is_system_class(const char *name)
{
	for (size_t i = 0; i < G_N_ELEMENTS(system_packages); i++)
		if (g_str_has_prefix(name, system_packages[i]))
			return true;
	return g_str_has_suffix(name, "$$Lambda");
}

static SourceLocation name_function(JavaMethods *methods, char *class, const char *name, const char *source,
                                    uint32_t first_line)
{
	trim_class_name(class);
	bool is_system = is_system_class(class);
	const char *slash = strrchr(class, '/');
	g_autofree char *file =
		source ? g_strdup_printf("%.*s%s", slash ? (int)(slash + 1 - class) : 0, class, source) : NULL;
	g_autofree char *function = g_strconcat(g_strdelimit(class, "/", '.'), ".", name, NULL);
	const char *found = file && !is_system ? java_sources_find(methods->sources, file) : file;
	const char *path = found ? g_string_chunk_insert_const(methods->names, found) : NULL;
	return (SourceLocation){ .function = g_string_chunk_insert_const(methods->names, function),
		                 .file = path,
		                 .function_file = path,
		                 .function_line = first_line,
		                 .is_system = is_system };
}

/* Only the boot loader has no object. Its hidden classes each have data of their own, and can be unloaded. */
static bool is_permanent_class(const Jvm *jvm, uint64_t class)
{
	uint64_t loader = jvm_pointer(jvm, class + jvm->layout.class_loader_data), object = 1;
	return loader && jvm_read(jvm, loader + jvm->layout.loader_object, &object, sizeof object) && !object &&
	       !jvm_number(jvm, loader + jvm->layout.loader_is_for_one_class, 1);
}

static JavaMethod *read_method(JavaMethods *methods, uint64_t address)
{
	const Jvm *jvm = methods->jvm;
	const JvmLayout *layout = &jvm->layout;
	int64_t read_ns = monotonic_ns();
	uint8_t constant_bytes[LARGEST_HEADER], pool_bytes[LARGEST_HEADER];
	uint64_t constant_address = jvm_pointer(jvm, address + layout->method_constant_part);
	Cursor constant = read_header(jvm, constant_address, layout->constant_size, constant_bytes);
	uint64_t pool_address = copied_number(constant, layout->constant_pool, WORD_SIZE);
	Cursor pool = read_header(jvm, pool_address, layout->pool_size, pool_bytes);
	uint64_t class_address = copied_number(pool, layout->pool_class, WORD_SIZE);
	g_autofree char *name =
		read_pool_symbol(jvm, pool_address, pool, copied_number(constant, layout->constant_name, 2));
	g_autofree char *class = name ? read_symbol(jvm, class_address + layout->class_name) : NULL;
	if (!class)
		return NULL;
	g_autofree char *source =
		read_pool_symbol(jvm, pool_address, pool, copied_number(pool, layout->pool_source_file, 2));

	JavaMethod *method = g_new0(JavaMethod, 1);
	method->read_ns = read_ns;
	method->bytecode_address = constant_address + layout->constant_size;
	method->bytecode_size = copied_number(constant, layout->constant_code_size, 2);
	method->is_permanent = is_permanent_class(jvm, class_address);
	uint64_t table = method->bytecode_address + method->bytecode_size,
		 end = constant_address + copied_number(constant, layout->constant_words, 4) * WORD_SIZE;
	bool has_lines = copied_number(constant, layout->constant_flags, 1) & HAS_LINE_TABLE && end > table;
	method->lines = read_lines(jvm, table, has_lines ? end - table : 0);
	method->function = name_function(methods, class, name, source, java_method_line(method, 0));
	return method;
}

/* Reads it again unless it cannot have changed by `time_ns`. */
static JavaMethod *refresh(JavaMethods *methods, uint64_t address, int64_t time_ns)
{
	JavaMethod *known = g_hash_table_lookup(methods->by_address, (void *)address);
	const Jvm *jvm = methods->jvm;
	/* An unloaded method stays readable until its place is taken, so only a later stack shows that it lives. */
	int64_t trusted_ns = known && jvm->unloaded_address && known->used_ns > jvm->unloading_seen_ns ? REREAD_NS : 0;
	if (known && (known->is_permanent || known->read_ns + trusted_ns >= time_ns))
		return known;
	JavaMethod *method = address % WORD_SIZE ? NULL : read_method(methods, address);
	/* What was last seen in a process that has gone still holds, and what a living one has freed does not. */
	if (!method)
		return known && known->read_ns > jvm->unloading_seen_ns && !jvm_pointer(jvm, jvm->layout.heaps_address)
		               ? known
		               : NULL;
	jvm_watch_unloading(methods->jvm);
	bool is_same = known && known->function.function == method->function.function;
	method->first_read_ns = is_same ? known->first_read_ns : method->read_ns;
	method->used_ns = time_ns;
	method->sightings = is_same ? known->sightings + 1 : 1;
	if (known && !is_same && !methods->jvm->unloaded_address)
		methods->jvm->unloading_seen_ns = method->read_ns;
	if (g_hash_table_size(methods->by_address) >= MOST_METHODS)
		g_hash_table_remove_all(methods->by_address);
	g_hash_table_insert(methods->by_address, (void *)address, method);
	return method;
}

const JavaMethod *java_methods_find(JavaMethods *methods, uint64_t address, int64_t time_ns)
{
	const JavaMethod *method = refresh(methods, address, time_ns);
	if (!method || method->is_permanent || time_ns >= methods->jvm->unloading_seen_ns)
		return method;
	/* The same name before and after proves little if methods come and go, unless it is always the same. */
	return method->first_read_ns <= time_ns && method->sightings >= STEADY_SIGHTINGS ? method : NULL;
}
