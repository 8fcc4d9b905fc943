#include "timeline/contexts.h"

#include "base/units.h"
#include "timeline/ownership.h"

struct ContextTree {
	GArray *contexts;
	GStringChunk *text;
	IdTable children; /* By parent and name. */
	IdTable appended; /* By parent, trace and stack. */
	GArray *pending;
};

ContextTree *context_tree_new(void)
{
	ContextTree *tree = g_new0(ContextTree, 1);
	tree->contexts = g_array_new(FALSE, FALSE, sizeof(Context));
	tree->text = g_string_chunk_new(1 << 14);
	tree->pending = g_array_new(FALSE, FALSE, sizeof(StackId));
	Context root = { .name = g_string_chunk_insert_const(tree->text, "") };
	g_array_append_val(tree->contexts, root);
	return tree;
}

void context_tree_free(ContextTree *tree)
{
	g_array_unref(tree->contexts);
	g_array_unref(tree->pending);
	g_string_chunk_free(tree->text);
	id_table_clear(&tree->children);
	id_table_clear(&tree->appended);
	g_free(tree);
}

uint32_t context_count(const ContextTree *tree)
{
	return tree->contexts->len;
}

const Context *context_get(const ContextTree *tree, ContextId id)
{
	return &g_array_index(tree->contexts, Context, id);
}

static ContextId choose_culprit(const ContextTree *tree, const Context *context, ContextId id)
{
	ContextId inherited = context_get(tree, context->parent)->culprit;
	const Context *above = context_get(tree, inherited);
	if (context->own || !context->module || !above->module)
		return id;
	bool in_kernel = context->module->kind == MODULE_KERNEL;
	bool stays = above->own || (in_kernel && above->module->kind != MODULE_KERNEL) || is_chore(above->location);
	return stays ? inherited : id;
}

static ContextId add_child(ContextTree *tree, Context context)
{
	context.name = g_string_chunk_insert_const(tree->text, context.name);
	ContextId id = id_table_intern(&tree->children, context.parent, (uintptr_t)context.name, tree->contexts->len);
	if (id == tree->contexts->len) {
		context.depth = context_get(tree, context.parent)->depth + 1;
		context.own = context.module && is_own_code(context.module, context.location);
		context.culprit = choose_culprit(tree, &context, id);
		g_array_append_val(tree->contexts, context);
	}
	return id;
}

ContextId context_append_label(ContextTree *tree, ContextId parent, const char *label)
{
	return add_child(tree, (Context){ .parent = parent, .name = label });
}

static ContextId append_frame(ContextTree *tree, ContextId context, const Trace *trace, const Frame *frame)
{
	const Location *locations = frame_locations(trace, frame);
	for (unsigned i = 0; i < frame->location_count; i++)
		context = add_child(tree, (Context){ .parent = context,
		                                     .name = locations[i].function,
		                                     .module = trace_module(trace, frame->module),
		                                     .location = &locations[i],
		                                     .inlined = i > 0 });
	return context;
}

ContextId context_append_stack(ContextTree *tree, ContextId parent, const Trace *trace, StackId stack)
{
	uint64_t trace_key = (uint64_t)trace->serial << 32;
	ContextId context = 0;
	for (; stack; stack = trace_stack(trace, stack)->outer) {
		context = id_table_find(&tree->appended, parent, trace_key | stack);
		if (context)
			break;
		g_array_append_val(tree->pending, stack);
	}
	context = context ? context : parent;
	while (tree->pending->len) {
		StackId inner = g_array_index(tree->pending, StackId, --tree->pending->len);
		context = append_frame(tree, context, trace, stack_leaf(trace, inner));
		id_table_set(&tree->appended, parent, trace_key | inner, context);
	}
	return context;
}

static ContextId copy_under(ContextTree *tree, ContextId parent, const ContextTree *from, ContextId id)
{
	uint32_t depth = context_get(from, id)->depth;
	g_autofree Context *outermost_first = g_new(Context, depth);
	for (; id; id = context_get(from, id)->parent)
		outermost_first[context_get(from, id)->depth - 1] = *context_get(from, id);
	for (uint32_t i = 0; i < depth; i++) {
		outermost_first[i].parent = parent;
		parent = add_child(tree, outermost_first[i]);
	}
	return parent;
}

ContextId context_append_context(ContextTree *tree, ContextId parent, ContextId id)
{
	return copy_under(tree, parent, tree, id);
}

ContextId context_copy(ContextTree *tree, const ContextTree *from, ContextId id)
{
	return copy_under(tree, CONTEXT_ROOT, from, id);
}

GPtrArray *context_names(const ContextTree *tree, ContextId id)
{
	GPtrArray *names = g_ptr_array_new();
	g_ptr_array_set_size(names, (gint)context_get(tree, id)->depth);
	for (const Context *context = context_get(tree, id); context->depth;
	     context = context_get(tree, context->parent))
		names->pdata[context->depth - 1] = (void *)context->name;
	return names;
}

int context_compare(const ContextTree *tree, ContextId a, ContextId b)
{
	const Context *left = context_get(tree, a), *right = context_get(tree, b);
	int by_depth = COMPARE(left->depth, right->depth);
	while (left->depth > right->depth)
		left = context_get(tree, left->parent);
	while (right->depth > left->depth)
		right = context_get(tree, right->parent);
	if (left == right)
		return by_depth;
	while (left->parent != right->parent) {
		left = context_get(tree, left->parent);
		right = context_get(tree, right->parent);
	}
	return strcmp(left->name, right->name);
}
