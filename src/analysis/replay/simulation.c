/*
 * All running threads advance at one rate, so one number, `progress`, says how much CPU time each has had. A thread's
 * run ends at a value of that, and a delay at a time. Two heaps hold those, and the nearer is taken.
 */
#include "analysis/replay/simulation.h"

#include "base/units.h"

#include <math.h>

#define SIGNAL_GIVEN UINT32_MAX

typedef struct {
	double key;
	ThreadId thread;
	uint32_t ticket; /* An alarm whose ticket is not the thread's is out of date. */
} Entry;

typedef struct {
	Entry *entries; /* From 1. */
	size_t count, capacity;
} Heap;

typedef struct {
	const Step *step, *end;
	Shift shift;
	uint32_t ticket;
	uint32_t *awaited; /* The signal for which it sleeps, or NULL. */
	ThreadId next;     /* In the queue for a lock, or among those that are ready to go on. */
	bool decides;
} Player;

typedef struct {
	ThreadId first, last;
} Queue;

typedef struct {
	ThreadId holder;
	Queue waiters;
} Resource;

typedef struct {
	const Script *script;
	Rules rules;
	Player *players;
	uint32_t *signals; /* The thread that waits for each, or SIGNAL_GIVEN. */
	Resource *resources;
	Heap runs, alarms;
	Queue ready;
	double now_ns, progress_ns;
	uint32_t unfinished, undecided;
	Outcome outcome;
} Stage;

static inline void heap_push(Heap *heap, Entry entry)
{
	if (++heap->count >= heap->capacity) {
		heap->capacity = 2 * heap->count;
		heap->entries = g_renew(Entry, heap->entries, heap->capacity);
	}
	size_t at = heap->count;
	for (; at > 1 && heap->entries[at / 2].key > entry.key; at /= 2)
		heap->entries[at] = heap->entries[at / 2];
	heap->entries[at] = entry;
}

static inline Entry heap_pop(Heap *heap)
{
	Entry *entries = heap->entries, top = entries[1], last = entries[heap->count--];
	size_t at = 1;
	for (size_t child = 2; child <= heap->count; at = child, child *= 2) {
		child += child < heap->count && entries[child + 1].key < entries[child].key;
		if (entries[child].key >= last.key)
			break;
		entries[at] = entries[child];
	}
	entries[at] = last;
	return top;
}

static inline void queue_push(Stage *stage, Queue *queue, ThreadId thread)
{
	stage->players[thread].next = 0;
	*(queue->first ? &stage->players[queue->last].next : &queue->first) = thread;
	queue->last = thread;
}

static inline ThreadId queue_pop(Stage *stage, Queue *queue)
{
	ThreadId thread = queue->first;
	queue->first = stage->players[thread].next;
	return thread;
}

static inline void stop_waiting(Stage *stage, ThreadId thread)
{
	Player *player = &stage->players[thread];
	if (player->awaited && *player->awaited == thread)
		*player->awaited = 0;
	player->awaited = NULL;
	player->ticket++;
	queue_push(stage, &stage->ready, thread);
}

/* Each of the following returns whether the thread can go on at once. */

static inline bool sleep_until(Stage *stage, ThreadId thread, double time_ns)
{
	if (time_ns > stage->now_ns)
		heap_push(&stage->alarms, (Entry){ time_ns, thread, stage->players[thread].ticket });
	return time_ns <= stage->now_ns;
}

/* Takes the like steps that follow too. */
static inline bool spend(Stage *stage, ThreadId thread, const Step *step)
{
	Player *player = &stage->players[thread];
	StepKind kind = step->kind;
	double before_ns = 0, after_ns = 0;
	for (; step < player->end && step->kind == kind; step++) {
		before_ns += step->ns;
		after_ns += step->ns * stage->rules.factors[step->occupation];
	}
	player->step = step;
	double ns = after_ns * (1 - player->shift.given_away) + (before_ns - after_ns) * player->shift.restored;
	if (kind == STEP_DELAY)
		return sleep_until(stage, thread, stage->now_ns + ns);
	if (ns > 0)
		heap_push(&stage->runs, (Entry){ stage->progress_ns + ns, thread, 0 });
	return ns <= 0;
}

static inline bool await_signal_until(Stage *stage, ThreadId thread, uint32_t id, double time_ns)
{
	uint32_t *signal = &stage->signals[id];
	if (*signal == SIGNAL_GIVEN || (isfinite(time_ns) && sleep_until(stage, thread, time_ns)))
		return true;
	*signal = thread;
	stage->players[thread].awaited = signal;
	return false;
}

/* A wait that the change shortens ends after its share of the recorded time, if the signal has not come by then. */
static inline bool await_signal(Stage *stage, ThreadId thread, const Step *step)
{
	double factor = stage->rules.factors[step->occupation];
	return await_signal_until(stage, thread, step->target,
	                          factor < 1 ? stage->now_ns + factor * step->ns : INFINITY);
}

static inline void give_signal(Stage *stage, uint32_t id)
{
	ThreadId waiter = stage->signals[id];
	stage->signals[id] = SIGNAL_GIVEN;
	if (waiter)
		stop_waiting(stage, waiter);
}

static inline bool acquire(Stage *stage, ThreadId thread, const Step *step)
{
	Resource *lock = &stage->resources[step->target];
	if (stage->rules.keeps_order || step->target == stage->rules.free_lock ||
	    !stage->rules.factors[step->occupation])
		return true;
	if (lock->holder)
		queue_push(stage, &lock->waiters, thread);
	else
		lock->holder = thread;
	return lock->holder == thread;
}

static inline void release(Stage *stage, ThreadId thread, LockId id)
{
	Resource *lock = &stage->resources[id];
	if (lock->holder != thread)
		return;
	lock->holder = queue_pop(stage, &lock->waiters);
	if (lock->holder)
		queue_push(stage, &stage->ready, lock->holder);
}

static bool begin_execution(Stage *stage, ThreadId thread, const Step *step)
{
	if (!stage->rules.latencies)
		return true;
	stage->rules.latencies[step->target] -= stage->script->arrivals_queue ? step->ns : MAX(step->ns, stage->now_ns);
	return sleep_until(stage, thread, step->ns);
}

static inline bool take_step(Stage *stage, ThreadId thread, const Step *step)
{
	switch (step->kind) {
	case STEP_RUN:
	case STEP_DELAY:
		return spend(stage, thread, step);
	case STEP_UNTIL:
		return sleep_until(stage, thread, step->ns);
	case STEP_IDLE:
		return sleep_until(stage, thread,
		                   stage->rules.clients_follow ? stage->now_ns + (double)(step->target * NS_PER_US)
		                                               : step->ns);
	case STEP_KEEP_TIME:
		return !stage->rules.latencies || sleep_until(stage, thread, step->ns);
	case STEP_SIGNAL:
		give_signal(stage, step->target);
		return true;
	case STEP_WAIT:
		return await_signal(stage, thread, step);
	case STEP_WAIT_ORDERED:
		return !stage->rules.keeps_order || await_signal(stage, thread, step);
	case STEP_WAIT_CLIENT:
		return stage->rules.latencies || await_signal(stage, thread, step);
	case STEP_WAIT_LOOP:
		return stage->rules.keeps_order
		               ? await_signal(stage, thread, step)
		               : sleep_until(stage, thread,
		                             stage->now_ns + step->ns * stage->rules.factors[step->occupation]);
	case STEP_DOZE:
		return await_signal_until(stage, thread, step->target,
		                          stage->now_ns + step->ns * stage->rules.factors[step->occupation]);
	case STEP_DOZE_UNTIL:
		return await_signal_until(stage, thread, step->target, step->ns);
	case STEP_ACQUIRE:
		return acquire(stage, thread, step);
	case STEP_RELEASE:
		release(stage, thread, step->target);
		return true;
	case STEP_BEGIN:
		return begin_execution(stage, thread, step);
	default:
		if (stage->rules.latencies)
			stage->rules.latencies[step->target] += stage->now_ns;
		return true;
	}
}

static void play(Stage *stage, ThreadId thread)
{
	Player *player = &stage->players[thread];
	while (player->step < player->end)
		if (!take_step(stage, thread, player->step++))
			return;
	stage->unfinished--;
	if (player->decides && !--stage->undecided)
		stage->outcome.length_ns = stage->now_ns + stage->script->tail_ns;
}

/* Returns the thread whose run or delay ends next, or 0 if that was an alarm that is out of date. */
static ThreadId pass_time(Stage *stage)
{
	size_t running = stage->runs.count, cpus = stage->rules.cpus;
	double slowness = running > cpus ? (double)running / (double)cpus : 1;
	double run_ns = running ? MAX(stage->runs.entries[1].key - stage->progress_ns, 0) * slowness : INFINITY;
	double alarm_ns = stage->alarms.count ? MAX(stage->alarms.entries[1].key - stage->now_ns, 0) : INFINITY;
	double ns = MIN(run_ns, alarm_ns);
	stage->now_ns += ns;
	stage->outcome.saturated_ns += running >= cpus && stage->undecided ? ns : 0;
	if (run_ns <= alarm_ns) {
		Entry run = heap_pop(&stage->runs);
		stage->progress_ns = run.key;
		return run.thread;
	}
	stage->progress_ns += ns / slowness;
	Entry alarm = heap_pop(&stage->alarms);
	if (alarm.ticket == stage->players[alarm.thread].ticket)
		stop_waiting(stage, alarm.thread);
	return 0;
}

/* Only a trace whose events are lost or out of order has waits in a circle. Its replay will not match it. */
static void ignore_signals(Stage *stage)
{
	for (uint32_t id = 0; id < stage->script->signal_count; id++)
		if (stage->signals[id] != SIGNAL_GIVEN)
			give_signal(stage, id);
}

Outcome simulate(const Script *script, const Rules *rules)
{
	const Timeline *timeline = script->timeline;
	g_autofree Player *players = g_new0(Player, timeline->thread_count);
	g_autofree uint32_t *signals = g_new0(uint32_t, script->signal_count + 1);
	g_autofree Resource *resources = g_new0(Resource, timeline->locks->len);
	Stage stage = { script, *rules, players, signals, resources, .outcome.length_ns = script->tail_ns };
	for (ThreadId id = 1; id < timeline->thread_count; id++) {
		const Part *part = &script->parts[id];
		players[id] = (Player){ script->steps + part->first_step, script->steps + part->end_step,
			                rules->shifts ? rules->shifts[id] : (Shift){ 0 }, .decides = part->decides };
		stage.unfinished++;
		stage.undecided += part->decides;
		queue_push(&stage, &stage.ready, id);
	}
	while (rules->latencies ? stage.unfinished : stage.undecided) {
		ThreadId thread = 0;
		if (stage.ready.first)
			thread = queue_pop(&stage, &stage.ready);
		else if (stage.runs.count || stage.alarms.count)
			thread = pass_time(&stage);
		else
			ignore_signals(&stage);
		if (thread)
			play(&stage, thread);
	}
	g_free(stage.runs.entries);
	g_free(stage.alarms.entries);
	return stage.outcome;
}
