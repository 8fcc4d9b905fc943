#include "support/waits.h"

ObjectId scenario_object(Scenario *scenario, Object object)
{
	trace_writer_set_property(scenario->writer, PROPERTY_OBJECTS, "yes");
	return trace_writer_add_object(scenario->writer, &object);
}

ObjectId scenario_futex(Scenario *scenario, const char *name)
{
	uint64_t address = 64 * (uint64_t)trace_writer_string(scenario->writer, name);
	return scenario_object(scenario, (Object){ OBJECT_FUTEX, .pid = 1, .id = address, .name = name, .size = 40 });
}

ThreadId scenario_running(Scenario *scenario, const char *name)
{
	ThreadId thread = scenario_thread(scenario, name);
	scenario_start(scenario, 0, thread);
	return thread;
}

static void add(Scenario *scenario, EventKind kind, int64_t time_ns, ThreadId thread, Event event)
{
	event.kind = kind;
	event.time_ns = time_ns;
	event.thread = thread;
	trace_writer_add_event(scenario->writer, &event);
}

void scenario_wait(Scenario *scenario, int64_t time_ns, ThreadId thread, Sleep sleep)
{
	add(scenario, EVENT_SWITCH, time_ns, thread,
	    (Event){ .detail = THREAD_SLEEPING,
	             .syscall = SYSCALL_ID(sleep.syscall),
	             .count = sleep.object,
	             .cpu = g_array_index(scenario->cpus, uint16_t, thread) });
	if (sleep.holder || sleep.timeout_ns)
		add(scenario, EVENT_WAIT_TERMS, time_ns, thread,
		    (Event){ .other = sleep.holder,
		             .value = sleep.timeout_ns,
		             .detail = sleep.timeout_ns ? TERMS_HAS_TIMEOUT : 0 });
	if (sleep.socket)
		add(scenario, EVENT_SOCKET_STATE, time_ns, thread,
		    (Event){ .count = sleep.object, .detail = sleep.socket });
	if (sleep.stack)
		add(scenario, EVENT_WAIT_STACK, time_ns, thread,
		    (Event){ .stack = scenario_stack(scenario, sleep.stack) });
}

void scenario_release(Scenario *scenario, int64_t time_ns, ThreadId waker, ThreadId thread, const char *stack)
{
	scenario_wake(scenario, time_ns, thread, WAKE_THREAD, waker);
	add(scenario, EVENT_WAKER_STACK, time_ns, waker,
	    (Event){ .other = thread, .stack = scenario_stack(scenario, stack) });
	scenario_run(scenario, time_ns, thread);
}
