#include "timeline/stack_traits.h"

#include "timeline/ownership.h"
#include "timeline/places.h"

#include <string.h>

static bool contains_any(const char *text, const char *const *parts)
{
	while (*parts && !strstr(text, *parts))
		parts++;
	return *parts != NULL;
}

#define CONTAINS_ANY(text, ...) contains_any(text, (const char *const[]){ __VA_ARGS__, NULL })

static WaitMechanism primitive_of(const char *function)
{
	if (CONTAINS_ANY(function, "pthread_cond", "condition_variable", "Condvar"))
		return WAIT_CONDITION;
	if (CONTAINS_ANY(function, "barrier", "Barrier"))
		return WAIT_BARRIER;
	if (CONTAINS_ANY(function, "rwlock", "shared_mutex", "RwLock"))
		return WAIT_RWLOCK;
	if (CONTAINS_ANY(function, "mutex", "Mutex", "lll_lock_"))
		return WAIT_MUTEX;
	if (CONTAINS_ANY(function, "sem_wait", "sem_timedwait", "sem_clockwait"))
		return WAIT_SEMAPHORE;
	return strstr(function, "join") ? WAIT_JOIN : WAIT_FUTEX;
}

/* What the frames seen so far, from the leaf outwards, have shown. */
typedef struct {
	StackTraits traits;
	const char *innermost;
	Work runtime_work; /* Or WORK_OWN. */
	bool in_kernel, faults, throws, spins, atomic, retakes_mutex;
} Reading;

static void read_runtime_sign(Reading *reading, const RuntimeSign *sign)
{
	static const uint8_t meanings[] = {
		[SENSE_LOCK] = WAIT_MUTEX,          [SENSE_SOLE_LOCK] = WAIT_MUTEX,
		[SENSE_PARKING_LOCK] = WAIT_MUTEX,  [SENSE_SEMAPHORE] = WAIT_SEMAPHORE,
		[SENSE_BARE_LOCK] = WAIT_MUTEX,     [SENSE_CONDITION] = WAIT_CONDITION,
		[SENSE_JOIN] = WAIT_JOIN,           [SENSE_SLEEP] = WAIT_SLEEP,
		[SENSE_PAUSE] = WAIT_PAUSE,         [SENSE_IDLE] = WAIT_CONDITION,
		[SENSE_COLLECTS] = WORK_COLLECTION, [SENSE_LOADS] = WORK_LOADING,
		[SENSE_SPINS] = WORK_SPIN,          [SENSE_INTERPRETS] = WORK_OWN,
	};
	const RuntimeSign *inner = reading->traits.sign;
	if (sign && !sense_is_wait(sign->sense)) {
		reading->runtime_work = reading->runtime_work ?: meanings[sign->sense];
	} else if (sign && (!inner || inner->sense == SENSE_SEMAPHORE || inner->sense == SENSE_BARE_LOCK)) {
		reading->traits.sign = sign;
		reading->traits.primitive = meanings[sign->sense];
	}
}

static void read_native_function(Reading *reading, const char *function)
{
	WaitMechanism primitive = primitive_of(function);
	reading->retakes_mutex |= CONTAINS_ANY(function, "lll_lock_wait", "mutex_cond_lock", "lock_contended");
	if (primitive != WAIT_FUTEX && !reading->traits.sign)
		reading->traits.primitive =
			primitive == WAIT_CONDITION && reading->retakes_mutex ? WAIT_MUTEX : primitive;
	reading->traits.locks_within =
		primitive == WAIT_FUTEX && (reading->atomic || wait_is_for_lock(reading->traits.primitive));
	reading->throws |= CONTAINS_ANY(function, "_Unwind_", "__cxa_throw", "__cxa_rethrow", "__gxx_personality");
}

/* Returns whether the frame has a function of the program's own. */
static bool read_frame(Reading *reading, const Trace *trace, const Frame *frame)
{
	const Module *module = trace_module(trace, frame->module);
	const Location *locations = frame_locations(trace, frame);
	if (module->kind == MODULE_KERNEL) {
		reading->in_kernel = true;
		reading->faults |= CONTAINS_ANY(locations->function, "exc_page_fault", "handle_mm_fault");
	}
	if (module->kind == MODULE_KERNEL || module->kind == MODULE_LABEL)
		return false;
	if (!reading->innermost) {
		reading->spins = frame->flags & FRAME_SPINS || g_str_has_suffix(locations->function, "sched_yield") ||
		                 g_str_equal(locations->function, "pthread_spin_lock");
		reading->atomic = frame->flags & FRAME_ATOMIC;
	}
	reading->traits.in_loader |= g_str_has_prefix(module->name, "ld-");
	for (int i = frame->location_count - 1; i >= 0; i--) {
		if (is_own_code(module, &locations[i]))
			return true;
		const RuntimeSign *sign = runtimes_sign(locations[i].function);
		read_runtime_sign(reading, sign);
		if (module->kind != MODULE_MANAGED)
			read_native_function(reading, locations[i].function);
		bool says_nothing = (sign && sign->sense == SENSE_FORWARDS) || place_is_unnamed(locations[i].function);
		if (!says_nothing || !reading->traits.entry)
			reading->traits.entry = locations[i].function;
		reading->innermost = reading->innermost ?: locations[i].function;
	}
	return false;
}

static Work work_of(const Reading *reading)
{
	if (reading->runtime_work)
		return reading->runtime_work;
	if (reading->spins)
		return WORK_SPIN;
	if (reading->throws)
		return WORK_EXCEPTION;
	if (reading->traits.syscall)
		return WORK_SYSCALL;
	if (reading->in_kernel)
		return reading->faults ? WORK_PAGE_FAULT : WORK_KERNEL;
	return reading->atomic ? WORK_ATOMIC : reading->traits.entry ? WORK_LIBRARY : WORK_OWN;
}

void stack_traits_fill(const Timeline *timeline, StackId stack)
{
	const Trace *trace = timeline->trace;
	long syscall = (long)id_table_find(&timeline->sampled_syscalls, stack, 0) - SYSCALL_ID(0);
	StackId root = trace_stack(trace, stack)->root;
	Reading reading = { .traits = { .syscall = syscall_name(syscall),
		                        .syscall_kind = syscall_kind(syscall),
		                        .primitive = WAIT_FUTEX,
		                        .in_loader = root == STACK_STARTING || root == STACK_EXITING,
		                        .known = true } };
	for (StackId at = stack; at && !reading.traits.has_own_code; at = trace_stack(trace, at)->outer)
		reading.traits.has_own_code = read_frame(&reading, trace, stack_leaf(trace, at));
	if (!reading.traits.has_own_code)
		reading.traits.entry = reading.innermost;
	reading.traits.work = work_of(&reading);
	g_array_set_size(timeline->traits, trace->stacks->len);
	g_array_index(timeline->traits, StackTraits, stack) = reading.traits;
}

/* As in LockAcquire, LWLockAcquire or take_lock, but not in block, clock, unlock or locked. */
static bool has_word_lock(const char *function)
{
	for (const char *at = function; (at = strcasestr(at, "lock")); at++) {
		bool begins_word = at == function || !g_ascii_isalpha(at[-1]) || *at == 'L';
		if (begins_word && !g_ascii_islower(at[strlen("lock")]))
			return true;
	}
	return false;
}

const char *stack_locking_function(const Trace *trace, StackId stack, unsigned depth)
{
	const char *found = NULL;
	for (; stack && depth; stack = trace_stack(trace, stack)->outer) {
		const Frame *frame = stack_leaf(trace, stack);
		const Module *module = trace_module(trace, frame->module);
		for (int i = frame->location_count - 1; i >= 0 && depth; i--) {
			const Location *location = &frame_locations(trace, frame)[i];
			if (!is_own_code(module, location))
				continue;
			/* A function without a symbol has its module's name, which says nothing of it. */
			bool named = !g_str_has_prefix(location->function, module->name);
			found = named && has_word_lock(location->function) ? location->function : found;
			depth--;
		}
	}
	return found;
}

bool stack_exits(const Trace *trace, StackId stack)
{
	static const char *const exits[] = { "_exit", "__GI__exit", "_Exit", "exit", "do_group_exit", NULL };
	for (; stack; stack = trace_stack(trace, stack)->outer)
		if (g_strv_contains(exits, frame_locations(trace, stack_leaf(trace, stack))->function))
			return true;
	return false;
}
