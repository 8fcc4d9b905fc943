#include "view/words/phrases.h"

#include "findings/diagnosis.h"
#include "timeline/ownership.h"
#include "timeline/places.h"

#include <math.h>

enum {
	LONGEST_COMMAND = 60
};

static int compare_shares(const void *left, const void *right)
{
	const WallShare *a = left, *b = right;
	return COMPARE(b->ns, a->ns) ?: strcmp(a->key, b->key);
}

GArray *phrase_wall_shares(const Bottlenecks *bottlenecks)
{
	const Timeline *timeline = bottlenecks->timeline;
	bool ever_parallel = bottlenecks->wall.ns[WALL_PARALLEL] || bottlenecks->wall.ns[WALL_TAKING_TURNS];
	WallShare rows[WALL_KIND_COUNT] = {
		[WALL_PARALLEL] = { .key = "parallel", .label = "running in parallel" },
		[WALL_TAKING_TURNS] = { .key = "taking_turns", .label = "running one thread, others ready" },
		[WALL_SERIAL] = { .key = "serial",
		                  .label = bottlenecks->threshold > 2 ? "running, with few threads at work"
		                           : ever_parallel            ? "running, one thread alone"
		                                                      : "running" },
		[WALL_SPINNING] = { .key = "spinning", .label = "only spinning or yielding" },
		[WALL_NO_CPU] = { .key = "no_cpu", .label = "ready, but waiting for a CPU" },
		[WALL_THROTTLED] = { .key = "throttled", .label = "stopped by a CPU quota" },
		[WALL_SLEEP] = { .key = "sleep", .label = "held up by a sleep" },
		[WALL_DISK] = { .key = "disk", .label = "held up by the disk" },
		[WALL_BLOCKED] = { .key = "blocked", .label = "held up by another wait" },
		[WALL_IDLE] = { .key = "idle",
		                .label = !timeline->has_schedule ? "on no CPU, for reasons not recorded"
		                         : !timeline->has_wakers ? "blocked, with no wake-up recorded"
		                                                 : "idle, or waiting for input" },
	};
	GArray *shares = g_array_new(FALSE, FALSE, sizeof(WallShare));
	for (WallKind kind = 0; kind < WALL_KIND_COUNT; kind++) {
		rows[kind].ns = bottlenecks->wall.ns[kind];
		if (rows[kind].ns)
			g_array_append_val(shares, rows[kind]);
	}
	g_array_sort(shares, compare_shares);
	return shares;
}

ShortText phrase_time(double ns)
{
	return format_time(llround(MIN(fabs(ns), 0x1p62)));
}

ShortText phrase_times(uint64_t count)
{
	ShortText times = { "once" };
	if (count >= 1000000)
		g_snprintf(times.text, sizeof times.text, "%.1f million times", (double)count / 1e6);
	else if (count != 1)
		g_snprintf(times.text, sizeof times.text, "%s times", format_count(count).text);
	return times;
}

const char *phrase_call(const char *function)
{
	static const char *const prefixes[] = { "_", "GI_", "isoc99_", "isoc23_", "libc_", "IO_", "new_" };
	if (!function || place_is_unnamed(function))
		return NULL;
	const char *name = function;
	for (size_t i = 0; function[0] == '_' && i < G_N_ELEMENTS(prefixes);) {
		bool strips = g_str_has_prefix(name, prefixes[i]) && name[strlen(prefixes[i])];
		name += strips ? strlen(prefixes[i]) : 0;
		i = strips ? 0 : i + 1;
	}
	return place_short_name(name);
}

void say_cost(GString *text, const Timeline *timeline, double ns)
{
	double duration_ns = (double)timeline_duration_ns(timeline);
	ns = MIN(ns, duration_ns);
	SAY(text, "%s (%s of the %s)", phrase_time(ns).text, format_share(ns, duration_ns).text,
	    timeline_duration_ns(timeline) == timeline->recorded_ns ? "run" : "window");
}

static void say_location(GString *text, const Location *location)
{
	g_autofree char *place = place_describe(location);
	g_string_append(text, place);
}

/* The innermost of the program's own functions that has a name. `with_line` passes over those without source. */
static const Location *named_caller(const Trace *trace, StackId stack, bool with_line, const char **callee)
{
	for (; stack; stack = trace_stack(trace, stack)->outer) {
		const Frame *frame = stack_leaf(trace, stack);
		for (int i = frame->location_count - 1; i >= 0; i--) {
			const Location *location = &frame_locations(trace, frame)[i];
			if (!is_own_code(trace_module(trace, frame->module), location) ||
			    place_is_unnamed(location->function))
				continue;
			if (location->line || !with_line)
				return location;
			*callee = location->function;
		}
	}
	return NULL;
}

/* It has no name, so what it calls is the only clue. */
static void say_generated(GString *text, const Trace *trace, StackId stack, StackId generated)
{
	for (; stack != generated; stack = trace_stack(trace, stack)->outer) {
		const Frame *frame = stack_leaf(trace, stack);
		const char *callee = frame_innermost(trace, frame)->function;
		if (trace_module(trace, frame->module)->kind != MODULE_KERNEL && !place_is_unnamed(callee)) {
			SAY(text, "%s under ", place_short_name(callee));
			break;
		}
	}
	g_string_append(text, "nameless generated code");
}

void say_place(GString *text, const Timeline *timeline, StackId stack)
{
	const Trace *trace = timeline->trace;
	StackId root = trace_stack(trace, stack)->root;
	if (stack < STACK_FIRST_FREE || root == STACK_STARTING || root == STACK_EXITING) {
		g_string_append(text, root == STACK_STARTING  ? "its start-up"
		                      : root == STACK_EXITING ? "its exit"
		                                              : "code without a stack");
		return;
	}
	StackPlace culprit = stack_culprit(trace, stack);
	const Location *named = named_caller(trace, stack, false, NULL);
	const char *entry = NULL;
	const Location *written = named_caller(trace, stack, true, &entry);
	if (g_str_equal(culprit.location->function, GENERATED_CODE_NAME)) {
		say_generated(text, trace, stack, culprit.stack);
	} else if (!place_is_unnamed(culprit.location->function)) {
		say_location(text, culprit.location);
	} else if (named) {
		g_string_append(text, "code under ");
		say_location(text, named);
	} else {
		SAY(text, "nameless code in %s", trace_module(trace, stack_leaf(trace, culprit.stack)->module)->name);
	}
	if (named && written && written != named) {
		g_string_append(text, " from ");
		say_location(text, written);
	}
}

static const char *command_of(const Timeline *timeline, const char *name)
{
	const Thread *found = NULL;
	for (const Thread *thread = timeline->threads; thread < timeline->threads + timeline->thread_count; thread++) {
		if (thread->name != name || thread->tid != thread->pid || thread->outside)
			continue;
		/* Many processes of one name have no one command. */
		if (found && trace_thread(timeline->trace, found->id)->settings.command !=
		                     trace_thread(timeline->trace, thread->id)->settings.command)
			return name;
		found = thread;
	}
	const char *command = found ? trace_thread(timeline->trace, found->id)->settings.command : NULL;
	return command && (!*command || !strstr(command, name) || strlen(command) > LONGEST_COMMAND) ? name : command;
}

static void say_nameless(GString *text, const Timeline *timeline, const Rollup *rollup, const Module *module)
{
	const char *command = rollup->thread ? command_of(timeline, rollup->thread) : NULL;
	if (module->kind == MODULE_GENERATED)
		g_string_append(text, "Nameless code generated at run time");
	else if (module->kind == MODULE_PROGRAM && command &&
	         (strchr(command, ' ') || g_str_has_prefix(module->name, command)))
		SAY(text, strchr(command, ' ') ? "'%s'" : "%s", command);
	else
		SAY(text, "Nameless code in %s", module->name);
}

void say_rollup(GString *text, const Timeline *timeline, const Rollup *rollup, bool name_thread)
{
	if (rollup->kind == ROLLUP_THREAD) {
		SAY(text, "Thread %s", rollup->thread);
		return;
	}
	const Module *module = context_get(timeline->contexts, rollup->context)->module;
	const Location *location = rollup->location;
	bool nameless = place_is_unnamed(location->function) ||
	                (module->kind == MODULE_GENERATED && g_str_equal(location->function, module->name));
	bool in_library = !location->line && module->kind == MODULE_LIBRARY;
	const char *command = rollup->thread ? command_of(timeline, rollup->thread) : NULL, *entry = NULL;
	/* A library without source is nothing that the user can change, but the call into it is. */
	const Location *caller =
		in_library ? named_caller(timeline->trace, rollup->typical->stack, true, &entry) : NULL;
	if (caller) {
		say_location(text, caller);
	} else if (nameless) {
		say_nameless(text, timeline, rollup, module);
		name_thread &= module->kind != MODULE_PROGRAM || !command;
	} else {
		bool beneath = rollup->kind == ROLLUP_SUBTREE || 2 * rollup->nameless_ns > rollup->ns;
		g_string_append(text, rollup->kind == ROLLUP_REST ? "Other code under " : beneath ? "Code under " : "");
		say_location(text, location);
		if (in_library)
			SAY(text, " (%s)", module->name);
	}
	const Thread *thread = name_thread && rollup->thread ? thread_named(timeline, rollup->thread) : NULL;
	bool has_source = caller || location->line;
	if (thread && command && !has_source)
		SAY(text, strchr(command, ' ') ? " in '%s'" : " in %s", command);
	else if (thread && !(thread->main && has_source))
		SAY(text, " in thread %s", rollup->thread);
	if (caller && entry && !nameless && !g_str_equal(entry, location->function))
		SAY(text, ", through %s and %s,", place_short_name(entry), place_short_name(location->function));
	else if (caller)
		SAY(text, ", through %s,", entry ? place_short_name(entry) : module->name);
}

char *phrase_object(const Timeline *timeline, ObjectId object)
{
	enum {
		LARGEST_PRIMITIVE = 64
	};
	const Object *it = trace_object(timeline->trace, object);
	if (it->kind == OBJECT_SOCKET && it->flags & OBJECT_CONNECTED)
		return *it->peer_name ? g_strdup(it->peer_name) : NULL;
	if (!*it->name)
		return NULL;
	bool is_a_part =
		(it->kind == OBJECT_FUTEX || it->kind == OBJECT_MEMORY) && it->size > LARGEST_PRIMITIVE && it->offset;
	return is_a_part ? g_strdup_printf("%s+%" G_GUINT64_FORMAT, it->name, it->offset) : g_strdup(it->name);
}

char *phrase_lock_name(const Timeline *timeline, ObjectId object)
{
	char *name = g_strdup(timeline_object_title(timeline, object)) ?: phrase_object(timeline, object);
	return name || !object
	               ? name
	               : g_strdup_printf("0x%" G_GINT64_MODIFIER "x", trace_object(timeline->trace, object)->id);
}

static void say_named(GString *text, const Timeline *timeline, const char *what, const char *link, ObjectId object)
{
	g_autofree char *name = phrase_object(timeline, object);
	if (timeline_object_title(timeline, object))
		g_string_append(text, timeline_object_title(timeline, object));
	else if (name)
		SAY(text, "the %s %s%s", what, link, name);
	else
		SAY(text, "a %s", what);
}

void say_lock(GString *text, const Timeline *timeline, WaitMechanism mechanism, ObjectId object)
{
	if (mechanism == WAIT_ADDRESS_SPACE)
		g_string_append(text, "the kernel's lock on the address space");
	else if (mechanism == WAIT_FILE_LOCK)
		say_named(text, timeline, "file lock", "on ", object);
	else
		say_named(text, timeline,
		          mechanism == WAIT_MUTEX    ? "mutex"
		          : mechanism == WAIT_RWLOCK ? "read-write lock"
		                                     : "lock",
		          "", object);
}

void say_mechanism(GString *text, const Timeline *timeline, WaitMechanism mechanism, ObjectId object)
{
	static const struct {
		const char *lead, *thing, *link;
	} ways[WAIT_MECHANISM_COUNT] = {
		[WAIT_CONDITION] = { " on ", "condition variable" },
		[WAIT_BARRIER] = { " at ", "barrier" },
		[WAIT_SEMAPHORE] = { " on ", "semaphore" },
		[WAIT_FUTEX] = { " on ", "futex" },
		[WAIT_PAUSE] = { " for ", "pause of the runtime" },
		[WAIT_JOIN] = { " for a thread to end" },
		[WAIT_CHILD] = { " for a child process" },
		[WAIT_SLEEP] = { " in a sleep" },
		[WAIT_SIGNAL] = { " for a signal" },
		[WAIT_POLL] = { " for an event" },
		[WAIT_INPUT] = { " for input", NULL, " on " },
		[WAIT_ACCEPT] = { " for a client", NULL, " on " },
		[WAIT_CONNECT] = { " to connect", NULL, " to " },
		[WAIT_REPLY] = { " for a reply", NULL, " from " },
		[WAIT_OUTPUT] = { " to write", NULL, " to " },
		[WAIT_SYNC] = { " for data to reach the disk" },
	};
	g_autofree char *name = phrase_object(timeline, object);
	bool is_pipe = trace_object(timeline->trace, object)->kind == OBJECT_PIPE;
	g_string_append(text, wait_is_for_lock(mechanism) ? " for " : ways[mechanism].lead ?: "");
	if (wait_is_for_lock(mechanism))
		say_lock(text, timeline, mechanism, object);
	else if (ways[mechanism].thing)
		say_named(text, timeline, ways[mechanism].thing, "", object);
	else if (ways[mechanism].link && (name || is_pipe))
		SAY(text, "%s%s", ways[mechanism].link, name ?: "a pipe");
}

void say_wait(GString *text, const Timeline *timeline, VerbForm form, StackId stack, WaitId wait, const char *outsider)
{
	const Wait *it = timeline_wait(timeline, wait);
	bool sleeps = it->mechanism == WAIT_SLEEP || (it->state == STATE_TIMER && it->mechanism == WAIT_OTHER);
	bool on_disk = it->state == STATE_DISK || it->state == STATE_PAGE_FAULT;
	SAY(text, "%s%s", sleeps ? "sleep" : "wait", form == VERB_FINITE ? "s" : "ing");
	if (on_disk)
		g_string_append(text, it->state == STATE_DISK ? " for the disk" : " for pages from the disk");
	else if (it->state == STATE_NETWORK && !it->object)
		g_string_append(text, " for the network");
	else if (it->mechanism == WAIT_POLL && trace_object(timeline->trace, it->object)->flags & OBJECT_ACCEPTED)
		g_string_append(text, " for its client");
	else if (!sleeps)
		say_mechanism(text, timeline, it->mechanism, it->object);
	if (outsider && !on_disk && outsider[0] != '[' && !g_str_has_prefix(outsider, "ksoftirqd"))
		SAY(text, " (from %s, outside the program)", outsider);

	const char *entry = stack_traits(timeline, stack)->entry;
	bool tells = sleeps || on_disk || it->mechanism == WAIT_OTHER || it->mechanism == WAIT_ADDRESS_SPACE ||
	             (form == VERB_FINITE && it->mechanism >= WAIT_POLL);
	if (tells && phrase_call(entry) && entry != stack_culprit(timeline->trace, stack).location->function)
		SAY(text, " in %s", phrase_call(entry));
	g_autofree char *file = on_disk ? phrase_object(timeline, it->object) : NULL;
	if (file)
		SAY(text, " on %s", file);
	if (it->timed_out && !sleeps)
		g_string_append(text, " until a timeout");
}

void say_activity(GString *text, const Timeline *timeline, const Activity *activity)
{
	const Thread *blocker = &timeline->threads[activity->blocker];
	bool is_outsider = timeline_wait(timeline, activity->wait)->state == STATE_OUTSIDE && !blocker->kernel;
	say_wait(text, timeline, VERB_FINITE, activity->stack, activity->wait, is_outsider ? blocker->name : NULL);
}

void say_waiter(GString *text, const Timeline *timeline, const Waiter *waiter, const char *awaited, double cause_ns)
{
	const char *name = waiter->thread == awaited ? NULL : waiter->thread;
	if (waiter->threads == 1)
		SAY(text, "%s%s", name ? "thread " : "another thread", name ?: "");
	else
		SAY(text, "%s%s %s threads", waiter->waited_ns < 0.8 * waiter->threads * cause_ns ? "up to " : "",
		    format_count(waiter->threads).text, name ?: "other");
	g_string_append(text, waiter->mechanism == WAIT_SPIN ? " spun" : " waited");
	say_mechanism(text, timeline, waiter->mechanism, waiter->object);
	if (named_caller(timeline->trace, waiter->stack, false, NULL)) {
		g_string_append(text, " in ");
		say_place(text, timeline, waiter->stack);
	}
}
