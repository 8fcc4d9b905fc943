#include "capture/writing/roster.h"

#include "base/id_table.h"

/* Ids in the kernel are kept as those of one more namespace. */
enum {
	KERNEL_NAMESPACE = 0,
	RECENT_KEYS = 4096,
	FIRST_GOROUTINE_ID = 10000001, /* Beyond any that the kernel gives. */
};

typedef struct {
	char name[RAW_NAME_SIZE];
	int32_t pid, tid;
	bool is_goroutine, is_nameless;
	uint32_t pid_namespace, inner_id, kernel_id, kernel_pid;
	uint64_t join_key;
	bool is_living;  /* And of the target. */
	bool is_current; /* It has been described since the last renewal. */
	ThreadSettings settings;
	uint64_t counts[USAGE_KIND_COUNT], bytes[USAGE_KIND_COUNT];
} KnownThread;

typedef struct {
	uint32_t key;
	ThreadId id;
} RecentKey;

struct Roster {
	TraceWriter *writer;
	IdTable by_key;     /* ThreadId */
	GPtrArray *threads; /* KnownThread, by ThreadId. NULL if it has died since the last renewal. */
	uint32_t newcomers;
	GStringChunk *commands;

	/* Of the living. */
	GHashTable *by_id;
	GHashTable *by_join_key;
	GHashTable *process_sizes; /* By the process's id in the kernel. */
	int64_t living;
	uint32_t goroutine_count;
	GArray *dead_goroutines;       /* ThreadId, of this round. */
	RecentKey recent[RECENT_KEYS]; /* Every event asks twice. */
};

Roster *roster_new(TraceWriter *writer)
{
	Roster *roster = g_new(Roster, 1);
	*roster = (Roster){ writer,
		            .threads = g_ptr_array_new_with_free_func(g_free),
		            .commands = g_string_chunk_new(1 << 12),
		            .dead_goroutines = g_array_new(FALSE, FALSE, sizeof(ThreadId)),
		            .by_id = g_hash_table_new(NULL, NULL),
		            .by_join_key = g_hash_table_new(NULL, NULL),
		            .process_sizes = g_hash_table_new(NULL, NULL) };
	return roster;
}

void roster_free(Roster *roster)
{
	g_array_unref(roster->dead_goroutines);
	g_ptr_array_unref(roster->threads);
	id_table_clear(&roster->by_key);
	g_string_chunk_free(roster->commands);
	g_hash_table_unref(roster->by_id);
	g_hash_table_unref(roster->by_join_key);
	g_hash_table_unref(roster->process_sizes);
	g_free(roster);
}

static KnownThread *known_thread(const Roster *roster, ThreadId id)
{
	if (id >= roster->threads->len)
		g_ptr_array_set_size(roster->threads, (gint)id + 1);
	if (!roster->threads->pdata[id])
		roster->threads->pdata[id] = g_new0(KnownThread, 1);
	return roster->threads->pdata[id];
}

static uint32_t look_up(GHashTable *table, uint64_t key)
{
	return GPOINTER_TO_UINT(g_hash_table_lookup(table, GSIZE_TO_POINTER(key)));
}

/* 0 removes the key. */
static void store(GHashTable *table, uint64_t key, uint32_t value)
{
	if (value)
		g_hash_table_insert(table, GSIZE_TO_POINTER(key), GUINT_TO_POINTER(value));
	else
		g_hash_table_remove(table, GSIZE_TO_POINTER(key));
}

static uint64_t id_key(uint32_t pid_namespace, uint32_t id)
{
	return (uint64_t)pid_namespace << 32 | id;
}

static void list_key(GHashTable *table, uint64_t key, ThreadId id, bool is_listed)
{
	/* The key may have passed to another thread before this one's last switch. */
	if (key && (is_listed || look_up(table, key) == id))
		store(table, key, is_listed ? id : 0);
}

static void set_listed(Roster *roster, ThreadId id, bool is_listed)
{
	const KnownThread *thread = known_thread(roster, id);
	if (!thread->kernel_id)
		return;
	list_key(roster->by_id, id_key(thread->pid_namespace, thread->inner_id), id, is_listed);
	list_key(roster->by_id, id_key(KERNEL_NAMESPACE, thread->kernel_id), id, is_listed);
	list_key(roster->by_join_key, thread->join_key, id, is_listed);
	store(roster->process_sizes, thread->kernel_pid,
	      look_up(roster->process_sizes, thread->kernel_pid) + (is_listed ? 1 : -1));
}

static ThreadId find_thread(const Roster *roster, uint32_t key)
{
	return id_table_find(&roster->by_key, key, 0);
}

static void set_key(Roster *roster, uint32_t key, ThreadId id)
{
	id_table_set(&roster->by_key, key, 0, id);
	roster->recent[key % RECENT_KEYS] = (RecentKey){ key, id };
}

static ThreadId add_thread(Roster *roster, const struct raw_identity *identity)
{
	uint32_t key = identity->event.thread;
	ThreadFlags kernel_flag = identity->event.detail & IDENTITY_OF_KERNEL ? THREAD_KERNEL : 0;
	ThreadId id =
		trace_writer_add_thread(roster->writer, (int32_t)identity->event.other, (int32_t)identity->event.count,
	                                identity->name, key & RAW_OUTSIDE_KEY ? THREAD_OUTSIDE | kernel_flag : 0);
	set_key(roster, key, id);
	KnownThread *thread = known_thread(roster, id);
	thread->is_living = !(key & RAW_OUTSIDE_KEY);
	thread->is_current = true;
	roster->living += thread->is_living;
	roster->newcomers++;
	return id;
}

G_GNUC_NO_INLINE static ThreadId recall_thread(Roster *roster, uint32_t key)
{
	ThreadId id = find_thread(roster, key);
	if (!id && key)
		id = add_thread(roster, &(struct raw_identity){ .event.thread = key, .name = "[name lost]" });
	roster->recent[key % RECENT_KEYS] = (RecentKey){ key, id };
	return id;
}

ThreadId roster_thread(Roster *roster, uint32_t key)
{
	const RecentKey *recent = &roster->recent[key % RECENT_KEYS];
	return G_LIKELY(recent->key == key) ? recent->id : recall_thread(roster, key);
}

static void take_identity(Roster *roster, ThreadId id, const struct raw_identity *identity)
{
	KnownThread *thread = known_thread(roster, id);
	set_listed(roster, id, false);
	memcpy(thread->name, identity->name, RAW_NAME_SIZE);
	thread->pid = (int32_t)identity->event.other;
	thread->tid = (int32_t)identity->event.count;
	thread->pid_namespace = identity->pid_namespace;
	thread->inner_id = identity->inner_id;
	thread->kernel_id = identity->kernel_id;
	thread->kernel_pid = identity->kernel_pid;
	thread->join_key = identity->event.value ? identity->event.value : thread->join_key;
	set_listed(roster, id, true);
}

bool roster_identify(Roster *roster, const struct raw_identity *identity, Event *rename)
{
	const struct raw_event *event = &identity->event;
	ThreadId id = find_thread(roster, event->thread);
	KnownThread *known = id ? known_thread(roster, id) : NULL;
	if (known)
		known->is_current = true;
	bool has_name = known && g_str_equal(known->name, identity->name);
	if (has_name && known->tid == (int32_t)event->count)
		return false;
	/* An outside task's id may have passed to another task, so a new name makes a new thread. */
	if (!known || event->thread & RAW_OUTSIDE_KEY) {
		take_identity(roster, add_thread(roster, identity), identity);
		return false;
	}
	*rename = (Event){ .kind = EVENT_RENAME,
		           .time_ns = (int64_t)event->time_ns,
		           .thread = id,
		           .count = trace_writer_string(roster->writer, known->name),
		           .detail = event->detail & IDENTITY_IN_EXEC ? RENAME_BY_EXEC : 0 };
	trace_writer_update_thread(roster->writer, id, (int32_t)event->other, (int32_t)event->count, identity->name, 0);
	take_identity(roster, id, identity);
	return !has_name && rename->count;
}

static void change_settings(Roster *roster, ThreadId id, ThreadSettings settings)
{
	ThreadSettings *known = &known_thread(roster, id)->settings;
	if (known->command == settings.command && known->nice == settings.nice &&
	    known->allowed_cpus == settings.allowed_cpus)
		return;
	*known = settings;
	trace_writer_set_thread_settings(roster->writer, id, known);
}

void roster_set_command(Roster *roster, const struct raw_command *command)
{
	char text[RAW_TEXT_SIZE + 1] = "";
	for (uint32_t i = 0; i < MIN(command->event.count, RAW_TEXT_SIZE); i++)
		text[i] = (char)(command->arguments[i] ? command->arguments[i] : ' ');
	ThreadId id = roster_thread(roster, command->event.thread);
	ThreadSettings settings = known_thread(roster, id)->settings;
	settings.command = g_string_chunk_insert_const(roster->commands, g_strchomp(text));
	change_settings(roster, id, settings);
}

size_t roster_take_usage(Roster *roster, const struct raw_usage *usage, Event events[USAGE_KIND_COUNT])
{
	ThreadId id = roster_thread(roster, usage->event.thread);
	KnownThread *thread = known_thread(roster, id);
	change_settings(roster, id, (ThreadSettings){ thread->settings.command, usage->nice, usage->allowed_cpus });
	size_t count = 0;
	for (UsageKind kind = 0; kind < USAGE_KIND_COUNT; kind++) {
		if (usage->counts[kind] <= thread->counts[kind])
			continue;
		if (!usage->event.detail)
			events[count++] = (Event){ .kind = EVENT_USAGE,
				                   .detail = kind,
				                   .time_ns = (int64_t)usage->event.time_ns,
				                   .thread = id,
				                   .count = MIN(usage->counts[kind] - thread->counts[kind], UINT32_MAX),
				                   .value = usage->bytes[kind] - thread->bytes[kind] };
		thread->counts[kind] = usage->counts[kind];
		thread->bytes[kind] = usage->bytes[kind];
	}
	return count;
}

void roster_fork(Roster *roster, ThreadId parent, ThreadId child)
{
	if (known_thread(roster, child)->is_goroutine)
		known_thread(roster, child)->settings = known_thread(roster, parent)->settings;
	else
		change_settings(roster, child, known_thread(roster, parent)->settings);
}

void roster_add_goroutine(Roster *roster, uint32_t key, ThreadId carrier)
{
	int32_t pid = known_thread(roster, carrier)->pid;
	int32_t tid = FIRST_GOROUTINE_ID + (int32_t)(roster->goroutine_count++ % (INT32_MAX - FIRST_GOROUTINE_ID));
	ThreadId id = trace_writer_add_thread(roster->writer, pid, tid, "goroutine", THREAD_CARRIED);
	set_key(roster, key, id);
	roster->newcomers++;
	*known_thread(roster, id) =
		(KnownThread){ .pid = pid, .tid = tid, .is_goroutine = true, .is_nameless = true, .is_current = true };
}

bool roster_lacks_name(const Roster *roster, ThreadId id)
{
	const KnownThread *thread = id < roster->threads->len ? roster->threads->pdata[id] : NULL;
	return thread && thread->is_nameless;
}

void roster_name_goroutine(Roster *roster, ThreadId id, const char *function)
{
	KnownThread *thread = known_thread(roster, id);
	thread->is_nameless = false;
	trace_writer_update_thread(roster->writer, id, thread->pid, thread->tid, function,
	                           THREAD_CARRIED | (g_str_equal(function, "runtime.main") ? THREAD_LEADS : 0));
}

void roster_end_round(Roster *roster)
{
	for (guint i = 0; i < roster->dead_goroutines->len; i++)
		g_clear_pointer(&roster->threads->pdata[g_array_index(roster->dead_goroutines, ThreadId, i)], g_free);
	g_array_set_size(roster->dead_goroutines, 0);
}

void roster_bury(Roster *roster, ThreadId thread)
{
	/* The stack that names it may be still to come. */
	if (known_thread(roster, thread)->is_goroutine) {
		g_array_append_val(roster->dead_goroutines, thread);
		return;
	}
	set_listed(roster, thread, false);
	g_clear_pointer(&roster->threads->pdata[thread], g_free);
	roster->living--;
}

static void renumber(GHashTable *table, const TraceCopier *copier)
{
	GHashTableIter iterator;
	void *id = NULL;
	for (g_hash_table_iter_init(&iterator, table); g_hash_table_iter_next(&iterator, NULL, &id);)
		g_hash_table_iter_replace(&iterator,
		                          GUINT_TO_POINTER(copier_find_thread(copier, GPOINTER_TO_UINT(id))));
}

/* One that has just died stays too, since a late stack or a disk's answer may still name it. */
void roster_renew(Roster *roster, TraceCopier *copier)
{
	g_autoptr(GPtrArray) threads = roster->threads;
	g_autoptr(GStringChunk) commands = roster->commands;
	roster->threads = g_ptr_array_new_with_free_func(g_free);
	roster->commands = g_string_chunk_new(1 << 12);
	for (ThreadId old = 1; old < threads->len; old++) {
		const KnownThread *before = threads->pdata[old];
		if (before && !before->is_living && !before->is_current && !copier_find_thread(copier, old))
			continue;
		KnownThread *thread = known_thread(roster, copier_thread(copier, old));
		*thread = before ? *before : *thread;
		thread->is_current = false;
		if (thread->settings.command)
			thread->settings.command =
				g_string_chunk_insert_const(roster->commands, thread->settings.command);
	}
	g_auto(IdTable) by_key = roster->by_key;
	roster->by_key = (IdTable){ 0 };
	memset(roster->recent, 0, sizeof roster->recent);
	for (const IdSlot *slot = by_key.slots; slot && slot < by_key.slots + by_key.capacity; slot++)
		if (copier_find_thread(copier, slot->id))
			id_table_set(&roster->by_key, slot->narrow, 0, copier_find_thread(copier, slot->id));
	renumber(roster->by_id, copier);
	renumber(roster->by_join_key, copier);
	roster->newcomers = 0;
}

uint32_t roster_newcomers(const Roster *roster)
{
	return roster->newcomers;
}

int64_t roster_living_count(const Roster *roster)
{
	return roster->living;
}

ThreadId roster_find_holder(const Roster *roster, ThreadId asker, HolderKind kind, uint32_t id)
{
	if (!id || (kind == HOLDER_SOLE_THREAD && look_up(roster->process_sizes, id) != 1))
		return 0;
	const KnownThread *thread = known_thread(roster, asker);
	if (kind == HOLDER_PROCESS && id == thread->kernel_pid)
		return asker;
	return look_up(roster->by_id, id_key(kind == HOLDER_THREAD ? thread->pid_namespace : KERNEL_NAMESPACE, id));
}

ThreadId roster_find_joined(const Roster *roster, uint64_t futex_key)
{
	return look_up(roster->by_join_key, futex_key);
}
