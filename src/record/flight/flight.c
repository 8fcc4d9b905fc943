#include "record/flight/flight.h"

#include "base/units.h"

/* A request that has had no reply for this long may be forgotten. */
#define LONGEST_REQUEST_NS (120 * NS_PER_S)

enum {
	SEGMENTS_PER_WINDOW = 20
};

typedef struct {
	Event state;
	Event terms; /* Of its wait, if it has any. */
	StackId stack;
	int64_t since_ns;
	int64_t execution_since_ns;
} ThreadNow;

struct Flight {
	Window *window;
	Dumps *dumps;
	Notifier notify;
	int64_t window_ns;
	int64_t trigger_ns;

	GHashTable *threads;    /* ThreadNow, by ThreadId, for those alive. */
	GHashTable *keyed_open; /* When each execution that has a key began. */
	GArray *asked_ns; /* By ObjectId: since when a connection owes a reply, negated once that has begun, or 0. */

	gint requested;
	int64_t slow_execution_ns;
	int64_t quiet_until_ns;
};

Flight *flight_new(Dumps *dumps, int64_t window_ns, int64_t trigger_ns, bool by_requests, Notifier notify)
{
	Flight *flight = g_new(Flight, 1);
	*flight = (Flight){
		.window = window_new(window_ns),
		.dumps = dumps,
		.notify = notify,
		.window_ns = window_ns,
		.trigger_ns = trigger_ns,
		.threads = g_hash_table_new_full(NULL, NULL, NULL, g_free),
		.keyed_open = g_hash_table_new(NULL, NULL),
		.asked_ns = trigger_ns && by_requests ? g_array_new(FALSE, TRUE, sizeof(int64_t)) : NULL,
	};
	return flight;
}

void flight_free(Flight *flight)
{
	window_free(flight->window);
	dumps_free(flight->dumps);
	g_hash_table_unref(flight->threads);
	g_hash_table_unref(flight->keyed_open);
	g_clear_pointer(&flight->asked_ns, g_array_unref);
	g_free(flight);
}

TraceWriter *flight_writer(const Flight *flight)
{
	return window_writer(flight->window);
}

int64_t flight_flush_interval_ns(const Flight *flight)
{
	return CLAMP(flight->window_ns / SEGMENTS_PER_WINDOW, 20 * NS_PER_MS, 500 * NS_PER_MS);
}

int64_t flight_memory_ns(const Flight *flight)
{
	return MAX(flight->window_ns, 2 * flight->trigger_ns);
}

static ThreadNow *find_thread(const Flight *flight, ThreadId id)
{
	return g_hash_table_lookup(flight->threads, GUINT_TO_POINTER(id));
}

static void set_state(ThreadNow *thread, ThreadState state, const Event *event)
{
	if (!thread)
		return;
	thread->state.detail = state;
	thread->state.cpu = event->cpu;
	thread->state.syscall = event->syscall;
	thread->state.count = state >= THREAD_SLEEPING ? event->count : 0;
	thread->terms = (Event){ 0 };
	thread->since_ns = event->time_ns;
	thread->stack = STACK_NONE;
}

static void see_end(Flight *flight, int64_t since_ns, int64_t time_ns)
{
	if (since_ns && time_ns - since_ns > flight->trigger_ns && time_ns > flight->quiet_until_ns)
		flight->slow_execution_ns = MAX(flight->slow_execution_ns, time_ns - since_ns);
}

static int64_t *asked_ns_of(const Flight *flight, ObjectId connection)
{
	if (connection >= flight->asked_ns->len)
		g_array_set_size(flight->asked_ns, connection + 1);
	return &g_array_index(flight->asked_ns, int64_t, connection);
}

/* Nothing says that a write is a reply's last, so the first short one counts as that. A stream then never triggers. */
static void see_transfer(Flight *flight, const Event *event)
{
	int64_t *asked_ns = asked_ns_of(flight, event->count);
	if (event->detail & TRANSFER_ENDS) {
		*asked_ns = event->kind == EVENT_SEND ? 0 : *asked_ns;
		return;
	}
	if (event->kind == EVENT_RECEIVE) {
		*asked_ns = *asked_ns > 0 ? *asked_ns : event->time_ns - (int64_t)event->value;
		return;
	}
	see_end(flight, ABS(*asked_ns), event->time_ns);
	*asked_ns = event->detail & TRANSFER_LARGE ? -ABS(*asked_ns) : 0;
}

static void see_marker(Flight *flight, ThreadNow *thread, const Event *event)
{
	void *key = GSIZE_TO_POINTER(event->value);
	if (event->detail & MARKER_END) {
		int64_t keyed_ns = (int64_t)GPOINTER_TO_SIZE(g_hash_table_lookup(flight->keyed_open, key));
		bool is_own = thread->execution_since_ns && (!keyed_ns || event->value == thread->state.value);
		int64_t since_ns = is_own ? thread->execution_since_ns : keyed_ns;
		if (!(event->detail & MARKER_ABANDONED))
			see_end(flight, since_ns, event->time_ns);
		g_hash_table_remove(flight->keyed_open, is_own ? GSIZE_TO_POINTER(thread->state.value) : key);
		thread->execution_since_ns = is_own ? 0 : thread->execution_since_ns;
	}
	if (event->detail & MARKER_BEGIN) {
		thread->execution_since_ns = event->time_ns;
		thread->state.value = event->value;
		if (event->detail & MARKER_KEYED)
			g_hash_table_insert(flight->keyed_open, key, GSIZE_TO_POINTER(event->time_ns));
	}
}

void flight_see_event(Flight *flight, const Event *event)
{
	ThreadNow *thread = find_thread(flight, event->thread);
	if (!thread && (event->kind == EVENT_PRESENT || event->kind == EVENT_FORK)) {
		thread = g_new0(ThreadNow, 1);
		thread->state = (Event){ .kind = EVENT_PRESENT, .thread = event->thread };
		g_hash_table_insert(flight->threads, GUINT_TO_POINTER(event->thread), thread);
		set_state(thread, event->kind == EVENT_FORK ? THREAD_PREEMPTED : event->detail, event);
	} else if (event->kind == EVENT_SWITCH) {
		set_state(thread, event->detail, event);
		set_state(find_thread(flight, event->other), THREAD_RUNNING, event);
		if (event->detail == THREAD_DEAD)
			g_hash_table_remove(flight->threads, GUINT_TO_POINTER(event->thread));
	} else if (thread && event->kind == EVENT_WAKE && thread->state.detail != THREAD_RUNNING) {
		thread->state.detail = THREAD_PREEMPTED;
		thread->state.count = 0;
		thread->terms = (Event){ 0 };
	} else if (thread && event->kind == EVENT_WAIT_TERMS && event->time_ns == thread->since_ns) {
		thread->terms = *event;
	} else if (thread && event->kind == EVENT_WAIT_STACK && event->time_ns == thread->since_ns) {
		thread->stack = event->stack;
	} else if (thread && event->kind == EVENT_MARKER && flight->trigger_ns) {
		see_marker(flight, thread, event);
	} else if (flight->asked_ns && (event->kind == EVENT_RECEIVE || event->kind == EVENT_SEND) &&
	           event->detail & TRANSFER_ACCEPTED) {
		see_transfer(flight, event);
	}
}

/* Each segment opens with the state of every thread. */
static void restate_threads(Flight *flight, int64_t time_ns)
{
	TraceWriter *writer = flight_writer(flight);
	trace_writer_add_event(writer, &(Event){ .kind = EVENT_CLOCK, .time_ns = time_ns });
	GHashTableIter iterator;
	void *value = NULL;
	for (g_hash_table_iter_init(&iterator, flight->threads); g_hash_table_iter_next(&iterator, NULL, &value);) {
		const ThreadNow *thread = value;
		Event state = thread->state;
		state.time_ns = time_ns;
		state.value = 0;
		state.stack = thread->stack;
		trace_writer_add_event(writer, &state);
		Event terms = thread->terms;
		if (terms.detail & TERMS_ABSOLUTE)
			terms.value -= MIN(terms.value, (uint64_t)(time_ns - terms.time_ns));
		terms.time_ns = time_ns;
		if (terms.kind)
			trace_writer_add_event(writer, &terms);
	}
}

static const char *write_window(Flight *flight, GError **error)
{
	return dumps_write(flight->dumps, flight->window, flight_flush_interval_ns(flight), error);
}

static void write_and_tell(Flight *flight, const char *reason)
{
	g_autoptr(GError) error = NULL;
	const char *path = write_window(flight, &error);
	g_autofree char *message = path ? g_strdup_printf("%s; wrote %s", reason, path)
	                                : g_strdup_printf("%s, but %s", reason, error->message);
	flight->notify(!path, message);
}

static void carry_threads(Flight *flight, TraceCopier *copier)
{
	g_autoptr(GHashTable) before = flight->threads;
	flight->threads = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	const Trace *past = copier_trace(copier);
	g_autoptr(GHashTable) pids = g_hash_table_new(NULL, NULL);
	for (ThreadId id = 1; id < past->threads->len; id++)
		if (g_hash_table_contains(before, GUINT_TO_POINTER(id)) &&
		    !(trace_thread(past, id)->flags & THREAD_CARRIED))
			g_hash_table_add(pids, GINT_TO_POINTER(trace_thread(past, id)->pid));
	/* The living keep their order, and come first. A goroutine ends with its process. */
	for (ThreadId id = 1; id < past->threads->len; id++) {
		void *thread = NULL;
		if (g_hash_table_contains(pids, GINT_TO_POINTER(trace_thread(past, id)->pid)) &&
		    g_hash_table_steal_extended(before, GUINT_TO_POINTER(id), NULL, &thread))
			g_hash_table_insert(flight->threads, GUINT_TO_POINTER(copier_thread(copier, id)), thread);
	}
	for (ThreadId id = 1, living = g_hash_table_size(flight->threads); id <= living; id++) {
		ThreadNow *thread = find_thread(flight, id);
		copier_renumber(copier, &thread->state);
		copier_renumber(copier, &thread->terms);
		thread->stack = copier_stack(copier, thread->stack);
	}
}

static void carry_requests(Flight *flight, TraceCopier *copier, int64_t time_ns)
{
	g_autoptr(GArray) before = flight->asked_ns;
	flight->asked_ns = g_array_new(FALSE, TRUE, sizeof(int64_t));
	for (ObjectId id = 1; id < before->len; id++) {
		int64_t asked_ns = g_array_index(before, int64_t, id);
		if (asked_ns && time_ns - ABS(asked_ns) < MAX(LONGEST_REQUEST_NS, flight_memory_ns(flight)))
			*asked_ns_of(flight, copier_object(copier, id)) = asked_ns;
	}
}

static TraceCopier *renew(Flight *flight, int64_t time_ns)
{
	g_autoptr(GError) error = NULL;
	TraceCopier *copier = window_renew(flight->window, &error);
	if (!copier) {
		flight->notify(true, error->message);
		return NULL;
	}
	carry_threads(flight, copier);
	if (flight->asked_ns)
		carry_requests(flight, copier, time_ns);
	return copier;
}

static gboolean began_before(G_GNUC_UNUSED void *key, void *since_ns, void *time_ns)
{
	return (int64_t)GPOINTER_TO_SIZE(since_ns) < *(const int64_t *)time_ns;
}

TraceCopier *flight_see_flush(Flight *flight, int64_t time_ns, bool renews)
{
	window_advance(flight->window, time_ns);
	if (g_atomic_int_exchange(&flight->requested, 0))
		write_and_tell(flight, "got SIGUSR1");
	if (flight->slow_execution_ns && !dumps_are_too_many(flight->dumps)) {
		g_autofree char *reason = g_strdup_printf("%s took %s", flight->asked_ns ? "a request" : "an execution",
		                                          format_time(flight->slow_execution_ns).text);
		write_and_tell(flight, reason);
		/* Slow executions come in crowds. One file for each half window is enough. */
		flight->quiet_until_ns = time_ns + flight->window_ns / 2;
	}
	flight->slow_execution_ns = 0;

	int64_t forgotten_ns = time_ns - 2 * MAX(flight->window_ns, flight->trigger_ns);
	g_hash_table_foreach_remove(flight->keyed_open, began_before, &forgotten_ns);
	TraceCopier *copier = renews ? renew(flight, time_ns) : NULL;
	window_begin_segment(flight->window, time_ns);
	if (g_hash_table_size(flight->threads))
		restate_threads(flight, time_ns);
	return copier;
}

void flight_request(Flight *flight)
{
	g_atomic_int_set(&flight->requested, 1);
}

const char *flight_finish(Flight *flight, GError **error)
{
	return trace_writer_flush(flight_writer(flight), error) ? write_window(flight, error) : NULL;
}
