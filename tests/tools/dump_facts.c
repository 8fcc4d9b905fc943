/* Prints a trace's threads, objects and events as JSON, one on each line, for tests of the recorder. */
#include "os/syscalls.h"
#include "trace/trace.h"

#include <jansson.h>

static const char *const OBJECT_KINDS[OBJECT_KIND_COUNT] = { "none", "futex",     "file",   "pipe", "socket",
	                                                     "task", "semaphore", "memory", "other" };
static const char *const EVENT_KINDS[EVENT_KIND_COUNT] = {
	[EVENT_PRESENT] = "present", [EVENT_SWITCH] = "switch",    [EVENT_WAKE] = "wake",
	[EVENT_SAMPLE] = "sample",   [EVENT_WAIT_TERMS] = "terms", [EVENT_SOCKET_STATE] = "socket",
	[EVENT_USAGE] = "usage",     [EVENT_RENAME] = "rename",
};

static void print(json_t *line)
{
	json_dumpf(line, stdout, JSON_COMPACT);
	putchar('\n');
	json_decref(line);
}

static void print_events(const Event *events, size_t count, void *data)
{
	const Trace *trace = data;
	for (const Event *event = events; event < events + count; event++)
		if (EVENT_KINDS[event->kind])
			print(json_pack("{ss sI si si si sI sI ss? ss si}", "is", EVENT_KINDS[event->kind], "time",
			                (json_int_t)event->time_ns, "thread", event->thread, "other", event->other,
			                "detail", event->detail, "count", (json_int_t)event->count, "value",
			                (json_int_t)event->value, "syscall", syscall_name(event->syscall - 1), "name",
			                event->kind == EVENT_RENAME ? trace_string(trace, event->count) : "",
			                "frame_flags", stack_leaf(trace, event->stack)->flags));
}

int main(int argc, char **argv)
{
	g_autoptr(GError) error = NULL;
	g_autoptr(Trace) trace = argc >= 2 ? trace_open(argv[1], &error) : NULL;
	if (trace && argc > 2) {
		for (StringId id = 0; id < trace->strings->len; id++)
			puts(trace_string(trace, id));
		return 0;
	}
	for (ThreadId id = 0; trace && id < trace->threads->len; id++) {
		const ThreadIdentity *thread = trace_thread(trace, id);
		print(json_pack("{ss ss si si si ss si si}", "is", "thread", "name", thread->name, "pid", thread->pid,
		                "tid", thread->tid, "flags", thread->flags, "command", thread->settings.command, "nice",
		                thread->settings.nice, "allowed_cpus", thread->settings.allowed_cpus));
	}
	for (ObjectId id = 0; trace && id < trace->objects->len; id++) {
		const Object *object = trace_object(trace, id);
		print(json_pack("{ss ss si si si si sI ss ss sI sI}", "is", "object", "kind",
		                OBJECT_KINDS[object->kind], "flags", object->flags, "pid", object->pid, "thread",
		                object->thread, "peer", object->peer, "id", (json_int_t)object->id, "name",
		                object->name, "peer_name", object->peer_name, "offset", (json_int_t)object->offset,
		                "size", (json_int_t)object->size));
	}
	if (trace && trace_read_events(trace, print_events, trace, &error))
		return 0;
	fprintf(stderr, "%s\n", error ? error->message : "usage: dump_facts TRACE [strings]");
	return 1;
}
