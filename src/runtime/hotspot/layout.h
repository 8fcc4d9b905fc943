/* Where a running JVM keeps things, from the tables that it exports for debuggers (gHotSpotVMStructs). */
#pragma once

#include "base/cursor.h"
#include "base/units.h"
#include "os/mapped_code.h"
#include "symbols/binary.h"

/* Code that has changed this recently is likely to change between a stack and the reading of it. */
#define JVM_DOUBT_NS (500 * NS_PER_MS)

/* Offsets of fields, sizes of types, and addresses of variables. */
typedef struct {
	uint64_t major_version_address, heaps_address, call_stub_return_address, flags_address, flag_count_address;
	uint64_t flag_size, flag_name, flag_value;
	uint64_t array_length, array_data;
	uint64_t heap_memory, heap_segment_map, heap_segment_shift, space_low, space_end;
	uint64_t block_size, block_used;
	uint64_t blob_name, blob_size, blob_code_begin, blob_code_end, blob_frame_words, blob_frame_complete;
	uint64_t nmethod_size, nmethod_method, nmethod_id, nmethod_entry, nmethod_metadata, nmethod_scopes;
	uint64_t nmethod_descriptors, nmethod_descriptors_end;
	uint64_t nmethod_deopt_handler, nmethod_handle_deopt_handler, nmethod_original_pc;
	uint64_t descriptor_size, descriptor_pc, descriptor_scope;
	uint64_t method_constant_part;
	uint64_t constant_size, constant_pool, constant_words, constant_flags, constant_code_size, constant_name;
	uint64_t pool_size, pool_class, pool_length, pool_source_file;
	uint64_t class_name, class_loader_data, loader_object, loader_is_for_one_class;
	uint64_t counters_address, counters_first, counters_count, counter_size, counter_name, counter_value;
	uint64_t symbol_length, symbol_text;
} JvmLayout;

typedef struct {
	int32_t pid;
	uint32_t version;          /* 17, say. 0 if even that cannot be read. */
	bool describes_every_line; /* -XX:+DebugNonSafepoints */
	JvmLayout layout;
	uint64_t unloaded_address; /* Of its count of unloaded classes. 0 with -XX:-UsePerfData. */
	uint64_t unloaded_count;
	int64_t watched_ns;        /* When that was last read. */
	int64_t unloading_seen_ns; /* When we last noticed that classes had been unloaded. */
} Jvm;

/* Where a libjvm's tables are. Free it with g_free(). NULL if the binary has none. */
typedef struct JvmExports JvmExports;
JvmExports *jvm_find_exports(const Binary *binary);

/* Fills in all but the pid. False for a version whose frames we do not know, and for a process that has gone. */
bool jvm_read_layout(Jvm *jvm, const JvmExports *exports, uint64_t bias);

/*
 * Memory is read some time after a stack was taken, and a class that has been unloaded meanwhile may have left its
 * addresses to another. So call this after reading: what was read holds for stacks since `unloading_seen_ns`.
 */
void jvm_watch_unloading(Jvm *jvm);

static inline bool jvm_read(const Jvm *jvm, uint64_t address, void *out, size_t size)
{
	return mapped_code_read(jvm->pid, address, out, size);
}

/* An unsigned integer of up to 8 bytes, or 0 if it cannot be read. */
static inline uint64_t jvm_number(const Jvm *jvm, uint64_t address, size_t size)
{
	uint64_t value = 0;
	return jvm_read(jvm, address, &value, size) ? value : 0;
}

static inline uint64_t jvm_pointer(const Jvm *jvm, uint64_t address)
{
	return jvm_number(jvm, address, sizeof(uint64_t));
}

/* The same within a copy. */
static inline uint64_t copied_number(Cursor copy, uint64_t offset, size_t size)
{
	uint64_t value = 0;
	copy = cursor_from(copy, offset);
	cursor_copy(&copy, &value, size);
	return value;
}

/* One integer of a compressed stream, as in line tables and scopes. */
uint32_t jvm_take_compressed(const Jvm *jvm, Cursor *stream);
