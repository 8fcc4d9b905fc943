/* The numbers come from each version's headers, under Include/internal. */
#include "runtime/cpython/layout.h"

#include <string.h>

enum {
	DEBUG_OFFSET_COUNT = 96,
	DEBUG_VERSION = 1,
	DEBUG_FREE_THREADED = 2,
};

/* From 3.13, the runtime begins with _Py_DebugOffsets, a table of offsets. These are indices into it. */
typedef struct {
	uint8_t runtime_interpreters, interpreter_next, interpreter_threads, interpreter_gil, interpreter_gc,
		gc_collecting;
	uint8_t thread_id, thread_native_id, thread_frame, frame_owner, code_instructions;
	uint8_t frame_instruction, code_name, text_state; /* These only check that the table is as we know it. */
} DebugIndices;

static const DebugIndices INDICES_3_13 = { 5, 8, 9, 14, 10, 72, 24, 25, 23, 33, 43, 31, 37, 68 };
static const DebugIndices INDICES_3_14 = { 5, 8, 9, 15, 11, 82, 27, 28, 26, 36, 48, 34, 42, 78 };

static const struct cpython_layout LAYOUT_3_11 = {
	.runtime_interpreters = 40,
	.runtime_gil = 360,
	.interpreter_threads = 16,
	.interpreter_collecting = 848,
	.thread_id = 152,
	.thread_native_id = 160,
	.thread_frame = 56,
	.cframe_frame = 8,
	.frame_code = 32,
	.frame_previous = 48,
	.frame_entry = 68,
	.code_first_line = 72,
	.code_instructions = 184,
	.least_entry = 1,
	.has_cframes = true,
	.entry_has_code = true,
	.ascii_header = 48,
	.compact_header = 72,
};

static const struct cpython_layout LAYOUT_3_12 = {
	.runtime_interpreters = 40,
	.interpreter_threads = 72,
	.interpreter_gil = 384,
	.interpreter_collecting = 312,
	.thread_id = 136,
	.thread_native_id = 144,
	.thread_frame = 56,
	.frame_previous = 8,
	.frame_entry = 70,
	.code_first_line = 68,
	.code_instructions = 192,
	.code_version = 92,
	.least_entry = 3,
	.has_cframes = true,
	.ascii_header = 40,
	.compact_header = 56,
};

static bool read_debug_offsets(const Binary *binary, uint32_t version, uint64_t address, const DebugIndices *at,
                               struct cpython_layout *layout)
{
	uint64_t offsets[DEBUG_OFFSET_COUNT];
	if (binary_read(binary, address, offsets, sizeof offsets) != sizeof offsets ||
	    memcmp(offsets, "xdebugpy", sizeof *offsets) != 0 || offsets[DEBUG_VERSION] != version ||
	    offsets[DEBUG_FREE_THREADED])
		return false;
	*layout = LAYOUT_3_12;
	layout->has_cframes = false;
	layout->runtime_interpreters = offsets[at->runtime_interpreters];
	layout->interpreter_next = offsets[at->interpreter_next];
	layout->interpreter_threads = offsets[at->interpreter_threads];
	layout->interpreter_gil = offsets[at->interpreter_gil];
	layout->interpreter_collecting = offsets[at->interpreter_gc] + offsets[at->gc_collecting];
	layout->thread_id = offsets[at->thread_id];
	layout->thread_native_id = offsets[at->thread_native_id];
	layout->thread_frame = offsets[at->thread_frame];
	layout->frame_entry = offsets[at->frame_owner];
	layout->code_instructions = offsets[at->code_instructions];
	return offsets[at->frame_owner] < CPYTHON_FRAME_HEAD &&
	       offsets[at->frame_instruction] == CPYTHON_FRAME_INSTRUCTION &&
	       offsets[at->code_name] == CPYTHON_CODE_NAME && offsets[at->text_state] == CPYTHON_TEXT_STATE;
}

bool cpython_find_layout(const Binary *binary, uint32_t version, uint64_t runtime_address,
                         struct cpython_layout *layout)
{
	enum {
		FINAL_RELEASE = 0xf0
	};
	if ((version & FINAL_RELEASE) != FINAL_RELEASE)
		return false;
	switch (version >> 16) {
	case 0x030b:
		*layout = LAYOUT_3_11;
		return true;
	case 0x030c:
		*layout = LAYOUT_3_12;
		return true;
	case 0x030d:
		return read_debug_offsets(binary, version, runtime_address, &INDICES_3_13, layout);
	case 0x030e:
		return read_debug_offsets(binary, version, runtime_address, &INDICES_3_14, layout);
	default:
		return false;
	}
}
