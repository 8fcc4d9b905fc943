#include "capture/writing/objects.h"

#include "base/id_table.h"
#include "capture/writing/object_names.h"

/* Each time that a file is opened it may get another key. */
enum {
	MAX_KEYS_OF_A_KIND = 3 * MAX_OBJECTS_OF_A_KIND
};

/* For a key that no longer stands for what it did. */
#define NO_OBJECT UINT32_MAX

/* What else `ids` is keyed by, besides an ObjectKind with an identity. */
enum {
	BY_KEY = OBJECT_KIND_COUNT,
	BY_FORMER_KEY, /* From before the last renewal. The kernel side may not have described it again yet. */
	BY_THREAD,
	BY_ENDS,
};

typedef struct {
	Object object;
	bool is_tentative;
	bool is_current; /* It has been met since the last renewal. */
} KnownObject;

struct ObjectWriter {
	TraceWriter *writer;
	FrameWriter *frames;
	Roster *roster;
	IdTable ids;
	GArray *known; /* KnownObject, by ObjectId. Only a socket's keeps its names. */
	GStringChunk *addresses;
	uint32_t object_counts[OBJECT_KIND_COUNT], key_counts[OBJECT_KIND_COUNT];
	bool has_overflowed;
};

ObjectWriter *objects_new(TraceWriter *writer, FrameWriter *frames, Roster *roster)
{
	ObjectWriter *objects = g_new(ObjectWriter, 1);
	*objects = (ObjectWriter){ writer, frames, roster, .known = g_array_new(FALSE, TRUE, sizeof(KnownObject)),
		                   .addresses = g_string_chunk_new(1 << 12) };
	return objects;
}

void objects_free(ObjectWriter *objects)
{
	id_table_clear(&objects->ids);
	g_array_unref(objects->known);
	g_string_chunk_free(objects->addresses);
	g_free(objects);
}

static KnownObject *known_object(const ObjectWriter *objects, ObjectId id)
{
	return &g_array_index(objects->known, KnownObject, id);
}

static ObjectId find_by_key(const ObjectWriter *objects, uint64_t key)
{
	return id_table_find(&objects->ids, BY_KEY, key) ?: id_table_find(&objects->ids, BY_FORMER_KEY, key);
}

static ObjectId meet_again(ObjectWriter *objects, uint32_t table, uint64_t identity)
{
	ObjectId id = id_table_find(&objects->ids, table, identity);
	if (id)
		known_object(objects, id)->is_current = true;
	return id;
}

static bool has_room(ObjectWriter *objects, ObjectKind kind)
{
	if (objects->object_counts[kind] < MAX_OBJECTS_OF_A_KIND && objects->key_counts[kind] < MAX_KEYS_OF_A_KIND)
		return true;
	if (!objects->has_overflowed)
		trace_writer_set_property(
			objects->writer, PROPERTY_LIMITATION "objects",
			"The target used more locks, files, sockets or children than the %d of a kind that "
			"a trace names. Waits on the later ones do not say what they were for, and their requests are "
			"left out.",
			MAX_OBJECTS_OF_A_KIND);
	objects->has_overflowed = true;
	return false;
}

static ObjectId add_object(ObjectWriter *objects, uint32_t table, uint64_t identity, Object object)
{
	ObjectId id = trace_writer_add_object(objects->writer, &object);
	id_table_set(&objects->ids, table, identity, id);
	objects->object_counts[object.kind]++;
	object.name = object.peer_name = NULL;
	g_array_set_size(objects->known, id + 1);
	*known_object(objects, id) = (KnownObject){ object, .is_current = true };
	return id;
}

static ObjectId end_of_thread(ObjectWriter *objects, ThreadId thread)
{
	ObjectId id = meet_again(objects, BY_THREAD, thread);
	if (id || !has_room(objects, OBJECT_TASK))
		return id;
	return add_object(objects, BY_THREAD, thread, (Object){ .kind = OBJECT_TASK, .thread = thread });
}

/* Returns the name, which `object` borrows. */
static char *name_variable(ObjectWriter *objects, Object *object, const CodeModule *module, uint64_t elf_address)
{
	Symbolizer *symbolizer = module ? frames_symbolizer(objects->frames, module) : NULL;
	char *name = symbolizer ? symbolizer_variable(symbolizer, elf_address, &object->offset, &object->size) : NULL;
	object->name = name;
	return name;
}

ObjectId objects_memory(ObjectWriter *objects, int32_t pid, uint64_t address, const CodeModule *module,
                        uint64_t elf_address)
{
	/* Addresses leave the top bits free, and those of two processes seldom meet. */
	uint64_t identity = address ^ (uint64_t)pid << 42;
	ObjectId id = meet_again(objects, OBJECT_MEMORY, identity);
	if (id || !has_room(objects, OBJECT_MEMORY))
		return id;
	Object object = { .kind = OBJECT_MEMORY, .pid = pid, .id = address };
	G_GNUC_UNUSED g_autofree char *name = name_variable(objects, &object, module, elf_address);
	return add_object(objects, OBJECT_MEMORY, identity, object);
}

/* A loopback address means something else in each network namespace. */
static uint64_t ends_key(const char *local, const char *remote, uint32_t network)
{
	bool is_loopback = g_str_has_prefix(local, "127.") || g_str_has_prefix(local, "[::1]");
	g_autofree char *text = g_strdup_printf("%s %s %u", local, remote, is_loopback ? network : 0);
	uint64_t hash = 0xcbf29ce484222325; /* FNV-1a */
	for (const char *at = text; *at; at++)
		hash = (hash ^ (uint8_t)*at) * 0x100000001b3;
	return hash;
}

static ObjectId find_peer(ObjectWriter *objects, ObjectId id, const struct raw_object *raw)
{
	const Object *object = &known_object(objects, id)->object;
	if (!raw->socket.remote.port || !raw->socket.local.port)
		return id_table_find(&objects->ids, OBJECT_SOCKET, raw->socket.peer_inode);
	id_table_set(&objects->ids, BY_ENDS, ends_key(object->name, object->peer_name, raw->socket.network), id);
	return id_table_find(&objects->ids, BY_ENDS, ends_key(object->peer_name, object->name, raw->socket.network));
}

static const char *keep_address(ObjectWriter *objects, uint32_t family, const struct raw_address *address)
{
	g_autofree char *text = object_address(family, address);
	return g_string_chunk_insert_const(objects->addresses, text);
}

static void describe_socket(ObjectWriter *objects, ObjectId id, const struct raw_object *raw)
{
	KnownObject *known = known_object(objects, id);
	Object *object = &known->object, before = *object;
	if (!object->name || known->is_tentative) {
		known->is_tentative = raw->is_tentative;
		object->flags = raw->event.count;
		object->name = keep_address(objects, raw->socket.family, &raw->socket.local);
		object->peer_name = keep_address(objects, raw->socket.family, &raw->socket.remote);
	}
	ObjectId peer = object->peer ? 0 : find_peer(objects, id, raw);
	if (peer && peer != id && !known_object(objects, peer)->object.peer) {
		object->peer = peer;
		known_object(objects, peer)->object.peer = id;
		trace_writer_update_object(objects->writer, peer, &known_object(objects, peer)->object);
	}
	if (object->name != before.name || object->peer_name != before.peer_name || object->flags != before.flags ||
	    object->peer != before.peer)
		trace_writer_update_object(objects->writer, id, object);
}

static ObjectId add_described(ObjectWriter *objects, const struct raw_object *raw)
{
	Object object = {
		.kind = raw->event.detail, .flags = raw->event.count, .pid = (int32_t)raw->event.other, .id = raw->id
	};
	g_autofree char *name = NULL;
	if (object.kind == OBJECT_FUTEX)
		name = name_variable(objects, &object, raw->module, raw->offset);
	else if (object.kind == OBJECT_SEMAPHORE)
		object.offset = raw->offset;
	else if (raw->event.words * sizeof(uint64_t) == sizeof *raw)
		object.name = name = object_path(raw);
	return add_object(objects, object.kind, raw->identity, object);
}

static ObjectId identify(ObjectWriter *objects, const struct raw_object *raw)
{
	ObjectKind kind = raw->event.detail;
	if (kind == OBJECT_TASK) {
		ThreadId parent = roster_thread(objects->roster, raw->event.thread);
		ThreadId child = roster_find_holder(objects->roster, parent, HOLDER_THREAD, raw->id);
		if (child)
			return end_of_thread(objects, child);
	}
	ObjectId id = meet_again(objects, kind, raw->identity);
	if (!id && has_room(objects, kind))
		id = add_described(objects, raw);
	if (id && kind == OBJECT_SOCKET)
		describe_socket(objects, id, raw);
	return id;
}

void objects_describe(ObjectWriter *objects, const struct raw_object *description)
{
	uint64_t key = description->event.value;
	ObjectKind kind = description->event.detail;
	ObjectId before = find_by_key(objects, key);
	if (kind == OBJECT_FUTEX && ((before && description->is_tentative) || roster_find_joined(objects->roster, key)))
		return;
	ObjectId id = identify(objects, description);
	if (id && (before || objects->key_counts[kind] < MAX_KEYS_OF_A_KIND || has_room(objects, kind))) {
		objects->key_counts[kind] += !before;
		id_table_set(&objects->ids, BY_KEY, key, id);
	} else if (before) {
		id_table_set(&objects->ids, BY_KEY, key, NO_OBJECT);
	}
}

void objects_revisit(ObjectWriter *objects, ThreadId waiter, uint64_t key)
{
	ObjectId id = find_by_key(objects, key);
	if (!id || id == NO_OBJECT)
		return;
	Object *object = &known_object(objects, id)->object;
	ThreadId awaited = object->kind == OBJECT_TASK
	                           ? roster_find_holder(objects->roster, waiter, HOLDER_THREAD, object->id)
	                           : roster_find_joined(objects->roster, key);
	if (!awaited)
		return;
	*object = (Object){ .kind = OBJECT_TASK, .thread = awaited };
	trace_writer_update_object(objects->writer, id, object);
	id_table_intern(&objects->ids, BY_THREAD, awaited, id);
	id_table_set(&objects->ids, BY_KEY, key, NO_OBJECT);
}

ObjectFlags objects_flags(const ObjectWriter *objects, ObjectId id)
{
	return id ? known_object(objects, id)->object.flags : 0;
}

ObjectId objects_find(ObjectWriter *objects, uint64_t key)
{
	if (!key)
		return 0;
	ThreadId joined = roster_find_joined(objects->roster, key);
	ObjectId id = joined ? end_of_thread(objects, joined) : find_by_key(objects, key);
	return id == NO_OBJECT ? 0 : id;
}

static const char *keep_again(ObjectWriter *objects, const char *address)
{
	return address ? g_string_chunk_insert_const(objects->addresses, address) : NULL;
}

static void renew_known(ObjectWriter *objects, TraceCopier *copier)
{
	g_autoptr(GArray) before = objects->known;
	g_autoptr(GStringChunk) addresses = objects->addresses;
	objects->known = g_array_new(FALSE, TRUE, sizeof(KnownObject));
	objects->addresses = g_string_chunk_new(1 << 12);
	for (ObjectId old = 1; old < before->len; old++)
		if (g_array_index(before, KnownObject, old).is_current)
			copier_object(copier, old);
	for (ObjectId old = 1; old < before->len; old++) {
		ObjectId id = copier_find_object(copier, old);
		if (!id)
			continue;
		KnownObject known = g_array_index(before, KnownObject, old);
		known.is_current = false;
		known.object.thread = copier_find_thread(copier, known.object.thread);
		known.object.peer = copier_find_object(copier, known.object.peer);
		known.object.name = keep_again(objects, known.object.name);
		known.object.peer_name = keep_again(objects, known.object.peer_name);
		g_array_set_size(objects->known, MAX(objects->known->len, id + 1));
		*known_object(objects, id) = known;
	}
}

void objects_renew(ObjectWriter *objects, TraceCopier *copier)
{
	renew_known(objects, copier);
	g_auto(IdTable) ids = objects->ids;
	objects->ids = (IdTable){ 0 };
	for (const IdSlot *slot = ids.slots; slot && slot < ids.slots + ids.capacity; slot++) {
		ObjectId id = slot->id == NO_OBJECT ? 0 : copier_find_object(copier, slot->id);
		if (id && slot->narrow != BY_FORMER_KEY)
			id_table_set(&objects->ids, slot->narrow == BY_KEY ? BY_FORMER_KEY : slot->narrow,
			             slot->narrow == BY_THREAD ? copier_find_thread(copier, slot->wide) : slot->wide,
			             id);
	}
	memset(objects->object_counts, 0, sizeof objects->object_counts);
	memset(objects->key_counts, 0, sizeof objects->key_counts);
	if (objects->has_overflowed)
		trace_writer_set_property(objects->writer, PROPERTY_LIMITATION "objects", "%s", "");
	objects->has_overflowed = false;
}

uint32_t objects_newcomers(const ObjectWriter *objects)
{
	uint32_t count = 0;
	for (ObjectKind kind = 0; kind < OBJECT_KIND_COUNT; kind++)
		count += MAX(objects->object_counts[kind], objects->key_counts[kind]);
	return count;
}
