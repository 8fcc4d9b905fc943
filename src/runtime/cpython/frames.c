#include "runtime/cpython/frames.h"

#include "runtime/cpython/objects.h"

typedef struct {
	uint64_t key;
	uint64_t era; /* Of its description. */
	char *name, *file;
	int32_t first_line;
	GBytes *lines;
	GHashTable *frames; /* UnwoundFrame, by the offset of the instruction. */
} Code;

struct CPythonFrames {
	struct cpython_layout layout;
	Range evaluator;
	GHashTable *codes; /* By key. */
	uint64_t era;
	GArray *run, *spliced; /* UnwoundFrame */
};

/* The state of splicing one stack. */
typedef struct {
	RuntimeBuild *build;
	CPythonFrames *python;
	UnwoundStack *stack;
	uint32_t next_native;
	const char *activity; /* A frame to go beneath the innermost run, or NULL. */
	bool has_python;
} Splice;

static void code_free(void *data)
{
	Code *code = data;
	g_free(code->name);
	g_free(code->file);
	g_bytes_unref(code->lines);
	g_hash_table_unref(code->frames);
	g_free(code);
}

CPythonFrames *cpython_frames_new(const struct cpython_layout *layout, Range evaluator)
{
	CPythonFrames python = { *layout,
		                 evaluator,

		                 g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, code_free),
		                 0,
		                 g_array_new(FALSE, FALSE, sizeof(UnwoundFrame)),
		                 g_array_new(FALSE, FALSE, sizeof(UnwoundFrame)) };
	return g_memdup2(&python, sizeof python);
}

void cpython_frames_free(void *frames)
{
	CPythonFrames *python = frames;
	g_hash_table_unref(python->codes);
	g_array_unref(python->run);
	g_array_unref(python->spliced);
	g_free(python);
}

static bool next_note(Cursor *notes, struct cpython_note *note)
{
	cursor_copy(notes, note, sizeof *note);
	return !notes->failed;
}

static Cursor next_object(Cursor *notes)
{
	struct cpython_note note;
	next_note(notes, &note);
	Cursor object = cursor_take(notes, (uint32_t)note.number);
	cursor_take(notes, -(uint32_t)note.number % 8);
	return object;
}

static void learn_code(CPythonFrames *python, const struct cpython_note *note, Cursor *notes)
{
	Code *code = g_new(Code, 1);
	*code = (Code){ note->word, python->era, .first_line = note->number,
		        .frames = g_hash_table_new_full(NULL, NULL, NULL, g_free) };
	code->name = cpython_text(next_object(notes), &python->layout);
	code->file = cpython_text(next_object(notes), &python->layout);
	Cursor lines = next_object(notes);
	code->lines = g_bytes_new(lines.at, cursor_left(&lines));
	g_hash_table_replace(python->codes, &code->key, code);
}

/* Each era has keys of its own. Stacks of the one before may still be in another CPU's ring. */
static gboolean is_forgotten(void *key, void *code, void *python)
{
	(void)key;
	return ((Code *)code)->era + 1 < ((CPythonFrames *)python)->era;
}

static UnwoundFrame label_frame(RuntimeBuild *build, const char *label)
{
	return runtime_frame(build, &(SourceLocation){ .function = label, .is_system = true }, 1);
}

static UnwoundFrame code_frame(RuntimeBuild *build, Code *code, int32_t offset)
{
	UnwoundFrame *frame = g_hash_table_lookup(code->frames, GINT_TO_POINTER(offset));
	if (frame)
		return *frame;
	size_t size;
	const uint8_t *lines = g_bytes_get_data(code->lines, &size);
	SourceLocation location = { .function = code->name,
		                    .file = code->file,
		                    .function_file = code->file,
		                    .line = cpython_line(cursor_over(lines, size), code->first_line, offset),
		                    .function_line = MAX(code->first_line, 0) };
	UnwoundFrame named = runtime_frame(build, &location, 1);
	g_hash_table_insert(code->frames, GINT_TO_POINTER(offset), g_memdup2(&named, sizeof named));
	return named;
}

static void extend_run(Splice *splice, const struct cpython_note *note)
{
	Code *code = g_hash_table_lookup(splice->python->codes, &note->word);
	/* From 3.13, a constructor returns through a frame of the interpreter's own, which has its name for a file. */
	if (code && code->name && !g_strcmp0(code->name, code->file))
		return;
	UnwoundFrame frame =
		code && code->name
			? code_frame(splice->build, code, note->number)
			: runtime_frame(splice->build, &(SourceLocation){ .function = "[Python function]" }, 1);
	g_array_append_val(splice->python->run, frame);
}

static bool is_plumbing(const Splice *splice, const UnwoundFrame *frame)
{
	return splice->build->is_plumbing && frame->module == splice->build->module;
}

/* The interpreter's ways of calling from one function to another change as it warms up, and would split contexts. */
static void pass_native_frames(Splice *splice, uint32_t end)
{
	for (; splice->next_native < end; splice->next_native++) {
		const UnwoundFrame *frame = &splice->stack->frames[splice->next_native];
		if (!splice->has_python || !is_plumbing(splice, frame))
			g_array_append_vals(splice->python->spliced, frame, 1);
	}
}

/* Work that never leaves the interpreter is the Python line's own time. */
static void skip_helpers(Splice *splice, uint32_t end)
{
	for (uint32_t i = 0; i < end; i++)
		if (!is_plumbing(splice, &splice->stack->frames[i]))
			return;
	splice->next_native = end;
}

static void add_activity(Splice *splice)
{
	if (splice->activity && splice->next_native) {
		UnwoundFrame label = label_frame(splice->build, splice->activity);
		g_array_append_val(splice->python->spliced, label);
	}
	splice->activity = NULL;
}

/* Puts the run in the place of the native frame at `index`, which may be just past the last. */
static void place_run(Splice *splice, uint32_t index)
{
	GArray *run = splice->python->run;
	if (!splice->has_python)
		skip_helpers(splice, index);
	pass_native_frames(splice, index);
	add_activity(splice);
	g_array_append_vals(splice->python->spliced, run->data, run->len);
	g_array_set_size(run, 0);
	splice->next_native = MIN(index + 1, splice->stack->count);
	splice->has_python = true;
}

/* An address tells which native frame runs the code, even if that is nameless, or in a .cold part. */
static void end_run(Splice *splice, uint64_t entry_address)
{
	const UnwoundStack *stack = splice->stack;
	for (uint32_t i = splice->next_native; i + 1 < stack->count; i++) {
		if (stack->stack_pointers[i] <= entry_address && entry_address < stack->stack_pointers[i + 1]) {
			place_run(splice, i);
			return;
		}
	}
	/* Beyond where the native stack is cut. Otherwise the run is left to go with the next. */
	if (!stack->whole)
		place_run(splice, stack->count);
}

/* For frames whose entry was not reached. What called them is unknown. */
static void end_cut_run(Splice *splice)
{
	UnwoundStack *stack = splice->stack;
	uint32_t index = splice->next_native;
	while (index < stack->count && !(stack->frames[index].module == splice->build->module &&
	                                 range_holds(&splice->python->evaluator, stack->frames[index].elf_address)))
		index++;
	place_run(splice, index < stack->count ? index : splice->next_native);
	splice->next_native = stack->count;
	stack->whole = false;
}

void cpython_add_frames(RuntimeProcess *process, RuntimeNotes notes, UnwoundStack *stack)
{
	CPythonFrames *python = process->build->state;
	Cursor cursor = cursor_over(notes.bytes, notes.size);
	struct cpython_note state, note;
	if (!next_note(&cursor, &state))
		return;
	if (state.word >> CPYTHON_MEMORY_SHIFT > python->era) {
		python->era = state.word >> CPYTHON_MEMORY_SHIFT;
		g_hash_table_foreach_remove(python->codes, is_forgotten, python);
	}

	Splice splice = { process->build, python, stack,
		          .activity = state.number & CPYTHON_AT_GIL     ? CPYTHON_GIL_FRAME
		                      : state.number & CPYTHON_COLLECTS ? CPYTHON_COLLECTION_FRAME
		                                                        : NULL };
	g_array_set_size(python->spliced, 0);
	while (next_note(&cursor, &note)) {
		if (note.kind == CPYTHON_CODE)
			learn_code(python, &note, &cursor);
		else if (note.kind == CPYTHON_FRAME)
			extend_run(&splice, &note);
		else if (python->run->len)
			end_run(&splice, note.word);
	}
	if (python->run->len || (splice.has_python && !(state.number & CPYTHON_IS_WHOLE)))
		end_cut_run(&splice);
	/* A new thread waits for the GIL before it has a frame. The label then goes beneath the interpreter's code. */
	if (!splice.has_python && state.number & CPYTHON_AT_GIL) {
		while (splice.next_native < stack->count &&
		       stack->frames[splice.next_native].module != splice.build->module)
			pass_native_frames(&splice, splice.next_native + 1);
		add_activity(&splice);
	}
	pass_native_frames(&splice, stack->count);

	stack->whole &= python->spliced->len <= UNWIND_MAX_FRAMES;
	stack->count = MIN(python->spliced->len, UNWIND_MAX_FRAMES);
	if (stack->count)
		memcpy(stack->frames, python->spliced->data, stack->count * sizeof *stack->frames);
}
