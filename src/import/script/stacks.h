/* Turns the frames that `perf script` lists under a sample into a stack. Their names are perf's. */
#pragma once

#include "import/script/line.h"

typedef struct ScriptStacks ScriptStacks;

ScriptStacks *script_stacks_new(TraceWriter *writer);
void script_stacks_free(ScriptStacks *stacks);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ScriptStacks, script_stacks_free)

/* Innermost first. */
void script_stacks_push(ScriptStacks *stacks, const ScriptFrame *frame);

/* The stack of the frames pushed since the last call, or STACK_NONE. Without `has_callers`, there is only a leaf. */
StackId script_stacks_take(ScriptStacks *stacks, bool has_callers);
