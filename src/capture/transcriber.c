#include "capture/transcriber.h"

#include "base/units.h"
#include "capture/naming/request_names.h"
#include "capture/objects.h"
#include "os/clock.h"
#include "os/network.h"

#include <time.h>
#include <unistd.h>

/* The user and kernel halves of a wait's stack are taken at different moments, and either may come first. */
typedef struct {
	uint64_t since_ns;
	StackId user_half;
	uint32_t weight_ns;
	GArray *kernel_half;
} Wait;

/* A wait that was under way when we attached. The threads that it concerns may be met only afterwards. */
typedef struct {
	uint64_t key;
	struct raw_event unknown_holder;
} EarlyWait;

/* The unread events of one batch. */
typedef struct {
	uint64_t time_ns;
	const struct raw_event *next;
	const void *end;
} Run;

typedef struct {
	const TakenStack *stack;
	const Batch *batch;
} PendingStack;

struct Transcriber {
	TraceWriter *writer;
	FrameWriter *frames;
	EventWatcher watcher;
	void *watcher_data;

	Roster *roster;
	ObjectWriter *objects;
	RequestNames *request_names; /* NULL until a payload comes. */
	GArray *waits;               /* Wait, by ThreadId. */
	GHashTable *early_waits;     /* By ThreadId, while they last. */
	bool met_threads;            /* In this round. */
	uint64_t listen_overflows;   /* At the start. */
	bool saw_listen_overflow;
	bool saw_32_bit_stack;
	int64_t last_event_ns;
	StackId lent_stack;
};

static void clear_wait(void *wait)
{
	g_clear_pointer(&((Wait *)wait)->kernel_half, g_array_unref);
}

static void open_waits(Transcriber *transcriber)
{
	transcriber->waits = g_array_new(FALSE, TRUE, sizeof(Wait));
	g_array_set_clear_func(transcriber->waits, clear_wait);
	transcriber->early_waits = g_hash_table_new_full(NULL, NULL, NULL, g_free);
}

Transcriber *transcriber_new(TraceWriter *writer, FrameWriter *frames, EventWatcher watcher, void *data)
{
	Transcriber *transcriber = g_new(Transcriber, 1);
	*transcriber = (Transcriber){ writer, frames, watcher, data, .roster = roster_new(writer) };
	transcriber->objects = objects_new(writer, frames, transcriber->roster);
	transcriber->listen_overflows = network_listen_overflows(getpid());
	open_waits(transcriber);
	return transcriber;
}

void transcriber_free(Transcriber *transcriber)
{
	objects_free(transcriber->objects);
	g_clear_pointer(&transcriber->request_names, request_names_free);
	roster_free(transcriber->roster);
	g_array_unref(transcriber->waits);
	g_hash_table_unref(transcriber->early_waits);
	g_free(transcriber);
}

static Wait *wait_of(const Transcriber *transcriber, ThreadId id)
{
	if (id >= transcriber->waits->len)
		g_array_set_size(transcriber->waits, id + 1);
	return &g_array_index(transcriber->waits, Wait, id);
}

static inline bool target_is_gone(const Transcriber *transcriber)
{
	return roster_living_count(transcriber->roster) <= 0;
}

/* A switch away from a task outside the target has no state, and another use for `value`. */
static inline bool names_awaited_object(const struct raw_event *raw)
{
	return (raw->kind == EVENT_SWITCH && raw->detail >= THREAD_SLEEPING) || raw->kind == EVENT_WAKE ||
	       raw->kind == EVENT_PRESENT || raw->kind == EVENT_SOCKET_STATE;
}

static inline Event event_from_raw(Transcriber *transcriber, const struct raw_event *raw)
{
	Event event = { .time_ns = (int64_t)raw->time_ns,
		        .value = raw->value,
		        .count = raw->count,
		        .cpu = raw->cpu,
		        .syscall = raw->syscall,
		        .kind = raw->kind,
		        .detail = raw->detail };
	event.thread = roster_thread(transcriber->roster, raw->thread);
	event.other = roster_thread(transcriber->roster, raw->other);
	if (raw->value && names_awaited_object(raw)) {
		event.count = objects_find(transcriber->objects, raw->value);
		event.value = 0;
	} else if (raw->kind == EVENT_RECEIVE || raw->kind == EVENT_SEND) {
		event.count = objects_find(transcriber->objects, raw->value);
		event.value = (uint64_t)raw->count << RAW_UNREAD_SHIFT;
		event.detail |=
			objects_flags(transcriber->objects, event.count) & OBJECT_ACCEPTED ? TRANSFER_ACCEPTED : 0;
	} else if (raw->kind == EVENT_SAMPLE) {
		event.value = objects_find(transcriber->objects, raw->value);
	}
	return event;
}

static inline void write_event(Transcriber *transcriber, const Event *event)
{
	trace_writer_add_event(transcriber->writer, event);
	if (transcriber->watcher)
		transcriber->watcher(event, transcriber->watcher_data);
}

/* The time from the event to its deadline. False if the deadline's clock does not count the time that passes. */
static bool time_to_deadline(const struct raw_event *terms, uint64_t *left_ns)
{
	clockid_t clock = terms->syscall;
	struct timespec now;
	if (clock > CLOCK_TAI || clock == CLOCK_PROCESS_CPUTIME_ID || clock_gettime(clock, &now) != 0)
		return false;
	int64_t then_ns = now.tv_sec * NS_PER_S + now.tv_nsec - (monotonic_ns() - (int64_t)terms->time_ns);
	*left_ns = MAX((int64_t)terms->value - then_ns, 0);
	return true;
}

static void write_terms(Transcriber *transcriber, const struct raw_event *raw)
{
	Event terms = {
		.kind = EVENT_WAIT_TERMS, .time_ns = (int64_t)raw->time_ns, .value = raw->value, .detail = raw->detail
	};
	terms.thread = roster_thread(transcriber->roster, raw->thread);
	terms.other = roster_find_holder(transcriber->roster, terms.thread, raw->cpu, raw->count);
	EarlyWait *early = g_hash_table_lookup(transcriber->early_waits, GUINT_TO_POINTER(terms.thread));
	if (early)
		early->unknown_holder = terms.other ? (struct raw_event){ 0 } : *raw;
	if (!terms.other)
		terms.detail &= ~TERMS_HOLDER_CERTAIN;
	bool is_sound = !(terms.detail & TERMS_ABSOLUTE) || time_to_deadline(raw, &terms.value);
	if (!is_sound || terms.value > TRACE_MAX_DURATION_NS) {
		terms.detail &= ~(TERMS_HAS_TIMEOUT | TERMS_ABSOLUTE);
		terms.value = 0;
	}
	if (terms.other || terms.detail)
		write_event(transcriber, &terms);
}

/* A firewall can drop a connection just as silently. Another network namespace has counters of its own. */
static bool saw_listen_overflow(Transcriber *transcriber, int32_t pid)
{
	if (!transcriber->saw_listen_overflow) {
		uint64_t theirs = network_listen_overflows(pid), ours = network_listen_overflows(getpid());
		transcriber->saw_listen_overflow = ours > transcriber->listen_overflows || (theirs && theirs != ours);
	}
	return transcriber->saw_listen_overflow;
}

static void note_present(Transcriber *transcriber, const Event *event, uint64_t key)
{
	transcriber->met_threads = true;
	if (key)
		g_hash_table_insert(transcriber->early_waits, GUINT_TO_POINTER(event->thread),
		                    g_memdup2(&(EarlyWait){ .key = key }, sizeof(EarlyWait)));
}

static void revisit_early_wait(void *thread, void *wait, void *data)
{
	Transcriber *transcriber = data;
	struct raw_event terms = ((EarlyWait *)wait)->unknown_holder;
	objects_revisit(transcriber->objects, GPOINTER_TO_UINT(thread), ((EarlyWait *)wait)->key);
	if (roster_find_holder(transcriber->roster, GPOINTER_TO_UINT(thread), terms.cpu, terms.count))
		write_terms(transcriber, &terms);
}

/* What a client reads is a reply, and holds data. */
static void write_request_name(Transcriber *transcriber, const struct raw_event *raw, const Event *transfer)
{
	if (transfer->kind == EVENT_SEND && transcriber->request_names)
		request_names_see_write(transcriber->request_names, transfer->count);
	if (raw->words * sizeof(uint64_t) == sizeof *raw || !(transfer->detail & TRANSFER_ACCEPTED))
		return;
	const struct raw_payload *payload = (const void *)raw;
	transcriber->request_names = transcriber->request_names ?: request_names_new();
	const char *name =
		request_names_see_read(transcriber->request_names, transfer->count, payload->bytes, payload->size);
	if (name)
		write_event(transcriber, &(Event){ .kind = EVENT_REQUEST_NAME,
		                                   .time_ns = transfer->time_ns,
		                                   .thread = transfer->thread,
		                                   .count = trace_writer_string(transcriber->writer, name) });
}

/* Records that are not yet events of the trace. */
static void write_long_record(Transcriber *transcriber, const struct raw_event *raw)
{
	Event events[USAGE_KIND_COUNT];
	size_t count = 0;
	if (raw->kind == RAW_IDENTITY)
		count = roster_identify(transcriber->roster, (const struct raw_identity *)raw, events);
	else if (raw->kind == RAW_OBJECT)
		objects_describe(transcriber->objects, (const struct raw_object *)raw);
	else if (raw->kind == RAW_GOROUTINE)
		roster_add_goroutine(transcriber->roster, raw->thread, roster_thread(transcriber->roster, raw->other));
	else if (raw->kind == RAW_COMMAND)
		roster_set_command(transcriber->roster, (const struct raw_command *)raw);
	else if (raw->kind == RAW_USAGE)
		count = roster_take_usage(transcriber->roster, (const struct raw_usage *)raw, events);
	for (size_t i = 0; i < count && !target_is_gone(transcriber); i++)
		write_event(transcriber, &events[i]);
}

/* To the analyses, a thread sleeps while it runs a goroutine. */
static void write_loan(Transcriber *transcriber, const struct raw_event *raw)
{
	Event event = event_from_raw(transcriber, raw);
	event.detail = THREAD_SLEEPING;
	write_event(transcriber, &event);
	if (!transcriber->lent_stack)
		transcriber->lent_stack = trace_writer_label(transcriber->writer, "[lent to a goroutine]");
	write_event(transcriber, &(Event){ .kind = EVENT_WAIT_STACK,
	                                   .time_ns = event.time_ns,
	                                   .thread = event.thread,
	                                   .stack = transcriber->lent_stack });
}

static inline void write_raw_event(Transcriber *transcriber, const struct raw_event *raw)
{
	if (raw->kind >= RAW_IDENTITY) {
		write_long_record(transcriber, raw);
		return;
	}
	/* With the target gone, the trace must not grow longer than its life. */
	bool is_over = target_is_gone(transcriber);
	if (is_over && raw->kind != EVENT_LOSS)
		return;
	if (raw->kind == EVENT_WAIT_TERMS) {
		write_terms(transcriber, raw);
		return;
	}
	if (raw->kind == EVENT_SWITCH && raw->detail == RAW_THREAD_LENT) {
		write_loan(transcriber, raw);
		return;
	}
	Event event = event_from_raw(transcriber, raw);
	if (raw->kind == EVENT_SOCKET_STATE && raw->detail & SOCKET_ACCEPT_QUEUE_FULL &&
	    !saw_listen_overflow(transcriber, (int32_t)raw->count))
		event.detail &= ~SOCKET_ACCEPT_QUEUE_FULL;
	if (is_over && transcriber->last_event_ns)
		event.time_ns = transcriber->last_event_ns;
	write_event(transcriber, &event);
	transcriber->last_event_ns = event.time_ns;
	if (raw->kind == EVENT_RECEIVE || raw->kind == EVENT_SEND) {
		write_request_name(transcriber, raw, &event);
	} else if (raw->kind == EVENT_WAKE && g_hash_table_size(transcriber->early_waits)) {
		g_hash_table_remove(transcriber->early_waits, GUINT_TO_POINTER(event.thread));
	} else if (raw->kind == EVENT_PRESENT) {
		note_present(transcriber, &event, raw->value);
	} else if (raw->kind == EVENT_FORK) {
		roster_fork(transcriber->roster, event.other, event.thread);
	} else if (raw->kind == EVENT_SWITCH && raw->detail == THREAD_DEAD) {
		roster_bury(transcriber->roster, event.thread);
		clear_wait(wait_of(transcriber, event.thread));
		g_hash_table_remove(transcriber->early_waits, GUINT_TO_POINTER(event.thread));
	}
}

static void sift_down(Run *heap, guint count, guint index)
{
	Run moved = heap[index];
	for (guint child; (child = 2 * index + 1) < count; index = child) {
		child += child + 1 < count && heap[child + 1].time_ns < heap[child].time_ns;
		if (moved.time_ns <= heap[child].time_ns)
			break;
		heap[index] = heap[child];
	}
	heap[index] = moved;
}

static void write_events(Transcriber *transcriber, const GPtrArray *batches)
{
	g_autofree Run *heap = g_new(Run, batches->len + 1);
	guint count = 0;
	for (guint i = 0; i < batches->len; i++) {
		const GByteArray *events = ((const Batch *)batches->pdata[i])->events;
		const struct raw_event *first = (const void *)events->data;
		if (events->len)
			heap[count++] = (Run){ first->time_ns, first, events->data + events->len };
	}
	for (guint i = count / 2; i--;)
		sift_down(heap, count, i);

	while (count) {
		write_raw_event(transcriber, heap->next);
		heap->next = (const void *)((const uint64_t *)heap->next + heap->next->words);
		if (heap->next == heap->end)
			*heap = heap[--count];
		else
			heap->time_ns = heap->next->time_ns;
		sift_down(heap, count, 0);
	}
}

/* Completes `event`. Returns false if only the kernel's half is known so far. */
static bool join_halves(Transcriber *transcriber, Event *event, const uint64_t *kernel_frames, uint32_t kernel_count)
{
	Wait *wait = wait_of(transcriber, event->thread);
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
	event->stack = frames_add_kernel(transcriber->frames, wait->user_half, (const uint64_t *)kernel_half->data,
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

/* After the instruction that a counter blames, the thread may have made a call or returned before it was stopped. */
static StackId add_user_frames(FrameWriter *writer, const TakenStack *taken, const UnwoundFrame *frames)
{
	const UnwoundFrame *leaf = &taken->precise_leaf;
	if (!leaf->module)
		return frames_add_user(writer, taken->root, frames, taken->frame_count);
	uint32_t dropped = share_function(writer, leaf, frames)                                 ? 1
	                   : taken->frame_count > 1 && share_function(writer, leaf, frames + 1) ? 2
	                                                                                        : 0;
	StackId callers = frames_add_user(writer, taken->root, frames + dropped, taken->frame_count - dropped);
	return frames_add_user(writer, callers, leaf, 1);
}

/* Its first function seems to have been called by goexit. */
static void name_goroutine(Transcriber *transcriber, ThreadId id, const UnwoundFrame *outermost)
{
	Symbolizer *symbolizer = frames_symbolizer(transcriber->frames, outermost->module);
	if (!symbolizer || outermost[-1].module != outermost->module ||
	    !g_str_has_prefix(symbolizer_describe(symbolizer, outermost->elf_address).locations->function,
	                      "runtime.goexit"))
		return;
	roster_name_goroutine(transcriber->roster, id,
	                      symbolizer_describe(symbolizer, outermost[-1].elf_address).locations->function);
}

static void write_stack(Transcriber *transcriber, const TakenStack *taken, const Batch *batch)
{
	const UnwoundFrame *frames =
		taken->frame_count ? &g_array_index(batch->frames, UnwoundFrame, taken->first_frame) : NULL;
	const uint64_t *kernel_frames =
		taken->kernel_frame_count ? &g_array_index(batch->kernel_frames, uint64_t, taken->first_kernel_frame)
					  : NULL;
	Event event = event_from_raw(transcriber, &taken->event);
	event.stack = frames ? add_user_frames(transcriber->frames, taken, frames) : taken->root;
	if (frames && taken->frame_count > 1 && roster_lacks_name(transcriber->roster, event.thread))
		name_goroutine(transcriber, event.thread, &frames[taken->frame_count - 1]);
	const SampledMemory *memory = &taken->memory;
	if (memory->address && !kernel_frames &&
	    frames_atomic_distance(transcriber->frames, frames) == memory->distance)
		event.value = objects_memory(transcriber->objects, memory->pid, memory->address, memory->module,
		                             memory->elf_address);

	if (event.kind == EVENT_WAIT_STACK || event.kind == RAW_WAIT_KERNEL_STACK) {
		if (!join_halves(transcriber, &event, kernel_frames, taken->kernel_frame_count))
			return;
	} else if (kernel_frames) {
		event.stack = frames_add_kernel(transcriber->frames, event.stack, kernel_frames,
		                                taken->kernel_frame_count, true);
	} else if (frames && (event.kind == EVENT_SAMPLE || event.kind == EVENT_COUNTER_SAMPLE)) {
		bool is_precise = taken->precise_leaf.module;
		frames_note_sample(transcriber->frames, is_precise ? &taken->precise_leaf : frames,
		                   is_precise ? 1 : taken->frame_count);
	}
	if (event.stack)
		write_event(transcriber, &event);
}

static int compare_pending(const void *a, const void *b)
{
	return COMPARE(((const PendingStack *)a)->stack->event.time_ns,
	               ((const PendingStack *)b)->stack->event.time_ns);
}

/* Stacks go after the round's events. The format allows that, and it packs better. */
static void write_stacks(Transcriber *transcriber, const GPtrArray *batches)
{
	g_autoptr(GArray) pending = g_array_new(FALSE, FALSE, sizeof(PendingStack));
	for (guint i = 0; i < batches->len; i++) {
		const Batch *batch = batches->pdata[i];
		if (batch->has_32_bit_stack && !transcriber->saw_32_bit_stack)
			trace_writer_set_property(
				transcriber->writer, PROPERTY_LIMITATION "32_bit",
				"A 32-bit program ran, and whyslow unwinds only 64-bit code. Its time and waits "
				"are counted, but have no stacks.");
		transcriber->saw_32_bit_stack |= batch->has_32_bit_stack;
		for (guint j = 0; j < batch->stacks->len; j++) {
			PendingStack entry = { &g_array_index(batch->stacks, TakenStack, j), batch };
			g_array_append_val(pending, entry);
		}
	}
	g_array_sort(pending, compare_pending);
	frames_expire_generated(transcriber->frames);
	for (guint i = 0; i < pending->len; i++)
		write_stack(transcriber, g_array_index(pending, PendingStack, i).stack,
		            g_array_index(pending, PendingStack, i).batch);
}

void transcriber_write_round(Transcriber *transcriber, const GPtrArray *batches)
{
	write_events(transcriber, batches);
	if (transcriber->met_threads)
		g_hash_table_foreach(transcriber->early_waits, revisit_early_wait, transcriber);
	transcriber->met_threads = false;
	write_stacks(transcriber, batches);
	roster_end_round(transcriber->roster);
}

void transcriber_write_clock(Transcriber *transcriber, int64_t time_ns, int64_t stolen_ns)
{
	if (transcriber->last_event_ns)
		write_event(transcriber,
		            &(Event){ .kind = EVENT_CLOCK,
		                      .value = stolen_ns,
		                      .time_ns = target_is_gone(transcriber) ? transcriber->last_event_ns : time_ns });
}

static void renew_waits(Transcriber *transcriber, TraceCopier *copier)
{
	g_autoptr(GArray) waits = transcriber->waits;
	g_autoptr(GHashTable) early_waits = transcriber->early_waits;
	open_waits(transcriber);
	for (ThreadId old = 1; old < copier_trace(copier)->threads->len; old++) {
		ThreadId id = copier_find_thread(copier, old);
		void *early = NULL;
		if (id && g_hash_table_steal_extended(early_waits, GUINT_TO_POINTER(old), NULL, &early))
			g_hash_table_insert(transcriber->early_waits, GUINT_TO_POINTER(id), early);
		Wait *wait = id && old < waits->len ? &g_array_index(waits, Wait, old) : NULL;
		if (wait && wait->kernel_half)
			*wait_of(transcriber, id) = (Wait){ wait->since_ns, copier_stack(copier, wait->user_half),
				                            wait->weight_ns, g_steal_pointer(&wait->kernel_half) };
	}
}

void transcriber_renew(Transcriber *transcriber, TraceCopier *copier)
{
	/* An object may bring a thread along, and frames_renew() must see all stacks that are carried over. */
	objects_renew(transcriber->objects, copier);
	roster_renew(transcriber->roster, copier);
	if (transcriber->request_names)
		request_names_renew(transcriber->request_names, copier);
	renew_waits(transcriber, copier);
	transcriber->lent_stack = copier_stack(copier, transcriber->lent_stack);
	frames_renew(transcriber->frames, copier);
}

bool transcriber_is_crowded(const Transcriber *transcriber)
{
	return objects_newcomers(transcriber->objects) + roster_newcomers(transcriber->roster) >
	       MAX_OBJECTS_OF_A_KIND / 4;
}
