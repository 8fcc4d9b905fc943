#include "capture/writing/stacks.h"

enum {
	RECENT_CALLERS = 1 << 14
};

/* The user and kernel halves of a wait's stack are taken at different moments, and either may come first. */
typedef struct {
	uint64_t since_ns;
	StackId user_half;
	uint32_t weight_ns;
	GArray *kernel_half;
} Wait;

/* Most stacks differ from an earlier one in their leaf at most, and so need no look-up for each frame. */
typedef struct {
	uint64_t print;
	StackId stack;
} RecentCallers;

struct StackWriter {
	FrameWriter *frames;
	Roster *roster;
	ObjectWriter *objects;
	GArray *waits; /* Wait, by ThreadId. */
	RecentCallers recent[RECENT_CALLERS];
};

static void clear_wait(void *wait)
{
	g_clear_pointer(&((Wait *)wait)->kernel_half, g_array_unref);
}

static GArray *waits_new(void)
{
	GArray *waits = g_array_new(FALSE, TRUE, sizeof(Wait));
	g_array_set_clear_func(waits, clear_wait);
	return waits;
}

StackWriter *stacks_new(FrameWriter *frames, Roster *roster, ObjectWriter *objects)
{
	StackWriter *stacks = g_new0(StackWriter, 1);
	stacks->frames = frames;
	stacks->roster = roster;
	stacks->objects = objects;
	stacks->waits = waits_new();
	return stacks;
}

void stacks_free(StackWriter *stacks)
{
	g_array_unref(stacks->waits);
	g_free(stacks);
}

static Wait *wait_of(const StackWriter *stacks, ThreadId id)
{
	if (id >= stacks->waits->len)
		g_array_set_size(stacks->waits, id + 1);
	return &g_array_index(stacks->waits, Wait, id);
}

/* Completes `event`. Returns false if only the kernel's half is known so far. */
static bool join_halves(StackWriter *stacks, Event *event, const uint64_t *kernel_frames, uint32_t kernel_count)
{
	Wait *wait = wait_of(stacks, event->thread);
	GArray *kernel_half = wait->kernel_half ? wait->kernel_half : g_array_new(FALSE, FALSE, sizeof(uint64_t));
	wait->kernel_half = kernel_half;
	if (wait->since_ns != event->value) {
		wait->since_ns = event->value;
		wait->user_half = STACK_NONE;
		wait->weight_ns = 0;
		g_array_set_size(kernel_half, 0);
	}
	if (event->kind == EVENT_WAIT_STACK) {
		wait->user_half = event->stack;
		wait->weight_ns = event->count;
	}
	if (kernel_count)
		g_array_append_vals(g_array_set_size(kernel_half, 0), kernel_frames, kernel_count);
	if (!wait->user_half)
		return false;

	*event = (Event){ .kind = EVENT_WAIT_STACK,
		          .time_ns = (int64_t)wait->since_ns,
		          .thread = event->thread,
		          .count = wait->weight_ns };
	event->stack = frames_add_kernel(stacks->frames, wait->user_half, (const uint64_t *)kernel_half->data,
	                                 kernel_half->len, false);
	return true;
}

static bool share_function(FrameWriter *writer, const UnwoundFrame *a, const UnwoundFrame *b)
{
	Symbolizer *symbolizer = a->module == b->module ? frames_symbolizer(writer, a->module) : NULL;
	uint64_t start, size;
	return symbolizer && symbolizer_bounds(symbolizer, a->elf_address, &start, &size) &&
	       b->elf_address - start < size;
}

static StackId add_callers(StackWriter *stacks, const TakenStack *taken, const UnwoundFrame *frames)
{
	RecentCallers *recent = &stacks->recent[taken->callers_print % RECENT_CALLERS];
	if (!taken->callers_print || recent->print != taken->callers_print)
		*recent = (RecentCallers){ taken->callers_print, frames_add_user(stacks->frames, taken->root,
			                                                         frames + 1, taken->frame_count - 1) };
	return recent->stack;
}

/* After the instruction that a counter blames, the thread may have made a call or returned before it was stopped. */
static StackId add_user_frames(StackWriter *stacks, const TakenStack *taken, const UnwoundFrame *frames)
{
	FrameWriter *writer = stacks->frames;
	const UnwoundFrame *leaf = &taken->precise_leaf;
	if (!leaf->module)
		return frames_add_user(writer, add_callers(stacks, taken, frames), frames, 1);
	uint32_t dropped = share_function(writer, leaf, frames)                                 ? 1
	                   : taken->frame_count > 1 && share_function(writer, leaf, frames + 1) ? 2
	                                                                                        : 0;
	StackId callers = frames_add_user(writer, taken->root, frames + dropped, taken->frame_count - dropped);
	return frames_add_user(writer, callers, leaf, 1);
}

/* Its first function seems to have been called by goexit. */
static void name_goroutine(StackWriter *stacks, ThreadId id, const UnwoundFrame *outermost)
{
	Symbolizer *symbolizer = frames_symbolizer(stacks->frames, outermost->module);
	if (!symbolizer || outermost[-1].module != outermost->module ||
	    !g_str_has_prefix(symbolizer_describe(symbolizer, outermost->elf_address).locations->function,
	                      "runtime.goexit"))
		return;
	roster_name_goroutine(stacks->roster, id,
	                      symbolizer_describe(symbolizer, outermost[-1].elf_address).locations->function);
}

bool stacks_complete(StackWriter *stacks, Event *event, const TakenStack *taken, const Batch *batch)
{
	const UnwoundFrame *frames = batch_frames(batch, taken);
	const uint64_t *kernel_frames =
		taken->kernel_frame_count ? &g_array_index(batch->kernel_frames, uint64_t, taken->first_kernel_frame)
					  : NULL;
	event->stack = frames ? add_user_frames(stacks, taken, frames) : taken->root;
	if (frames && taken->frame_count > 1 && roster_lacks_name(stacks->roster, event->thread))
		name_goroutine(stacks, event->thread, &frames[taken->frame_count - 1]);
	const SampledMemory *memory = &taken->memory;
	if (memory->address && !kernel_frames && frames_atomic_distance(stacks->frames, frames) == memory->distance)
		event->value = objects_memory(stacks->objects, memory->pid, memory->address, memory->module,
		                              memory->elf_address);

	if (event->kind == EVENT_WAIT_STACK || event->kind == RAW_WAIT_KERNEL_STACK) {
		if (!join_halves(stacks, event, kernel_frames, taken->kernel_frame_count))
			return false;
	} else if (kernel_frames) {
		event->stack =
			frames_add_kernel(stacks->frames, event->stack, kernel_frames, taken->kernel_frame_count, true);
	} else if (frames && (event->kind == EVENT_SAMPLE || event->kind == EVENT_COUNTER_SAMPLE)) {
		bool is_precise = taken->precise_leaf.module;
		frames_note_sample(stacks->frames, is_precise ? &taken->precise_leaf : frames,
		                   is_precise ? 1 : taken->frame_count);
	}
	return event->stack != STACK_NONE;
}

void stacks_forget_thread(StackWriter *stacks, ThreadId thread)
{
	clear_wait(wait_of(stacks, thread));
}

void stacks_renew(StackWriter *stacks, TraceCopier *copier)
{
	memset(stacks->recent, 0, sizeof stacks->recent);
	g_autoptr(GArray) waits = stacks->waits;
	stacks->waits = waits_new();
	for (ThreadId old = 1; old < waits->len; old++) {
		ThreadId id = copier_find_thread(copier, old);
		Wait *wait = &g_array_index(waits, Wait, old);
		if (id && wait->kernel_half)
			*wait_of(stacks, id) = (Wait){ wait->since_ns, copier_stack(copier, wait->user_half),
				                       wait->weight_ns, g_steal_pointer(&wait->kernel_half) };
	}
}
