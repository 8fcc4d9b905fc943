/* The executable mappings of a live process, for tests of the unwinder. */
#pragma once

#include "symbols/symbolizer.h"
#include "unwind/unwinder.h"

#include <sys/types.h>

typedef struct ProcessCode ProcessCode;

ProcessCode *process_code_new(pid_t pid);
void process_code_free(ProcessCode *code);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ProcessCode, process_code_free)

/* A FindRegion. It reads the process's mappings anew when it knows of none at the address. */
const CodeRegion *process_code_find(uint64_t address, void *code);

uint64_t process_code_address(UnwoundFrame frame);

/* The frame's real function, or "[generated]". Valid until the next call. */
const char *process_code_name(UnwoundFrame frame);

/* The functions of a stack, innermost first, separated by spaces. */
char *process_code_names(const UnwoundStack *stack);

/* Copies the stack from the red zone up, as far as it is readable and `buffer` holds. */
StackCopy process_code_copy_stack(const ProcessCode *code, uint64_t stack_pointer, uint8_t *buffer, size_t size);

/* The calling thread's registers and stack, as they are inside this call. Valid until the next call. */
UnwindInput process_code_own_stack(ProcessCode *code);
