#include "runtime/hotspot/code_cache.h"

#include "os/clock.h"

#include <string.h>

enum {
	WORD_SIZE = 8,
	MOST_HEAPS = 8,
	FREE_SEGMENT = 0xff,
	MOST_HOPS = 1024,
	LARGEST_HEADER = 1024,
	LARGEST_BLOB = 16 << 20,
	LARGEST_FRAME_WORDS = 1 << 17,
	MOST_COPIED_BYTES = 64 << 20,
	LONGEST_NAME = 64,
};

typedef struct {
	uint64_t start, end;
	uint64_t segment_map;
	uint32_t segment_shift;
} Heap;

struct CodeHeaps {
	Jvm *jvm;
	Heap heaps[MOST_HEAPS];
	uint32_t heap_count;
	GTree *blobs; /* None overlap. */
	size_t copied_bytes;
};

static void free_blob(void *data)
{
	Blob *blob = data;
	g_free((void *)blob->copy.at);
	g_free(blob->name);
	g_hash_table_unref(blob->sites);
	g_free(blob);
}

/* Blobs that overlap are equal. */
static int compare_blobs(const void *a, const void *b, G_GNUC_UNUSED void *unused)
{
	const Blob *left = a, *right = b;
	return left->code_end <= right->address ? -1 : right->code_end <= left->address;
}

CodeHeaps *code_heaps_new(Jvm *jvm)
{
	const JvmLayout *layout = &jvm->layout;
	g_autofree CodeHeaps *heaps = g_new0(CodeHeaps, 1);
	uint64_t array = jvm_pointer(jvm, layout->heaps_address), data = jvm_pointer(jvm, array + layout->array_data);
	heaps->jvm = jvm;
	heaps->heap_count = jvm_number(jvm, array + layout->array_length, sizeof(uint32_t));
	if (!heaps->heap_count || heaps->heap_count > MOST_HEAPS)
		return NULL;
	for (size_t i = 0; i < heaps->heap_count; i++) {
		uint64_t heap = jvm_pointer(jvm, data + i * WORD_SIZE);
		heaps->heaps[i] = (Heap){
			.start = jvm_pointer(jvm, heap + layout->heap_memory + layout->space_low),
			.end = jvm_pointer(jvm, heap + layout->heap_memory + layout->space_end),
			.segment_map = jvm_pointer(jvm, heap + layout->heap_segment_map + layout->space_low),
			.segment_shift = jvm_number(jvm, heap + layout->heap_segment_shift, 1) % 32,
		};
	}
	heaps->blobs = g_tree_new_full(compare_blobs, NULL, free_blob, NULL);
	return g_steal_pointer(&heaps);
}

void code_heaps_free(CodeHeaps *heaps)
{
	g_tree_unref(heaps->blobs);
	g_free(heaps);
}

static const Heap *heap_at(const CodeHeaps *heaps, uint64_t address)
{
	for (const Heap *heap = heaps->heaps; heap < heaps->heaps + heaps->heap_count; heap++)
		if (address >= heap->start && address < heap->end)
			return heap;
	return NULL;
}

bool code_heaps_contain(const CodeHeaps *heaps, uint64_t address)
{
	return heap_at(heaps, address) != NULL;
}

/* The map has a byte for each segment, which says how far to hop back towards the start of its block. 0 if free. */
static uint64_t find_block(const CodeHeaps *heaps, uint64_t address)
{
	const Heap *heap = heap_at(heaps, address);
	uint64_t segment = heap ? (address - heap->start) >> heap->segment_shift : 0;
	for (int hops = 0; heap && hops < MOST_HOPS; hops++) {
		uint8_t hop;
		if (!jvm_read(heaps->jvm, heap->segment_map + segment, &hop, 1) || hop == FREE_SEGMENT || hop > segment)
			break;
		if (!hop)
			return heap->start + (segment << heap->segment_shift);
		segment -= hop;
	}
	return 0;
}

static bool is_compiled(const Blob *blob)
{
	return blob->kind == BLOB_METHOD || blob->kind == BLOB_NATIVE_WRAPPER;
}

typedef enum {
	STILL_THERE,
	REPLACED,
	OUT_OF_REACH,
} Presence;

/* Every compilation has a number of its own. */
static Presence check_presence(const Jvm *jvm, const Blob *blob)
{
	const JvmLayout *layout = &jvm->layout;
	uint8_t bytes[LARGEST_HEADER];
	Cursor header = cursor_over(bytes, MIN(MIN(layout->nmethod_size, sizeof bytes), cursor_left(&blob->copy)));
	if (!jvm_read(jvm, blob->address, bytes, cursor_left(&header)))
		return OUT_OF_REACH;
	bool same = copied_number(header, layout->blob_name, 8) == blob_number(blob, layout->blob_name, 8) &&
	            copied_number(header, layout->blob_code_end, 8) == blob->code_end &&
	            (!is_compiled(blob) ||
	             copied_number(header, layout->nmethod_id, 4) == blob_number(blob, layout->nmethod_id, 4));
	/* A freed block is marked so, and may have become the inside of a larger one. */
	return same && jvm_number(jvm, blob->address - layout->block_size + layout->block_used, 1) ? STILL_THERE
	                                                                                           : REPLACED;
}

static Blob *read_blob(const CodeHeaps *heaps, uint64_t inside)
{
	const Jvm *jvm = heaps->jvm;
	const JvmLayout *layout = &jvm->layout;
	int64_t now_ns = monotonic_ns();
	uint64_t block = find_block(heaps, inside), address = block + layout->block_size;
	uint64_t size = block ? jvm_number(jvm, address + layout->blob_size, sizeof(uint32_t)) : 0;
	if (!size || size > LARGEST_BLOB)
		return NULL;
	g_autofree uint8_t *bytes = g_malloc(size);
	Blob blob = { address, cursor_over(bytes, size), .first_read_ns = now_ns, .confirmed_ns = now_ns };
	if (!jvm_read(jvm, address, bytes, size))
		return NULL;
	blob.code_begin = blob_number(&blob, layout->blob_code_begin, WORD_SIZE);
	blob.code_end = blob_number(&blob, layout->blob_code_end, WORD_SIZE);
	uint64_t frame_words = blob_number(&blob, layout->blob_frame_words, sizeof(uint32_t));
	blob.frame_size = frame_words <= LARGEST_FRAME_WORDS ? frame_words * WORD_SIZE : 0;
	char name[LONGEST_NAME + 1] = "";
	jvm_read(jvm, blob_number(&blob, layout->blob_name, WORD_SIZE), name, LONGEST_NAME);
	blob.kind = g_str_equal(name, "nmethod")          ? BLOB_METHOD
	            : g_str_equal(name, "native nmethod") ? BLOB_NATIVE_WRAPPER
	            : g_str_equal(name, "Interpreter")    ? BLOB_INTERPRETER
	                                                  : BLOB_STUB;
	bool is_sound = *name && address < blob.code_begin && blob.code_begin <= inside && inside < blob.code_end &&
	                blob.code_end - address <= size;
	if (!is_sound || check_presence(jvm, &blob) == REPLACED)
		return NULL;
	blob.name = g_strdup(name);
	blob.sites = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	bytes = NULL;
	return g_memdup2(&blob, sizeof blob);
}

static void forget(CodeHeaps *heaps, Blob *blob)
{
	heaps->copied_bytes -= cursor_left(&blob->copy);
	g_tree_remove(heaps->blobs, blob);
}

static void remember(CodeHeaps *heaps, Blob *blob)
{
	jvm_watch_unloading(heaps->jvm);
	blob->doubtful_until_ns = is_compiled(blob) ? heaps->jvm->unloading_seen_ns : 0;
	for (Blob *old; (old = g_tree_lookup(heaps->blobs, blob)); forget(heaps, old))
		if (blob->first_read_ns - old->confirmed_ns < JVM_DOUBT_NS)
			blob->doubtful_until_ns = blob->first_read_ns;
	if (heaps->copied_bytes > MOST_COPIED_BYTES) {
		g_tree_remove_all(heaps->blobs);
		heaps->copied_bytes = 0;
	}
	heaps->copied_bytes += cursor_left(&blob->copy);
	g_tree_insert(heaps->blobs, blob, blob);
}

Blob *code_heaps_find(CodeHeaps *heaps, uint64_t address, int64_t time_ns)
{
	if (!code_heaps_contain(heaps, address))
		return NULL;
	Blob *blob = g_tree_lookup(heaps->blobs, &(Blob){ .address = address, .code_end = address + 1 });
	if (blob && blob->kind != BLOB_INTERPRETER && blob->confirmed_ns < time_ns) {
		int64_t now_ns = monotonic_ns();
		Presence presence = check_presence(heaps->jvm, blob);
		bool may_be_unloaded = is_compiled(blob) && blob->confirmed_ns < heaps->jvm->unloading_seen_ns;
		if (presence == REPLACED || (presence == OUT_OF_REACH && may_be_unloaded))
			blob = NULL;
		else
			blob->confirmed_ns = now_ns;
	}
	if (!blob && (blob = read_blob(heaps, address)))
		remember(heaps, blob);
	return blob && address >= blob->code_begin && time_ns >= blob->doubtful_until_ns ? blob : NULL;
}

size_t blob_read_code(const void *source, uint64_t address, void *out, size_t size)
{
	const Blob *blob = source;
	if (address < blob->code_begin || address >= blob->code_end)
		return 0;
	size = MIN(size, blob->code_end - address);
	memcpy(out, blob->copy.at + (address - blob->address), size);
	return size;
}

bool blob_has(const Blob *blob, uint64_t address, const char *bytes, size_t size)
{
	return address >= blob->code_begin && address <= blob->code_end && size <= blob->code_end - address &&
	       memcmp(blob->copy.at + (address - blob->address), bytes, size) == 0;
}
