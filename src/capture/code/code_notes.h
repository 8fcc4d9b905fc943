/*
 * Puts the machine code of sampled functions into the trace, with their source lines, for skid correction and
 * annotation. A function is stored once its samples justify its size. Use it on the writer's thread.
 */
#pragma once

#include "symbols/symbolizer.h"
#include "trace/writer.h"

typedef struct CodeNotes CodeNotes;

CodeNotes *code_notes_new(TraceWriter *writer);
void code_notes_free(CodeNotes *notes);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CodeNotes, code_notes_free)

/*
 * For the user-mode leaf of every sample. `binary` and `symbolizer` must live until code_notes_finish(). Returns true
 * if the address is a function's entry: then pass the next frame outwards, if any, to code_notes_called_from().
 */
bool code_notes_sampled(CodeNotes *notes, ModuleId module, Binary *binary, Symbolizer *symbolizer,
                        uint64_t elf_address);

/* `elf_address` is the return address minus 1. */
void code_notes_called_from(CodeNotes *notes, ModuleId module, Binary *binary, Symbolizer *symbolizer,
                            uint64_t elf_address);

/* For each new user-mode frame, wherever it stands in a stack. Inferring calls needs the loops of outer functions. */
void code_notes_seen(CodeNotes *notes, ModuleId module, Binary *binary, Symbolizer *symbolizer,
                     const SourceInfo *source);

/* Stores the most sampled of the remaining functions, and then the smallest of the rest, without their lines. */
void code_notes_finish(CodeNotes *notes);
