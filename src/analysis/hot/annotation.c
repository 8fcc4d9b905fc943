#include "analysis/hot/annotation.h"

#include "analysis/edges/edges.h"
#include "base/text.h"
#include "base/units.h"

#include <math.h>
#include <string.h>

/* Instructions shown on each side of an inlined copy. Its skid lands there. */
enum {
	SURROUNDINGS = 2
};

typedef struct {
	const HotProfile *profile;
	const Trace *trace;
	Annotation *annotation;
	EdgeSet *edges;
	HotFigures *figures; /* By InstructionId. */
	IdTable line_ids;
} Annotator;

static GPtrArray *sampled_names(const HotProfile *profile)
{
	const Trace *trace = profile->timeline->trace;
	GPtrArray *names = g_ptr_array_new();
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
	for (guint i = 0; i < profile->instructions->len; i++) {
		const Frame *frame = trace_frame(trace, g_array_index(profile->instructions, HotRow, i).frame);
		for (int depth = frame->location_count - 1; depth >= 0; depth--)
			if (g_hash_table_add(seen, (void *)frame_locations(trace, frame)[depth].function))
				g_ptr_array_add(names, (void *)frame_locations(trace, frame)[depth].function);
	}
	return names;
}

/* "area" is short for "geometry::Shape::area", "area<int>", "area(int)" and "main.area". */
static bool is_short_for(const char *wanted, const char *name)
{
	for (const char *at = name; *wanted && (at = strstr(at, wanted)); at++)
		if ((at == name || strchr(":. ", at[-1])) && strchr("<([ ", at[strlen(wanted)]))
			return true;
	return false;
}

static const char *resolve_name(const HotProfile *profile, const char *wanted, GError **error)
{
	enum {
		MAX_LISTED = 5
	};
	g_autoptr(GPtrArray) names = sampled_names(profile);
	g_autoptr(GPtrArray) matches = g_ptr_array_new_null_terminated(MAX_LISTED, NULL, TRUE);
	for (guint i = 0; i < names->len; i++) {
		if (g_str_equal(names->pdata[i], wanted))
			return names->pdata[i];
		if (matches->len < MAX_LISTED && is_short_for(wanted, names->pdata[i]))
			g_ptr_array_add(matches, names->pdata[i]);
	}
	if (matches->len == 1)
		return matches->pdata[0];
	g_autofree char *hint = matches->len ? g_strjoinv("\n  ", (char **)matches->pdata)
	                                     : text_suggest(wanted, (const char *const *)names->pdata, names->len);
	if (matches->len)
		fail(error, "'%s' could be several functions. Name one in full:\n  %s", wanted, hint);
	else
		fail(error, "no sample fell in a function named '%s'.%s", wanted, hint);
	return NULL;
}

/* The function's own position in a frame, or NULL. */
static const Location *position_in(const Annotator *annotator, FrameId id)
{
	const Frame *frame = trace_frame(annotator->trace, id);
	for (int depth = frame->location_count - 1; depth >= 0; depth--)
		if (frame_locations(annotator->trace, frame)[depth].function == annotator->annotation->function)
			return frame_locations(annotator->trace, frame) + depth;
	return NULL;
}

static void add_to_line(Annotator *annotator, const Location *position, const HotFigures *figures)
{
	GArray *lines = annotator->annotation->lines;
	if (!*position->file || !position->line)
		return;
	uint32_t id = id_table_intern(&annotator->line_ids, position->line, (uintptr_t)position->file, lines->len + 1);
	if (id > lines->len)
		g_array_append_vals(lines, &(AnnotatedLine){ .file = position->file, .line = position->line }, 1);
	hot_figures_add(&g_array_index(lines, AnnotatedLine, id - 1).figures, figures);
}

static void add_instruction(Annotator *annotator, AnnotatedPiece *piece, FrameId frame,
                            AnnotatedInstruction instruction)
{
	const Location *position = position_in(annotator, frame);
	instruction.location = frame_innermost(annotator->trace, trace_frame(annotator->trace, frame));
	instruction.belongs = position != NULL;
	hot_figures_bound(&instruction.figures, annotator->profile);
	g_array_append_val(piece->instructions, instruction);
	if (!position)
		return;
	hot_figures_add(&piece->figures, &instruction.figures);
	hot_figures_add(&annotator->annotation->figures, &instruction.figures);
	add_to_line(annotator, position, &instruction.figures);
}

static AnnotatedPiece *add_piece(Annotator *annotator, FrameId id, bool has_code)
{
	const Frame *frame = trace_frame(annotator->trace, id);
	AnnotatedPiece piece = { .module = trace_module(annotator->trace, frame->module),
		                 .function = frame_locations(annotator->trace, frame)->function,
		                 .has_code = has_code,
		                 .instructions = g_array_new(FALSE, FALSE, sizeof(AnnotatedInstruction)) };
	GArray *pieces = g_array_append_val(annotator->annotation->pieces, piece);
	return &g_array_index(pieces, AnnotatedPiece, pieces->len - 1);
}

static void add_branch_counts(const Annotator *annotator, ModuleId module, AnnotatedInstruction *instruction)
{
	size_t count = 0;
	const Edge *edges = annotator->edges ? edge_set_range(annotator->edges, module, instruction->address,
	                                                      instruction->address + 1, &count)
	                                     : NULL;
	for (size_t i = 0; i < count; i++) {
		if (edges[i].kind != EDGE_TAKEN && edges[i].kind != EDGE_NOT_TAKEN)
			continue;
		instruction->has_counts = true;
		*(edges[i].kind == EDGE_TAKEN ? &instruction->taken : &instruction->not_taken) =
			llround(fmin(edges[i].estimate, 0x1p62));
	}
}

/* A call or jump out of the routine is followed by its target's name, if the trace has it. */
static char *describe_instruction(const Annotator *annotator, InstructionId id)
{
	const CodeMap *map = annotator->profile->code;
	g_autofree char *text = code_map_disassemble(map, id);
	InstructionId target = code_map_target(map, id);
	if (!target || (map->instructions[target].routine == map->instructions[id].routine &&
	                code_map_instruction(map, id)->kind != FLOW_CALL))
		return g_steal_pointer(&text);
	const Frame *frame = trace_frame(annotator->trace, map->instructions[target].frame);
	return g_strdup_printf("%s <%s>", text, frame_locations(annotator->trace, frame)->function);
}

static void add_routine(Annotator *annotator, const Routine *routine)
{
	const CodeMap *map = annotator->profile->code;
	AnnotatedPiece *piece = NULL;
	InstructionId next = routine->first;
	for (InstructionId id = routine->first; id < routine_end(routine); id++) {
		if (!position_in(annotator, map->instructions[id].frame))
			continue;
		piece = piece ?: add_piece(annotator, map->instructions[routine->first].frame, true);
		bool follows_gap = id > next + SURROUNDINGS;
		next = follows_gap ? id - SURROUNDINGS : next;
		for (; next < MIN(id + 1 + SURROUNDINGS, routine_end(routine)); next++) {
			const Instruction *at = code_map_instruction(map, next);
			if (at->traits & TRAIT_PADDING && !annotator->figures[next].raw &&
			    !annotator->figures[next].self)
				continue;
			AnnotatedInstruction instruction = { .figures = annotator->figures[next],
				                             .address = at->address,
				                             .text = describe_instruction(annotator, next),
				                             .starts_block = at->traits & TRAIT_LEADER,
				                             .follows_gap = follows_gap };
			follows_gap = false;
			add_branch_counts(annotator, routine->code.module, &instruction);
			add_instruction(annotator, piece, map->instructions[next].frame, instruction);
		}
	}
}

static void add_rows_without_code(Annotator *annotator)
{
	GArray *rows = annotator->profile->instructions, *pieces = annotator->annotation->pieces;
	g_auto(IdTable) piece_ids = { 0 };
	for (guint i = 0; i < rows->len; i++) {
		const HotRow *row = &g_array_index(rows, HotRow, i);
		if (row->instruction || !position_in(annotator, row->frame))
			continue;
		const Frame *frame = trace_frame(annotator->trace, row->frame);
		uintptr_t name = (uintptr_t)frame_locations(annotator->trace, frame)->function;
		uint32_t id = id_table_intern(&piece_ids, frame->module, name, pieces->len + 1);
		if (id > pieces->len)
			add_piece(annotator, row->frame, false);
		AnnotatedInstruction instruction = { .figures = row->figures,
			                             .address = row->address,
			                             .text = g_strdup("") };
		add_instruction(annotator, &g_array_index(pieces, AnnotatedPiece, id - 1), row->frame, instruction);
	}
}

static int compare_instructions(const void *a, const void *b)
{
	return COMPARE(((const AnnotatedInstruction *)a)->address, ((const AnnotatedInstruction *)b)->address);
}

static int compare_pieces(const void *left, const void *right)
{
	const AnnotatedPiece *a = left, *b = right;
	return COMPARE(b->figures.self, a->figures.self) ?: COMPARE(b->figures.raw, a->figures.raw);
}

static int compare_lines(const void *left, const void *right)
{
	const AnnotatedLine *a = left, *b = right;
	return strcmp(a->file, b->file) ?: COMPARE(a->line, b->line);
}

static void clear_piece(AnnotatedPiece *piece)
{
	for (guint i = 0; i < piece->instructions->len; i++)
		g_free(g_array_index(piece->instructions, AnnotatedInstruction, i).text);
	g_array_unref(piece->instructions);
}

/* The functions of a managed runtime have lines, but no instructions. */
static void drop_managed_pieces(Annotation *annotation)
{
	for (guint i = annotation->pieces->len; i--;) {
		AnnotatedPiece *piece = &g_array_index(annotation->pieces, AnnotatedPiece, i);
		if (piece->module->kind == MODULE_MANAGED) {
			clear_piece(piece);
			g_array_remove_index(annotation->pieces, i);
		}
	}
}

static void put_in_order(Annotation *annotation, const HotProfile *profile)
{
	hot_figures_bound(&annotation->figures, profile);
	for (guint i = 0; i < annotation->lines->len; i++)
		hot_figures_bound(&g_array_index(annotation->lines, AnnotatedLine, i).figures, profile);
	for (guint i = 0; i < annotation->pieces->len; i++) {
		AnnotatedPiece *piece = &g_array_index(annotation->pieces, AnnotatedPiece, i);
		hot_figures_bound(&piece->figures, profile);
		g_array_sort(piece->instructions, compare_instructions);
	}
	/* The sort is stable, so ties stay in order of address. */
	g_array_sort(annotation->pieces, compare_pieces);
	g_array_sort(annotation->lines, compare_lines);
}

Annotation *annotation_new(const HotProfile *profile, const char *name, GError **error)
{
	const char *function = resolve_name(profile, name, error);
	if (!function)
		return NULL;
	Annotation *annotation = g_new0(Annotation, 1);
	annotation->function = function;
	annotation->lines = g_array_new(FALSE, FALSE, sizeof(AnnotatedLine));
	annotation->pieces = g_array_new(FALSE, FALSE, sizeof(AnnotatedPiece));

	const CodeMap *map = profile->code;
	g_autoptr(EdgeSet) edges = edges_of_timeline(profile->timeline, NULL);
	g_autofree HotFigures *figures = g_new0(HotFigures, map->instruction_limit);
	for (guint i = 0; i < profile->instructions->len; i++) {
		const HotRow *row = &g_array_index(profile->instructions, HotRow, i);
		figures[row->instruction] = row->figures;
	}
	Annotator annotator = {
		.profile = profile, .trace = map->trace, .annotation = annotation, .edges = edges, .figures = figures
	};
	for (uint32_t i = 0; i < map->routine_count; i++)
		add_routine(&annotator, &map->routines[i]);
	add_rows_without_code(&annotator);
	id_table_clear(&annotator.line_ids);
	drop_managed_pieces(annotation);
	put_in_order(annotation, profile);
	return annotation;
}

void annotation_free(Annotation *annotation)
{
	for (guint i = 0; i < annotation->pieces->len; i++)
		clear_piece(&g_array_index(annotation->pieces, AnnotatedPiece, i));
	g_array_unref(annotation->pieces);
	g_array_unref(annotation->lines);
	g_free(annotation);
}
