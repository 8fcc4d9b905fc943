/* What the BPF programs need to know of a runtime in order to take notes beside a stack. */
#pragma once

#include "runtime/cpython/notes.h"

typedef enum {
	HINT_NONE,
	HINT_CPYTHON,
} RuntimeHintKind;

struct runtime_hint {
	uint64_t kind;
	uint64_t bias_from_code; /* The bias of the runtime's binary, less the address of the program's code. */
	union {
		struct cpython_layout cpython;
	};
};

/*
 * The kernel knows these of every process, and a fork keeps them. The sizes tell programs apart, so a runtime that is
 * linked into one is known in each later process from its first instruction.
 */
struct runtime_hint_key {
	uint64_t code_size, data_size;
	uint64_t stack_start; /* Only for a runtime in a library, which lies elsewhere after each exec. */
};
