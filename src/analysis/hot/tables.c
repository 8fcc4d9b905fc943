#include "analysis/hot/tables.h"

#include "base/units.h"
#include "timeline/ownership.h"

#include <math.h>
#include <string.h>

typedef enum {
	FUNCTIONS,
	LINES,
	INSTRUCTIONS,
	LEVEL_COUNT,
} Level;

/* Indices into each table, plus 1. */
typedef struct {
	uint32_t at[LEVEL_COUNT];
} Rows;

typedef struct {
	bool knows_own;
	const Location *own; /* Its innermost location in the program's own code, or NULL. */
} FrameNotes;

/* How much of a function's row came by way of one line of the program. */
typedef struct {
	uint32_t function;
	const Location *caller;
	int64_t amount;
} CallerShare;

struct HotTables {
	HotProfile *profile;
	const Trace *trace;
	GArray *rows[LEVEL_COUNT];
	IdTable ids[LEVEL_COUNT], file_ids, caller_ids;
	FrameNotes *frames;
	GArray *instruction_rows; /* Rows, for each row of INSTRUCTIONS. */
	GArray *callers;
	const Location **own_callers; /* By stack. */
};

static const Location *own_location(HotTables *tables, FrameId id)
{
	FrameNotes *notes = &tables->frames[id];
	const Frame *frame = trace_frame(tables->trace, id);
	for (int i = frame->location_count - 1; !notes->knows_own && !notes->own && i >= 0; i--)
		if (is_own_code(trace_module(tables->trace, frame->module), frame_locations(tables->trace, frame) + i))
			notes->own = frame_locations(tables->trace, frame) + i;
	notes->knows_own = true;
	return notes->own;
}

HotTables *hot_tables_new(HotProfile *profile)
{
	HotTables *tables = g_new0(HotTables, 1);
	const Trace *trace = profile->timeline->trace;
	tables->profile = profile;
	tables->trace = trace;
	for (Level level = 0; level < LEVEL_COUNT; level++)
		tables->rows[level] = g_array_new(FALSE, FALSE, sizeof(HotRow));
	tables->frames = g_new0(FrameNotes, trace->frames->len);
	tables->instruction_rows = g_array_new(FALSE, FALSE, sizeof(Rows));
	tables->callers = g_array_new(FALSE, FALSE, sizeof(CallerShare));
	tables->own_callers = g_new0(const Location *, trace->stacks->len);
	for (StackId id = 1; id < trace->stacks->len; id++) {
		const Stack *stack = trace_stack(trace, id);
		tables->own_callers[id] = own_location(tables, stack->frame) ?: tables->own_callers[stack->outer];
	}
	return tables;
}

static HotRow *row_at(const HotTables *tables, Level level, uint32_t id)
{
	return &g_array_index(tables->rows[level], HotRow, id - 1);
}

static uint32_t intern_row(HotTables *tables, Level level, uint32_t narrow, uint64_t wide, FrameId frame_id)
{
	uint32_t id = id_table_intern(&tables->ids[level], narrow, wide, tables->rows[level]->len + 1);
	if (id > tables->rows[level]->len) {
		const Frame *frame = trace_frame(tables->trace, frame_id);
		HotRow row = { .module = trace_module(tables->trace, frame->module),
			       .location = frame_innermost(tables->trace, frame),
			       .host = frame->location_count > 1 ? frame_locations(tables->trace, frame) : NULL,
			       .frame = frame_id };
		g_array_append_val(tables->rows[level], row);
	}
	return id;
}

static uint64_t line_key(HotTables *tables, const Location *location)
{
	uint32_t file = id_table_intern(&tables->file_ids, 0, (uintptr_t)location->file, tables->file_ids.count + 1);
	return (uint64_t)file << 32 | location->line;
}

static Rows rows_of(HotTables *tables, HotPlace place)
{
	const Frame *frame = trace_frame(tables->trace, place.frame);
	uint64_t address = place.instruction ? code_map_instruction(tables->profile->code, place.instruction)->address
	                                     : frame->address;
	uint32_t id = intern_row(tables, INSTRUCTIONS, frame->module, address, place.frame);
	if (id <= tables->instruction_rows->len)
		return g_array_index(tables->instruction_rows, Rows, id - 1);

	row_at(tables, INSTRUCTIONS, id)->address = address;
	row_at(tables, INSTRUCTIONS, id)->instruction = place.instruction;
	const Location *location = frame_innermost(tables->trace, frame);
	Rows rows = { .at[INSTRUCTIONS] = id };
	/* Generated code gets a new module whenever an address is reused. */
	ModuleId module = trace_module(tables->trace, frame->module)->kind == MODULE_GENERATED ? 0 : frame->module;
	rows.at[FUNCTIONS] = intern_row(tables, FUNCTIONS, module, (uintptr_t)location->function, place.frame);
	rows.at[LINES] = intern_row(tables, LINES, rows.at[FUNCTIONS], line_key(tables, location), place.frame);
	g_array_append_val(tables->instruction_rows, rows);
	return rows;
}

void hot_tables_add_raw(HotTables *tables, HotPlace place, int64_t amount)
{
	Rows rows = rows_of(tables, place);
	for (Level level = 0; level < LEVEL_COUNT; level++)
		row_at(tables, level, rows.at[level])->figures.raw += amount;
}

/* `outer` is the stack of the place's callers. */
static void note_caller(HotTables *tables, HotPlace place, uint32_t function, int64_t amount, StackId outer)
{
	const Location *caller = own_location(tables, place.frame) ?: tables->own_callers[outer];
	if (!caller || caller == frame_innermost(tables->trace, trace_frame(tables->trace, place.frame)))
		return;
	uint32_t id = id_table_intern(&tables->caller_ids, function,
	                              line_key(tables, caller) ^ (caller->line ? 0 : (uintptr_t)caller->function),
	                              tables->callers->len + 1);
	if (id > tables->callers->len)
		g_array_append_vals(tables->callers, &(CallerShare){ function, caller, 0 }, 1);
	g_array_index(tables->callers, CallerShare, id - 1).amount += amount;
}

void hot_tables_add_self(HotTables *tables, HotPlace place, int64_t amount, bool uncorrected, StackId outer)
{
	Rows rows = rows_of(tables, place);
	for (Level level = 0; level < LEVEL_COUNT; level++) {
		HotFigures *figures = &row_at(tables, level, rows.at[level])->figures;
		figures->self += amount;
		figures->uncorrected += uncorrected ? amount : 0;
	}
	note_caller(tables, place, rows.at[FUNCTIONS], amount, outer);
}

static HotPlace place_of(const SkidShare *share)
{
	return (HotPlace){ share->frame, share->instruction };
}

void hot_tables_add_shares(HotTables *tables, const SkidAnswer *answer, int64_t amount, StackId stack)
{
	bool is_divided[LEVEL_COUNT] = { false };
	Rows first = rows_of(tables, place_of(answer->shares));
	for (uint32_t i = 1; i < answer->share_count; i++) {
		Rows rows = rows_of(tables, place_of(&answer->shares[i]));
		for (Level level = 0; level < LEVEL_COUNT; level++)
			is_divided[level] |= rows.at[level] != first.at[level];
	}
	/* The largest share comes last, and takes what rounding leaves. */
	int64_t left = amount;
	for (uint32_t i = answer->share_count; i-- > 0;) {
		const SkidShare *share = &answer->shares[i];
		int64_t part = i ? (int64_t)(share->fraction * (double)amount) : left;
		left -= part;
		StackId outer = share->depth_change > 0 ? stack : trace_stack(tables->trace, stack)->outer;
		hot_tables_add_self(tables, place_of(share), part, false, outer);
		Rows rows = rows_of(tables, place_of(share));
		for (Level level = 0; level < LEVEL_COUNT; level++)
			row_at(tables, level, rows.at[level])->figures.estimated += is_divided[level] ? part : 0;
	}
}

static void choose_callers(HotTables *tables)
{
	for (guint i = 0; i < tables->callers->len; i++) {
		const CallerShare *share = &g_array_index(tables->callers, CallerShare, i);
		HotRow *row = row_at(tables, FUNCTIONS, share->function);
		if (share->amount > row->from_caller) {
			row->caller = share->caller;
			row->from_caller = share->amount;
		}
	}
}

/* A row takes its position from the hottest of the rows that make it up. */
static void take_positions(HotTables *tables, Level level, Level parts)
{
	g_autofree int64_t *hottest = g_new0(int64_t, tables->rows[level]->len + 1);
	for (guint i = 0; i < tables->instruction_rows->len; i++) {
		Rows rows = g_array_index(tables->instruction_rows, Rows, i);
		const HotRow *part = row_at(tables, parts, rows.at[parts]);
		if (part->figures.self <= hottest[rows.at[level]])
			continue;
		hottest[rows.at[level]] = part->figures.self;
		HotRow *row = row_at(tables, level, rows.at[level]);
		row->location = part->location;
		row->host = part->host;
		row->frame = part->frame;
	}
}

static int compare_rows(const void *left, const void *right)
{
	const HotRow *a = left, *b = right;
	int order = COMPARE(b->figures.self, a->figures.self) ?: COMPARE(b->figures.raw, a->figures.raw);
	order = order ?: strcmp(a->location->function, b->location->function);
	order = order ?: COMPARE(a->location->line, b->location->line);
	return order ?: COMPARE(a->address, b->address) ?: COMPARE(a->frame, b->frame);
}

static GArray *rank(const HotProfile *profile, GArray *rows)
{
	g_array_sort(rows, compare_rows);
	guint kept = 0;
	for (; kept < rows->len; kept++) {
		HotFigures *figures = &g_array_index(rows, HotRow, kept).figures;
		if (!figures->self && !figures->raw)
			break;
		hot_figures_bound(figures, profile);
	}
	return g_array_set_size(rows, kept);
}

void hot_tables_finish(HotTables *tables)
{
	choose_callers(tables);
	take_positions(tables, LINES, INSTRUCTIONS);
	take_positions(tables, FUNCTIONS, LINES);
	HotProfile *profile = tables->profile;
	profile->functions = rank(profile, tables->rows[FUNCTIONS]);
	profile->lines = rank(profile, tables->rows[LINES]);
	profile->instructions = rank(profile, tables->rows[INSTRUCTIONS]);

	for (Level level = 0; level < LEVEL_COUNT; level++)
		id_table_clear(&tables->ids[level]);
	id_table_clear(&tables->file_ids);
	id_table_clear(&tables->caller_ids);
	g_array_unref(tables->instruction_rows);
	g_array_unref(tables->callers);
	g_free(tables->frames);
	g_free(tables->own_callers);
	g_free(tables);
}
