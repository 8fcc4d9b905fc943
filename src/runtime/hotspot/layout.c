#include "runtime/hotspot/layout.h"

#include "os/clock.h"
#include "symbols/elf/exports.h"

#include <stddef.h>

enum {
	PAGE_BYTES = 4096,
	MOST_ENTRIES = 8192, /* Each table has about a thousand. */
	MOST_PAGES = 2048,
	LONGEST_NAME = 96,
	LARGEST_OFFSET = 4096,
};

typedef enum {
	FIELDS,
	FIELD_STRIDE,
	FIELD_TYPE,
	FIELD_NAME,
	FIELD_IS_STATIC,
	FIELD_OFFSET,
	FIELD_ADDRESS,
	TYPES,
	TYPE_STRIDE,
	TYPE_NAME,
	TYPE_SIZE,
	EXPORT_COUNT,
} Export;

struct JvmExports {
	Range found[EXPORT_COUNT];
};

typedef struct {
	size_t member;
	const char *names[2]; /* "Type::field", or "Type" for its size. The second is for later versions. */
} Wanted;

#define WANT(field, ...)                                                                                               \
	{                                                                                                              \
		offsetof(JvmLayout, field),                                                                            \
		{                                                                                                      \
			__VA_ARGS__                                                                                    \
		}                                                                                                      \
	}

static const Wanted wanted[] = {
	WANT(major_version_address, "Abstract_VM_Version::_vm_major_version"),
	WANT(heaps_address, "CodeCache::_heaps"),
	WANT(call_stub_return_address, "StubRoutines::_call_stub_return_address"),
	WANT(flags_address, "JVMFlag::flags"),
	WANT(flag_count_address, "JVMFlag::numFlags"),
	WANT(flag_size, "JVMFlag"),
	WANT(flag_name, "JVMFlag::_name"),
	WANT(flag_value, "JVMFlag::_addr"),
	WANT(array_length, "GrowableArrayBase::_len"),
	WANT(array_data, "GrowableArray<int>::_data"),
	WANT(heap_memory, "CodeHeap::_memory"),
	WANT(heap_segment_map, "CodeHeap::_segmap"),
	WANT(heap_segment_shift, "CodeHeap::_log2_segment_size"),
	WANT(space_low, "VirtualSpace::_low"),
	WANT(space_end, "VirtualSpace::_high_boundary"),
	WANT(block_size, "HeapBlock"),
	WANT(block_used, "HeapBlock::Header::_used"),
	WANT(blob_name, "CodeBlob::_name"),
	WANT(blob_size, "CodeBlob::_size"),
	WANT(blob_code_begin, "CodeBlob::_code_begin"),
	WANT(blob_code_end, "CodeBlob::_code_end"),
	WANT(blob_frame_words, "CodeBlob::_frame_size"),
	WANT(blob_frame_complete, "CodeBlob::_frame_complete_offset"),
	WANT(nmethod_size, "nmethod"),
	WANT(nmethod_method, "CompiledMethod::_method"),
	WANT(nmethod_id, "nmethod::_compile_id"),
	WANT(nmethod_entry, "nmethod::_verified_entry_point"),
	WANT(nmethod_metadata, "nmethod::_metadata_offset"),
	WANT(nmethod_scopes, "CompiledMethod::_scopes_data_begin"),
	WANT(nmethod_descriptors, "nmethod::_scopes_pcs_offset"),
	WANT(nmethod_descriptors_end, "nmethod::_dependencies_offset"),
	WANT(nmethod_deopt_handler, "CompiledMethod::_deopt_handler_begin"),
	WANT(nmethod_handle_deopt_handler, "CompiledMethod::_deopt_mh_handler_begin"),
	WANT(nmethod_original_pc, "nmethod::_orig_pc_offset"),
	WANT(descriptor_size, "PcDesc"),
	WANT(descriptor_pc, "PcDesc::_pc_offset"),
	WANT(descriptor_scope, "PcDesc::_scope_decode_offset"),
	WANT(method_constant_part, "Method::_constMethod"),
	WANT(constant_size, "ConstMethod"),
	WANT(constant_pool, "ConstMethod::_constants"),
	WANT(constant_words, "ConstMethod::_constMethod_size"),
	WANT(constant_flags, "ConstMethod::_flags", "ConstMethod::_flags._flags"),
	WANT(constant_code_size, "ConstMethod::_code_size"),
	WANT(constant_name, "ConstMethod::_name_index"),
	WANT(pool_size, "ConstantPool"),
	WANT(pool_class, "ConstantPool::_pool_holder"),
	WANT(pool_length, "ConstantPool::_length"),
	WANT(pool_source_file, "ConstantPool::_source_file_name_index"),
	WANT(class_name, "Klass::_name"),
	WANT(class_loader_data, "Klass::_class_loader_data"),
	WANT(loader_object, "ClassLoaderData::_class_loader"),
	WANT(loader_is_for_one_class, "ClassLoaderData::_has_class_mirror_holder"),
	WANT(counters_address, "PerfMemory::_prologue"),
	WANT(counters_first, "PerfDataPrologue::entry_offset"),
	WANT(counters_count, "PerfDataPrologue::num_entries"),
	WANT(counter_size, "PerfDataEntry::entry_length"),
	WANT(counter_name, "PerfDataEntry::name_offset"),
	WANT(counter_value, "PerfDataEntry::data_offset"),
	WANT(symbol_length, "Symbol::_length"),
	WANT(symbol_text, "Symbol::_body"),
};

JvmExports *jvm_find_exports(const Binary *binary)
{
	static const char *const names[EXPORT_COUNT + 1] = {
		[FIELDS] = "gHotSpotVMStructs",
		[FIELD_STRIDE] = "gHotSpotVMStructEntryArrayStride",
		[FIELD_TYPE] = "gHotSpotVMStructEntryTypeNameOffset",
		[FIELD_NAME] = "gHotSpotVMStructEntryFieldNameOffset",
		[FIELD_IS_STATIC] = "gHotSpotVMStructEntryIsStaticOffset",
		[FIELD_OFFSET] = "gHotSpotVMStructEntryOffsetOffset",
		[FIELD_ADDRESS] = "gHotSpotVMStructEntryAddressOffset",
		[TYPES] = "gHotSpotVMTypes",
		[TYPE_STRIDE] = "gHotSpotVMTypeEntryArrayStride",
		[TYPE_NAME] = "gHotSpotVMTypeEntryTypeNameOffset",
		[TYPE_SIZE] = "gHotSpotVMTypeEntrySizeOffset",
	};
	JvmExports exports = { 0 };
	exports_find(binary, names, exports.found);
	return exports.found[FIELDS].start ? g_memdup2(&exports, sizeof exports) : NULL;
}

/* The tables are thousands of small pieces on a few hundred pages. */
typedef struct {
	const Jvm *jvm;
	const JvmExports *exports;
	uint64_t bias;
	GHashTable *pages;
	GHashTable *values; /* By the names in `wanted`. */
} TableReader;

static uint8_t byte_at(TableReader *reader, uint64_t address)
{
	void *key = (void *)(address / PAGE_BYTES);
	uint8_t *page = g_hash_table_lookup(reader->pages, key);
	if (!page) {
		if (g_hash_table_size(reader->pages) >= MOST_PAGES)
			return 0;
		page = g_malloc0(PAGE_BYTES);
		jvm_read(reader->jvm, address - address % PAGE_BYTES, page, PAGE_BYTES);
		g_hash_table_insert(reader->pages, key, page);
	}
	return page[address % PAGE_BYTES];
}

static uint64_t word_at(TableReader *reader, uint64_t address)
{
	uint64_t word = 0;
	for (size_t i = sizeof word; i--;)
		word = word << 8 | byte_at(reader, address + i);
	return word;
}

/* False if there is none. */
static bool append_text(TableReader *reader, uint64_t text, GString *name)
{
	size_t length = 0;
	for (uint8_t byte; text && length < LONGEST_NAME && (byte = byte_at(reader, text + length)); length++)
		g_string_append_c(name, (char)byte);
	return length > 0;
}

static bool append_name(TableReader *reader, uint64_t pointer_address, GString *name)
{
	return append_text(reader, word_at(reader, pointer_address), name);
}

static uint64_t exported(TableReader *reader, Export which)
{
	return word_at(reader, reader->exports->found[which].start + reader->bias);
}

static void read_fields(TableReader *reader)
{
	uint64_t entry = exported(reader, FIELDS), stride = exported(reader, FIELD_STRIDE),
		 type = exported(reader, FIELD_TYPE), field = exported(reader, FIELD_NAME),
		 is_static = exported(reader, FIELD_IS_STATIC), offset = exported(reader, FIELD_OFFSET),
		 address = exported(reader, FIELD_ADDRESS);
	g_autoptr(GString) name = g_string_new(NULL);
	for (int i = 0; i < MOST_ENTRIES && append_name(reader, entry + type, g_string_truncate(name, 0));
	     i++, entry += stride) {
		append_name(reader, entry + field, g_string_append(name, "::"));
		bool is_variable = byte_at(reader, entry + is_static);
		uint64_t value = word_at(reader, entry + (is_variable ? address : offset));
		if (is_variable || value < LARGEST_OFFSET)
			g_hash_table_insert(reader->values, g_strdup(name->str), (void *)value);
	}
}

static void read_sizes(TableReader *reader)
{
	uint64_t entry = exported(reader, TYPES), stride = exported(reader, TYPE_STRIDE),
		 type = exported(reader, TYPE_NAME), size = exported(reader, TYPE_SIZE);
	g_autoptr(GString) name = g_string_new(NULL);
	for (int i = 0; i < MOST_ENTRIES && append_name(reader, entry + type, g_string_truncate(name, 0));
	     i++, entry += stride) {
		uint64_t value = word_at(reader, entry + size);
		if (value && value < LARGEST_OFFSET)
			g_hash_table_insert(reader->values, g_strdup(name->str), (void *)value);
	}
}

static bool flag_is_set(TableReader *reader, const char *flag)
{
	const JvmLayout *layout = &reader->jvm->layout;
	uint64_t entry = word_at(reader, layout->flags_address), count = word_at(reader, layout->flag_count_address);
	g_autoptr(GString) name = g_string_new(NULL);
	for (uint64_t i = 0; i < MIN(count, MOST_ENTRIES); i++, entry += layout->flag_size)
		if (append_name(reader, entry + layout->flag_name, g_string_truncate(name, 0)) &&
		    g_str_equal(name->str, flag))
			return byte_at(reader, word_at(reader, entry + layout->flag_value));
	return false;
}

/* The address of one of the counters that jstat shows, or 0. */
static uint64_t find_counter(TableReader *reader, const char *counter)
{
	const JvmLayout *layout = &reader->jvm->layout;
	uint64_t start = word_at(reader, layout->counters_address);
	uint64_t entry = start + (uint32_t)word_at(reader, start + layout->counters_first);
	uint32_t count = start ? word_at(reader, start + layout->counters_count) : 0;
	g_autoptr(GString) name = g_string_new(NULL);
	for (uint32_t i = 0; i < MIN(count, MOST_ENTRIES); i++) {
		append_text(reader, entry + (uint32_t)word_at(reader, entry + layout->counter_name),
		            g_string_truncate(name, 0));
		if (g_str_equal(name->str, counter))
			return entry + (uint32_t)word_at(reader, entry + layout->counter_value);
		entry += (uint32_t)word_at(reader, entry + layout->counter_size);
	}
	return 0;
}

void jvm_watch_unloading(Jvm *jvm)
{
	uint64_t count;
	if (!jvm->unloaded_address)
		return;
	if (!jvm_read(jvm, jvm->unloaded_address, &count, sizeof count)) {
		/* One that was unloading classes just before it ended probably went on doing so. */
		if (jvm->unloading_seen_ns && jvm->unloading_seen_ns > jvm->watched_ns - JVM_DOUBT_NS)
			jvm->unloading_seen_ns = INT64_MAX;
		return;
	}
	jvm->watched_ns = monotonic_ns();
	if (count != jvm->unloaded_count)
		jvm->unloading_seen_ns = jvm->watched_ns;
	jvm->unloaded_count = count;
}

bool jvm_read_layout(Jvm *jvm, const JvmExports *exports, uint64_t bias)
{
	g_autoptr(GHashTable) pages = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	g_autoptr(GHashTable) values = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	TableReader reader = { jvm, exports, bias, pages, values };
	read_fields(&reader);
	read_sizes(&reader);

	bool has_all = true;
	for (const Wanted *want = wanted; want < wanted + G_N_ELEMENTS(wanted); want++) {
		void *value = NULL;
		has_all &= g_hash_table_lookup_extended(values, want->names[0], NULL, &value) ||
		           (want->names[1] && g_hash_table_lookup_extended(values, want->names[1], NULL, &value));
		G_STRUCT_MEMBER(uint64_t, &jvm->layout, want->member) = (uint64_t)value;
	}
	jvm->version = jvm_number(jvm, jvm->layout.major_version_address, sizeof(uint32_t));
	/* The tables say nothing of the interpreter's frames or of compressed streams, and both have changed. */
	if (!has_all || (jvm->version != 17 && jvm->version != 21))
		return false;
	jvm->describes_every_line = flag_is_set(&reader, "DebugNonSafepoints");
	jvm->unloaded_address = find_counter(&reader, "java.cls.unloadedClasses");
	jvm->unloaded_count = jvm_number(jvm, jvm->unloaded_address, sizeof jvm->unloaded_count);
	return true;
}

/* Pack200's UNSIGNED5: a byte of 192 or more has a successor. From JDK 20 on, no byte is zero. */
uint32_t jvm_take_compressed(const Jvm *jvm, Cursor *stream)
{
	enum {
		MOST_BYTES = 5,
		BITS_PER_BYTE = 6,
		CONTINUES = 192,
	};
	uint32_t sum = 0, least = jvm->version >= 20;
	for (int i = 0; i < MOST_BYTES; i++) {
		uint32_t byte = cursor_u8(stream);
		if (byte < least)
			cursor_fail(stream);
		sum += (byte - least) << (BITS_PER_BYTE * i);
		if (byte < CONTINUES)
			break;
	}
	return sum;
}
