/* What the recorder tells the BPF programs of a CPython build, and what they copy beside each of its stacks. */
#pragma once

#include <stdint.h>

enum {
	CPYTHON_MAX_FRAMES = 1200, /* A little over Python's own limit on recursion. */
	CPYTHON_MAX_TEXT = 1024,   /* Bytes, with the object's header. */
	CPYTHON_MAX_LINE_TABLE = 8192,
	CPYTHON_CODE_HEAD = 144, /* The part of a code object that holds all the fields below. */
	CPYTHON_FRAME_HEAD = 80,
	/* The BPF programs describe a code object again after this power of two of nanoseconds. */
	CPYTHON_MEMORY_SHIFT = 32,

	/* Offsets that all known versions share. */
	CPYTHON_OBJECT_TYPE = 8,
	CPYTHON_OBJECT_LENGTH = 16,
	CPYTHON_TEXT_STATE = 32,
	CPYTHON_BYTES_DATA = 32,
	CPYTHON_CODE_FILE = 112,
	CPYTHON_CODE_NAME = 128,
	CPYTHON_CODE_LINES = 136,
	CPYTHON_THREAD_NEXT = 8,
	CPYTHON_FRAME_INSTRUCTION = 56,
	CPYTHON_CFRAME_PREVIOUS = 16,
	CPYTHON_GIL_HOLDER = 8,
	CPYTHON_GIL_LOCKED = 16,
	CPYTHON_GIL_SIZE = 208,

	CPYTHON_TEXT_COMPACT = 1 << 5,
	CPYTHON_TEXT_ASCII = 1 << 6,
};

/* Two ELF addresses, and then offsets. */
struct cpython_layout {
	uint64_t runtime, code_type;
	uint16_t runtime_interpreters; /* The main interpreter's pointer follows. */
	uint16_t runtime_gil;          /* In 3.11. Later, the interpreter points to it. */
	uint16_t interpreter_next, interpreter_threads, interpreter_gil, interpreter_collecting;
	uint16_t thread_id, thread_native_id;
	uint16_t thread_frame; /* If `has_cframes`, it points to a record on the C stack, which points to the frame. */
	uint16_t cframe_frame;
	uint16_t frame_code, frame_previous;
	uint16_t frame_entry; /* A byte that is at least `least_entry` in the frame at which C code entered Python. */
	uint16_t code_first_line, code_instructions;
	uint16_t code_version; /* 0 in 3.11. */
	uint8_t least_entry;
	uint8_t has_cframes;
	uint8_t entry_has_code; /* In 3.11. Later, the entry is a blank frame on the C stack. */
	uint8_t ascii_header, compact_header;
};

/* The notes are a sequence of these, from the innermost frame outwards. */
typedef enum {
	CPYTHON_STATE,  /* Always first. number: CPythonState. word: the time. */
	CPYTHON_FRAME,  /* word: the key of its code. number: the offset of its instruction. */
	CPYTHON_ENTRY,  /* Ends a run of frames. word: an address in the C frame of the interpreter that runs them. */
	CPYTHON_CODE,   /* word: its key. number: its first line. Three CPYTHON_OBJECTs follow: name, file and lines. */
	CPYTHON_OBJECT, /* `number` bytes of it follow, padded to a multiple of 8. */
} CPythonNoteKind;

typedef enum {
	CPYTHON_IS_WHOLE = 1,
	CPYTHON_AT_GIL = 2, /* In a futex call on the GIL. */
	CPYTHON_COLLECTS = 4,
} CPythonState;

struct cpython_note {
	uint32_t kind;
	int32_t number;
	uint64_t word;
};

/* The bytes that one character takes, by a string's state. */
static inline uint32_t cpython_character_size(uint8_t state)
{
	return state >> 2 & 7;
}
