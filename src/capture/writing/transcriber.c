#include "capture/writing/transcriber.h"

#include "base/units.h"
#include "capture/naming/request_names.h"
#include "capture/reading/merge.h"
#include "capture/writing/stacks.h"
#include "os/clock.h"
#include "os/network.h"

#include <time.h>
#include <unistd.h>

enum {
	STACKS_FETCHED_AHEAD = 4
};

/* A wait that was under way when we attached. The threads that it concerns may be met only afterwards. */
typedef struct {
	uint64_t key;
	struct raw_event unknown_holder;
} EarlyWait;

typedef struct {
	uint64_t time_ns;
	const TakenStack *stack;
	const UnwoundFrame *leaf;
	const Batch *batch;
} PendingStack;

struct Transcriber {
	TraceWriter *writer;
	FrameWriter *frames;
	EventWatcher watcher;
	void *watcher_data;

	Roster *roster;
	ObjectWriter *objects;
	StackWriter *stacks;
	RequestNames *request_names; /* NULL until a payload comes. */
	GHashTable *early_waits;     /* By ThreadId, while they last. */
	bool met_threads;            /* In this round. */
	uint64_t listen_overflows;   /* At the start. */
	bool saw_listen_overflow;
	bool saw_32_bit_stack;
	int64_t last_event_ns;
	StackId lent_stack;
};

Transcriber *transcriber_new(TraceWriter *writer, FrameWriter *frames, EventWatcher watcher, void *data)
{
	Transcriber *transcriber = g_new(Transcriber, 1);
	*transcriber = (Transcriber){ writer, frames, watcher, data, .roster = roster_new(writer) };
	transcriber->objects = objects_new(writer, frames, transcriber->roster);
	transcriber->listen_overflows = network_listen_overflows(getpid());
	transcriber->stacks = stacks_new(frames, transcriber->roster, transcriber->objects);
	transcriber->early_waits = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	return transcriber;
}

void transcriber_free(Transcriber *transcriber)
{
	objects_free(transcriber->objects);
	g_clear_pointer(&transcriber->request_names, request_names_free);
	roster_free(transcriber->roster);
	stacks_free(transcriber->stacks);
	g_hash_table_unref(transcriber->early_waits);
	g_free(transcriber);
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
	} else if (g_hash_table_size(transcriber->early_waits) && raw->kind == EVENT_WAKE) {
		g_hash_table_remove(transcriber->early_waits, GUINT_TO_POINTER(event.thread));
	} else if (raw->kind == EVENT_PRESENT) {
		note_present(transcriber, &event, raw->value);
	} else if (raw->kind == EVENT_FORK) {
		roster_fork(transcriber->roster, event.other, event.thread);
	} else if (raw->kind == EVENT_SWITCH && raw->detail == THREAD_DEAD) {
		roster_bury(transcriber->roster, event.thread);
		stacks_forget_thread(transcriber->stacks, event.thread);
		g_hash_table_remove(transcriber->early_waits, GUINT_TO_POINTER(event.thread));
	}
}

static void write_events(Transcriber *transcriber, const GPtrArray *batches)
{
	g_autoptr(GPtrArray) runs = g_ptr_array_new();
	for (guint i = 0; i < batches->len; i++)
		g_ptr_array_add(runs, ((const Batch *)batches->pdata[i])->events);
	g_auto(Merge) merge = merge_begin(runs);
	for (const struct raw_event *raw; (raw = merge_next(&merge));)
		write_raw_event(transcriber, raw);
}

/* Another CPU wrote it, and with many CPUs a round outgrows the cache. */
static void fetch_stack(const PendingStack *pending)
{
	__builtin_prefetch(pending->stack);
	__builtin_prefetch(&pending->stack->memory.distance);
	__builtin_prefetch(&pending->stack->kernel_frame_count);
	__builtin_prefetch(pending->leaf);
}

static void write_stack(Transcriber *transcriber, const PendingStack *pending)
{
	Event event = event_from_raw(transcriber, &pending->stack->event);
	if (stacks_complete(transcriber->stacks, &event, pending->stack, pending->batch))
		write_event(transcriber, &event);
}

static int compare_pending(const void *a, const void *b)
{
	return COMPARE(((const PendingStack *)a)->time_ns, ((const PendingStack *)b)->time_ns);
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
			const TakenStack *stack = &g_array_index(batch->stacks, TakenStack, j);
			PendingStack entry = { stack->event.time_ns, stack, batch_frames(batch, stack), batch };
			g_array_append_val(pending, entry);
		}
	}
	g_array_sort(pending, compare_pending);
	frames_expire_generated(transcriber->frames);
	for (guint i = 0; i < pending->len; i++) {
		const PendingStack *next = &g_array_index(pending, PendingStack, i);
		if (i + STACKS_FETCHED_AHEAD < pending->len)
			fetch_stack(next + STACKS_FETCHED_AHEAD);
		write_stack(transcriber, next);
	}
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

static void renew_early_waits(Transcriber *transcriber, const TraceCopier *copier)
{
	g_autoptr(GHashTable) before = transcriber->early_waits;
	transcriber->early_waits = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	GHashTableIter iterator;
	void *thread = NULL, *wait = NULL;
	for (g_hash_table_iter_init(&iterator, before); g_hash_table_iter_next(&iterator, &thread, &wait);) {
		ThreadId id = copier_find_thread(copier, GPOINTER_TO_UINT(thread));
		if (id)
			g_hash_table_insert(transcriber->early_waits, GUINT_TO_POINTER(id),
			                    g_memdup2(wait, sizeof(EarlyWait)));
	}
}

void transcriber_renew(Transcriber *transcriber, TraceCopier *copier)
{
	/* An object may bring a thread along, and frames_renew() must see all stacks that are carried over. */
	objects_renew(transcriber->objects, copier);
	roster_renew(transcriber->roster, copier);
	if (transcriber->request_names)
		request_names_renew(transcriber->request_names, copier);
	renew_early_waits(transcriber, copier);
	stacks_renew(transcriber->stacks, copier);
	transcriber->lent_stack = copier_stack(copier, transcriber->lent_stack);
	frames_renew(transcriber->frames, copier);
}

bool transcriber_is_crowded(const Transcriber *transcriber)
{
	return objects_newcomers(transcriber->objects) + roster_newcomers(transcriber->roster) >
	       MAX_OBJECTS_OF_A_KIND / 4;
}
