/*
 * Copies a thread's Python frames, which are on the heap. The first time that a code object is met, its name, file and
 * lines go along, since it may be freed or its process gone before the recorder could read them.
 */
#pragma once

#include "capture/bpf/runtime_notes.h"

enum {
	FUTEX_SYSCALL = 202,
	MAX_PYTHON_THREADS = 4096,
	/* A thread that seems never to run Python searches only among the newest, and seldom among all. */
	NEWEST_PYTHON_THREADS = 8,
	PATIENT_SEARCHES = 8,
	FULL_SEARCH_INTERVAL = 64,
	HASHED_TAIL = 32,
	LARGEST_DESCRIPTION = 5 * sizeof(struct cpython_note) + 2 * CPYTHON_MAX_TEXT + CPYTHON_MAX_LINE_TABLE,
};

/* It lies in the notebook, where the verifier does not follow its values. */
struct python_walk {
	struct cpython_layout layout;
	uint64_t code_type, thread_id, salt;
	uint64_t interpreter, thread, cframe, frame;
	uint64_t code, code_key, file, file_hash; /* Of the frame before. */
	uint8_t frame_head[CPYTHON_FRAME_HEAD];
	uint8_t code_head[CPYTHON_CODE_HEAD];
	uint64_t text_head[CPYTHON_TEXT_STATE / 8 + 1];
	uint64_t tail[HASHED_TAIL / 8];
};
_Static_assert(sizeof(struct python_walk) <= RAW_NOTEBOOK_SCRATCH, "the walk must fit in a notebook");

struct python_context {
	struct raw_notebook *book;
	struct task_struct *task;
};

static __always_inline struct python_walk *walk_of(struct raw_notebook *book)
{
	return (struct python_walk *)book->scratch;
}

/* An offset that the recorder got wrong stays inside the notebook. */
#define FIELD(type, head, offset) (*(type *)((head) + ((offset) & (0x100 - sizeof(type)))))

static __always_inline uint64_t stir(uint64_t hash, uint64_t word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15;
	return hash ^ hash >> 32;
}

static __always_inline struct cpython_note *next_note(struct raw_notebook *book)
{
	return (struct cpython_note *)(book->bytes + (book->size & (RAW_MAX_NOTES - 8)));
}

static __always_inline void add_note(struct raw_notebook *book, CPythonNoteKind kind, int32_t number, uint64_t word)
{
	*next_note(book) = (struct cpython_note){ kind, number, word };
	book->size += sizeof(struct cpython_note);
}

/* The size of a string, with its header. */
static __always_inline uint64_t text_size(struct user user, struct python_walk *walk, uint64_t text)
{
	read_user(user, walk->text_head, sizeof walk->text_head, text);
	uint8_t state = walk->text_head[CPYTHON_TEXT_STATE / 8];
	uint64_t extra =
		(uint64_t) !(state & CPYTHON_TEXT_ASCII) * (walk->layout.compact_header - walk->layout.ascii_header);
	return walk->layout.ascii_header + extra +
	       walk->text_head[CPYTHON_OBJECT_LENGTH / 8] * cpython_character_size(state);
}

static __always_inline uint64_t hash_text(struct user user, struct python_walk *walk, uint64_t text)
{
	uint64_t size = text_size(user, walk, text), taken = size - walk->layout.ascii_header;
	taken = taken < HASHED_TAIL ? taken : HASHED_TAIL;
	OPAQUE(taken);
	__builtin_memset(walk->tail, 0, sizeof walk->tail);
	read_user(user, walk->tail, taken & (2 * HASHED_TAIL - 1), text + size - taken);
	return stir(stir(stir(stir(size, walk->tail[0]), walk->tail[1]), walk->tail[2]), walk->tail[3]);
}

/* Freed objects leave their addresses to new ones. 3.11 gives code no serial number, so its names must tell. */
static __always_inline uint64_t key_of_code(struct user user, struct python_walk *walk)
{
	uint64_t name = FIELD(uint64_t, walk->code_head, CPYTHON_CODE_NAME),
		 file = FIELD(uint64_t, walk->code_head, CPYTHON_CODE_FILE);
	uint64_t key = stir(stir(stir(walk->salt, walk->code), name), file);
	key = stir(key, FIELD(uint64_t, walk->code_head, CPYTHON_CODE_LINES));
	key = stir(key, FIELD(uint64_t, walk->code_head, CPYTHON_OBJECT_LENGTH) << 32 |
	                        FIELD(uint32_t, walk->code_head, walk->layout.code_first_line));
	if (walk->layout.code_version)
		return stir(key, FIELD(uint32_t, walk->code_head, walk->layout.code_version));
	if (file != walk->file)
		walk->file_hash = hash_text(user, walk, file);
	walk->file = file;
	return stir(stir(key, walk->file_hash), hash_text(user, walk, name));
}

static __always_inline void add_object(struct user user, struct raw_notebook *book, uint64_t object, uint64_t size,
                                       uint64_t most)
{
	struct cpython_note *note = next_note(book);
	OPAQUE(size);
	if (size > most)
		size = most;
	*note = (struct cpython_note){ CPYTHON_OBJECT, (int32_t)size, 0 };
	book->size += sizeof *note + ((size + 7) & ~7ULL);
	read_user(user, note + 1, size, object);
}

static __always_inline void describe_code(struct user user, struct raw_notebook *book, struct python_walk *walk)
{
	uint64_t *sent = &book->sent[walk->code_key % RAW_SENT_KEYS], mark = walk->code_key + book->edition;
	if (*sent == mark || book->size > RAW_MAX_NOTES - LARGEST_DESCRIPTION)
		return;
	*sent = mark;
	add_note(book, CPYTHON_CODE, FIELD(int32_t, walk->code_head, walk->layout.code_first_line), walk->code_key);
	uint64_t object = FIELD(uint64_t, walk->code_head, CPYTHON_CODE_NAME);
	add_object(user, book, object, text_size(user, walk, object), CPYTHON_MAX_TEXT);
	object = FIELD(uint64_t, walk->code_head, CPYTHON_CODE_FILE);
	add_object(user, book, object, text_size(user, walk, object), CPYTHON_MAX_TEXT);
	object = FIELD(uint64_t, walk->code_head, CPYTHON_CODE_LINES);
	add_object(user, book, object + CPYTHON_BYTES_DATA, user_word(user, object + CPYTHON_OBJECT_LENGTH),
	           CPYTHON_MAX_LINE_TABLE);
}

static __always_inline bool add_frame(struct user user, struct raw_notebook *book, struct python_walk *walk)
{
	/* From 3.14, the low bits are tags. */
	uint64_t code = FIELD(uint64_t, walk->frame_head, walk->layout.frame_code) & ~3ULL;
	if (code != walk->code) {
		read_user(user, walk->code_head, sizeof walk->code_head, code);
		if (FIELD(uint64_t, walk->code_head, CPYTHON_OBJECT_TYPE) != walk->code_type)
			return false;
		walk->code = code;
		walk->code_key = key_of_code(user, walk);
		describe_code(user, book, walk);
	}
	uint64_t instruction = FIELD(uint64_t, walk->frame_head, CPYTHON_FRAME_INSTRUCTION);
	add_note(book, CPYTHON_FRAME, (int32_t)(instruction - walk->code - walk->layout.code_instructions),
	         walk->code_key);
	return true;
}

static __always_inline long note_frame(struct python_context *context, bool is_other)
{
	struct user user = { context->task, is_other };
	struct raw_notebook *book = context->book;
	struct python_walk *walk = walk_of(book);
	if (book->size > RAW_MAX_NOTES - 2 * sizeof(struct cpython_note) ||
	    !read_user(user, walk->frame_head, sizeof walk->frame_head, walk->frame))
		return 1;
	bool is_entry = FIELD(uint8_t, walk->frame_head, walk->layout.frame_entry) >= walk->layout.least_entry;
	if ((!is_entry || walk->layout.entry_has_code) && !add_frame(user, book, walk))
		return 1;
	if (FIELD(uint8_t, walk->frame_head, walk->layout.frame_entry) >= walk->layout.least_entry) {
		add_note(book, CPYTHON_ENTRY, 0, walk->layout.entry_has_code ? walk->cframe : walk->frame);
		if (walk->layout.entry_has_code)
			walk->cframe = user_word(user, walk->cframe + CPYTHON_CFRAME_PREVIOUS);
	}
	walk->frame = FIELD(uint64_t, walk->frame_head, walk->layout.frame_previous);
	return !walk->frame;
}

static long note_own_frame(uint32_t index, void *context)
{
	return note_frame(context, false);
}

static long note_other_frame(uint32_t index, void *context)
{
	return note_frame(context, true);
}

/* A thread state carries the id of its creator until its own thread starts, but has no frame until then. */
static __always_inline bool is_own_state(struct user user, struct python_walk *walk)
{
	if (user_word(user, walk->thread + walk->layout.thread_id) != walk->thread_id)
		return false;
	walk->frame = walk->cframe = user_word(user, walk->thread + walk->layout.thread_frame);
	if (walk->layout.has_cframes)
		walk->frame = user_word(user, walk->cframe + walk->layout.cframe_frame);
	return walk->frame;
}

static __always_inline long try_next_state(struct python_context *context, bool is_other)
{
	struct user user = { context->task, is_other };
	struct python_walk *walk = walk_of(context->book);
	walk->thread = user_word(user, walk->thread ? walk->thread + CPYTHON_THREAD_NEXT
	                                            : walk->interpreter + walk->layout.interpreter_threads);
	if (walk->thread)
		return is_own_state(user, walk);
	walk->interpreter = user_word(user, walk->interpreter + walk->layout.interpreter_next);
	return !walk->interpreter;
}

static long try_own_state(uint32_t index, void *context)
{
	return try_next_state(context, false);
}

static long try_other_state(uint32_t index, void *context)
{
	return try_next_state(context, true);
}

static __always_inline uint64_t main_interpreter(struct user user, const struct cpython_layout *layout, uint64_t bias)
{
	return user_word(user, bias + layout->runtime + layout->runtime_interpreters + sizeof(uint64_t));
}

static __always_inline uint64_t find_gil(struct user user, const struct cpython_layout *layout, uint64_t bias)
{
	return layout->runtime_gil ? bias + layout->runtime + layout->runtime_gil
	                           : user_word(user, main_interpreter(user, layout, bias) + layout->interpreter_gil);
}

/* Its thread state, or 0. */
static __always_inline uint64_t gil_holder(struct user user, uint64_t gil)
{
	return (int32_t)user_word(user, gil + CPYTHON_GIL_LOCKED) > 0 ? user_word(user, gil + CPYTHON_GIL_HOLDER) : 0;
}

/* If the futex is a part of the GIL, puts the id of its holder in `holder`. */
static __always_inline void read_gil_holder(struct user user, uint64_t futex, uint32_t *holder)
{
	const struct runtime_hint *hint = has_hints ? find_hint(user.task) : 0;
	if (!hint || hint->kind != HINT_CPYTHON)
		return;
	uint64_t gil = find_gil(user, &hint->cpython, hint_bias(hint, user.task));
	if (futex - gil < CPYTHON_GIL_SIZE)
		*holder = user_word(user, gil_holder(user, gil) + hint->cpython.thread_native_id);
}

/* pthread_self() is the thread pointer, in glibc and musl. Unlike thread-local storage, that holds for every build. */
static __always_inline void find_thread_state(struct user user, struct python_context *context,
                                              struct raw_thread *thread, uint64_t bias)
{
	struct python_walk *walk = walk_of(context->book);
	walk->thread_id = user.task->thread.fsbase;
	walk->thread = thread->runtime_state;
	if (is_own_state(user, walk))
		return;
	walk->thread = 0;
	walk->interpreter = user_word(user, bias + walk->layout.runtime + walk->layout.runtime_interpreters);
	uint32_t misses = thread->runtime_misses++;
	bpf_loop(misses < PATIENT_SEARCHES || misses % FULL_SEARCH_INTERVAL == 0 ? MAX_PYTHON_THREADS
	                                                                         : NEWEST_PYTHON_THREADS,
	         user.is_other ? try_other_state : try_own_state, context, 0);
	if (walk->frame) {
		thread->runtime_state = walk->thread;
		thread->runtime_misses = 0;
	}
}

static __always_inline void note_cpython(struct user user, struct raw_thread *thread, const struct runtime_hint *hint,
                                         struct raw_notebook *book)
{
	struct python_context context = { book, user.task };
	struct python_walk *walk = walk_of(book);
	uint64_t bias = hint_bias(hint, user.task), now_ns = bpf_ktime_get_ns();
	walk->layout = hint->cpython;
	walk->code_type = bias + walk->layout.code_type;
	walk->salt = stir(thread->space_id, now_ns >> CPYTHON_MEMORY_SHIFT << 32);
	walk->frame = walk->file = 0;
	walk->code = 1;
	add_note(book, CPYTHON_STATE, 0, now_ns);
	struct cpython_note *state = (struct cpython_note *)book->bytes;

	find_thread_state(user, &context, thread, bias);
	uint64_t gil = find_gil(user, &walk->layout, bias);
	struct pt_regs *registers = user_registers(user.task);
	if (registers->orig_ax == FUTEX_SYSCALL && registers->di - gil < CPYTHON_GIL_SIZE)
		state->number = CPYTHON_AT_GIL;
	else if ((uint32_t)user_word(user, main_interpreter(user, &walk->layout, bias) +
	                                           walk->layout.interpreter_collecting) == 1 &&
	         gil_holder(user, gil) == walk->thread)
		state->number = CPYTHON_COLLECTS;
	if (walk->frame)
		bpf_loop(CPYTHON_MAX_FRAMES, user.is_other ? note_other_frame : note_own_frame, &context, 0);
	if (!walk->frame)
		state->number |= CPYTHON_IS_WHOLE;
}
