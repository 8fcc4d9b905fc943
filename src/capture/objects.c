#include "capture/objects.h"

#include "base/id_table.h"
#include "capture/object_names.h"

/* Each time that a file is opened it may get another key. */
enum {
	MAX_KEYS_OF_A_KIND = 3 * MAX_OBJECTS_OF_A_KIND
};

/* For a key that no longer stands for what it did. */
#define NO_OBJECT UINT32_MAX

/* What else `ids` is keyed by, besides an ObjectKind with an identity. */
enum {
	BY_KEY = OBJECT_KIND_COUNT,
	BY_THREAD,
	BY_ENDS,
};

typedef struct {
	Object object;
	bool is_tentative;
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
	known_object(objects, id)->object = object;
	return id;
}

static ObjectId end_of_thread(ObjectWriter *objects, ThreadId thread)
{
	ObjectId id = id_table_find(&objects->ids, BY_THREAD, thread);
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
	ObjectId id = id_table_find(&objects->ids, OBJECT_MEMORY, identity);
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
	ObjectId id = id_table_find(&objects->ids, kind, raw->identity);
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
	ObjectId before = id_table_find(&objects->ids, BY_KEY, key);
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
	ObjectId id = id_table_find(&objects->ids, BY_KEY, key);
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
	ObjectId id = joined ? end_of_thread(objects, joined) : id_table_find(&objects->ids, BY_KEY, key);
	return id == NO_OBJECT ? 0 : id;
}
