/*
 * The calling-context tree. A context is a sequence of names, outermost first, with inlined functions spelled out.
 * Contexts are equal when their names are, so one tree can hold stacks of several traces and match them up.
 */
#pragma once

#include "trace/trace.h"

typedef uint32_t ContextId;
enum {
	CONTEXT_ROOT = 0
};

/* All but `parent` and `name` come from the first frame that led here. That frame's trace must outlive their use. */
typedef struct {
	ContextId parent; /* Always a smaller id. */
	uint32_t depth;
	const char *name;         /* Equal names share one pointer. */
	const Module *module;     /* NULL for the root and for added labels. */
	const Location *location; /* Likewise. */
	/*
	 * This context or the nearest above it whose function is the program's own (see ownership.h), without crossing
	 * an added label. If there is none, the nearest outside the kernel, or else this context itself.
	 */
	ContextId culprit;
	bool own;
	bool inlined;
} Context;

typedef struct ContextTree ContextTree;

ContextTree *context_tree_new(void);
void context_tree_free(ContextTree *tree);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ContextTree, context_tree_free)

uint32_t context_count(const ContextTree *tree);

/* The pointer is valid until the tree next grows. */
const Context *context_get(const ContextTree *tree, ContextId id);

/* Results are cached, so repeating a call costs one look-up. */
ContextId context_append_stack(ContextTree *tree, ContextId parent, const Trace *trace, StackId stack);

/* Adds a frame that is no function, such as "[runnable]" or "[thread janitor]". */
ContextId context_append_label(ContextTree *tree, ContextId parent, const char *label);

/* Adds the frames of another context of the same tree. */
ContextId context_append_context(ContextTree *tree, ContextId parent, ContextId id);

/* The context of `tree` with the same names as one of another tree. */
ContextId context_copy(ContextTree *tree, const ContextTree *from, ContextId id);

/* The names of a context, outermost first. The strings stay the tree's. */
GPtrArray *context_names(const ContextTree *tree, ContextId id);

/* Orders contexts by their names, outermost first: a tie-break that does not depend on ids. */
int context_compare(const ContextTree *tree, ContextId a, ContextId b);
