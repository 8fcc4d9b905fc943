/* Copies of the blobs in a JVM's code cache: compiled methods, the interpreter and stubs. */
#pragma once

#include "runtime/hotspot/layout.h"

typedef enum {
	BLOB_METHOD,
	BLOB_NATIVE_WRAPPER, /* A compiled method without scopes. */
	BLOB_INTERPRETER,
	BLOB_STUB,
} BlobKind;

typedef struct {
	uint64_t address;
	Cursor copy;
	BlobKind kind;
	char *name;
	uint64_t code_begin, code_end;
	uint64_t frame_size; /* With the return address. 0 if it has no fixed one. */
	int64_t first_read_ns, confirmed_ns, doubtful_until_ns;
	GHashTable *sites; /* For the walker's notes, which are freed with g_free(). */
} Blob;

typedef struct CodeHeaps CodeHeaps;

/* NULL if the JVM has no code cache yet. */
CodeHeaps *code_heaps_new(Jvm *jvm);
void code_heaps_free(CodeHeaps *heaps);

bool code_heaps_contain(const CodeHeaps *heaps, uint64_t address);

/* The blob whose code was at an address at that time, or NULL if none surely was. Valid until the next call. */
Blob *code_heaps_find(CodeHeaps *heaps, uint64_t address, int64_t time_ns);

static inline uint64_t blob_number(const Blob *blob, uint64_t offset, size_t size)
{
	return copied_number(blob->copy, offset, size);
}

/* Whether the blob has these bytes at a run-time address. */
bool blob_has(const Blob *blob, uint64_t address, const char *bytes, size_t size);
#define BLOB_HAS(blob, address, literal) blob_has(blob, address, literal, sizeof(literal) - 1)

/* A CodeReader, whose source is a Blob. */
size_t blob_read_code(const void *source, uint64_t address, void *out, size_t size);
