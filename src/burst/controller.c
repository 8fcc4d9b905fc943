#include "burst/controller.h"

#include "base/units.h"
#include "burst/burst.h"
#include "burst/slowdown.h"
#include "os/clock.h"

#include <sys/syscall.h>
#include <unistd.h>

/* The period of the timer on each CPU. It is never round, so as not to fall into step with the program. */
#define TICK_OF_PAUSE 0.2971

/* Translation is done once, and holds no thread up. It may take this share of the target's CPU time meanwhile. */
#define GUESSING_SHARE 0.05

enum {
	MIN_CPU_TICK_NS = 251 * NS_PER_US,
	MAX_CPU_TICK_NS = 9973 * NS_PER_US,
	/* The pause follows the mean cost of about this many bursts, so that it does not depend on the last one's code.
	 */
	COST_MEMORY = 8,
	PREFILL_ALLOWANCE_NS = 150 * NS_PER_MS,
	MIN_PREFILL_TURN_NS = 2 * NS_PER_MS,
	MAX_PREFILL_TURN_NS = 100 * NS_PER_MS,
	WORKER_NICENESS = -10,
	WORKER_SLICE_NS = 500 * NS_PER_US,
	/* A thread blocks all signals for a moment whenever it starts another. */
	LASTING_REFUSALS = 3,
	MAX_SPACES = 8,
	/* A very short burst may not get a weight without bounds. */
	MIN_NATIVE_NS = 2 * NS_PER_US,
	/* Bursts are held back until the slowdown rests on this many samples, or this many are waiting. */
	ENOUGH_SAMPLES = 64,
	MAX_HELD_BURSTS = 256,
	MAX_WAITING_SAMPLES = 1 << 10,
	REMEMBERED_CACHES = 64,
};

typedef struct {
	pid_t pid;
	uint64_t address;
} ProcessAddress;

/* One draw, and what came of it. */
typedef struct {
	pid_t pid;
	pid_t tid;
	Space *space;
	int64_t user_ns; /* The time that it stands for. */
	BurstResult result;
} Turn;

/* A burst that has yet to be weighted. */
typedef struct {
	Turn turn;
	int64_t weight_ns;
	GArray *edges;
} HeldBurst;

struct Controller {
	ControllerOptions options;
	GThread *supervisor;
	Scout *scout;
	Obstacles *obstacles;
	GPtrArray *spaces;    /* The least recently used first. */
	GHashTable *refusals; /* A reason to how often it was met. */
	BurstTotals totals;
	Slowdown slowdown;
	GArray *held; /* HeldBurst */
	int64_t start_ns;
	uint64_t start_ticks;
	Turn turn;
	bool is_turn_open;
	double cost_ns;
	int64_t unserved_ns; /* Of paced threads, that no burst stands for yet. */
	int64_t own_ns;      /* The worker's CPU time when it was last accounted for. */
	int64_t prefilled_ns;

	GMutex lock; /* Guards the rest. */
	ProcessAddress samples[MAX_WAITING_SAMPLES];
	unsigned next_sample;
	ProcessAddress caches[REMEMBERED_CACHES]; /* Where the latest bursts ran. */
	unsigned next_cache;
};

static bool is_in_cache(const Controller *controller, pid_t pid, uint64_t address)
{
	for (size_t i = 0; i < REMEMBERED_CACHES; i++)
		if (controller->caches[i].pid == pid && code_cache_spans(controller->caches[i].address, address))
			return true;
	return false;
}

bool controller_note_sample(Controller *controller, pid_t pid, uint64_t address)
{
	g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&controller->lock);
	if (is_in_cache(controller, pid, address))
		return false;
	controller->samples[controller->next_sample++ % MAX_WAITING_SAMPLES] = (ProcessAddress){ pid, address };
	return true;
}

/* Only now do we know what this process has mapped where. */
static void exchange_samples(Controller *controller, const Turn *turn)
{
	ProcessAddress cache = { turn->pid, space_cache_address(turn->space) };
	g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&controller->lock);
	if (!is_in_cache(controller, cache.pid, cache.address))
		controller->caches[controller->next_cache++ % REMEMBERED_CACHES] = cache;
	for (ProcessAddress *sample = controller->samples; sample < controller->samples + MAX_WAITING_SAMPLES;
	     sample++) {
		if (sample->pid == turn->pid) {
			space_want(turn->space, sample->address);
			sample->pid = 0;
		}
	}
}

static Space *find_space(Controller *controller, MemoryOwner owner, pid_t tid, GError **error)
{
	GPtrArray *spaces = controller->spaces;
	Space *space = NULL;
	for (guint i = 0; i < spaces->len && !space; i++)
		if (memory_owner_equal(space_owner(spaces->pdata[i]), owner))
			space = g_ptr_array_steal_index(spaces, i);
	if (!space && spaces->len == MAX_SPACES)
		g_ptr_array_remove_index(spaces, 0);
	if (!space)
		space = space_new(owner, tid, controller->options.modules,
		                  (SpaceOptions){ .prefill = controller->options.prefill }, error);
	if (space)
		g_ptr_array_add(spaces, space);
	return space;
}

static BurstResult try_burst(Controller *controller, Turn *turn, GError **error)
{
	ThreadStatus status;
	if (!task_read_status(turn->pid, turn->tid, &status) || !status.mapped_bytes)
		return (BurstResult){ .outcome = BURST_MISSED };
	const char *obstacle = obstacles_find(controller->obstacles, turn->pid, turn->tid, &status);
	if (obstacle)
		fail(error, "%s", obstacle);
	else
		turn->space = find_space(controller, memory_owner_of(turn->tid, &status), turn->tid, error);
	if (!turn->space)
		return (BurstResult){ .outcome = BURST_REFUSED };

	BurstPlan plan = {
		.scout = controller->scout,
		.obstacles = controller->obstacles,
		.length_ns = controller->options.burst_ns,
		.wants_sample = controller->slowdown.sample_count < 4 * ENOUGH_SAMPLES ||
		                controller->totals.burst_count % 4 == 0,
		.ns_per_tick = (double)(monotonic_ns() - controller->start_ns) /
		               (thread_read_ticks() - controller->start_ticks),
	};
	return burst_run(turn->space, &status, &plan, error);
}

static void note_refusal(Controller *controller, pid_t pid, const char *reason)
{
	unsigned count = GPOINTER_TO_UINT(g_hash_table_lookup(controller->refusals, reason)) + 1;
	g_hash_table_insert(controller->refusals, g_strdup(reason), GUINT_TO_POINTER(count));
	if (count == LASTING_REFUSALS)
		controller->options.on_refusal(pid, reason, controller->options.data);
}

static void take_turn(Controller *controller, int64_t user_ns)
{
	struct burst_thread drawn = scout_watch(controller->scout)->thread;
	Turn *turn = &controller->turn;
	int64_t carried_ns = turn->result.outcome == BURST_MISSED && turn->pid == drawn.pid ? turn->user_ns : 0;
	*turn = (Turn){ .pid = drawn.pid, .tid = drawn.tid, .user_ns = carried_ns + user_ns };
	controller->is_turn_open = true;

	g_autoptr(GError) refusal = NULL;
	turn->result = try_burst(controller, turn, &refusal);
	if (refusal && turn->result.outcome == BURST_REFUSED)
		note_refusal(controller, turn->pid, refusal->message);
}

static double native_time_ns(const Controller *controller, const BurstResult *result, const GArray *edges)
{
	double native_ns = result->native_ns
	                           ?: slowdown_native_ns(&controller->slowdown, (Edge *)edges->data, edges->len,
	                                                 result->translated_ns);
	return MAX(native_ns, MIN_NATIVE_NS);
}

/*
 * Draws fall evenly in native time, so each burst stands for the time since the last. Its counts are scaled by that
 * time over what its own work would have taken natively.
 */
static void report_held_bursts(Controller *controller)
{
	for (guint i = 0; i < controller->held->len; i++) {
		const HeldBurst *burst = &g_array_index(controller->held, HeldBurst, i);
		BurstCounts counts = {
			.tid = burst->turn.tid,
			.time_ns = burst->turn.result.start_ns,
			.scale = 1 + burst->weight_ns / native_time_ns(controller, &burst->turn.result, burst->edges),
			.edges = (Edge *)burst->edges->data,
			.edge_count = burst->edges->len,
		};
		if (!burst->turn.result.native_ns)
			controller->totals.cold_ns += burst->weight_ns * slowdown_cold_share(&controller->slowdown);
		controller->options.on_burst(&counts, controller->options.data);
		g_array_unref(burst->edges);
	}
	g_array_set_size(controller->held, 0);
}

/* A server does the same work before its code is ready as after, so later bursts make up for the first, bit by bit. */
static int64_t take_weight_ns(Controller *controller, const Turn *turn)
{
	int64_t weight_ns = turn->user_ns * (1 - turn->result.unready_share);
	if (!turn->result.is_paced)
		return weight_ns;
	int64_t extra_ns = turn->result.unready_share ? 0 : MIN(controller->unserved_ns, weight_ns / 2);
	controller->unserved_ns += turn->user_ns - weight_ns - extra_ns;
	return weight_ns + extra_ns;
}

static int64_t report_counts(Controller *controller, Turn *turn)
{
	BurstResult *result = &turn->result;
	GArray *edges = space_take_edges(turn->space);
	/* Quick calls, as when a buffer is filled, say nothing of a long computation that follows them. */
	if (!slowdown_is_possible((Edge *)edges->data, edges->len, result->native_ns))
		result->native_ns = 0;
	if (result->is_sampled)
		slowdown_add(&controller->slowdown, (Edge *)edges->data, edges->len, result->translated_ns,
		             result->sample);
	double native_ns = native_time_ns(controller, result, edges);
	g_array_append_val(controller->held,
	                   ((HeldBurst){ *turn, take_weight_ns(controller, turn), g_array_copy(edges) }));
	g_array_set_size(edges, 0);
	if (controller->slowdown.sample_count >= ENOUGH_SAMPLES || controller->held->len == MAX_HELD_BURSTS)
		report_held_bursts(controller);
	controller->totals.burst_count++;
	controller->totals.translated_ns += result->translated_ns;
	return native_ns;
}

/* Returns the native time of the work that the burst did. */
static int64_t settle(Controller *controller, Turn *turn)
{
	BurstTotals *totals = &controller->totals;
	int64_t unready_ns = turn->user_ns * turn->result.unready_share;
	switch (turn->result.outcome) {
	case BURST_DONE:
		if (space_take_edges(turn->space)->len == 0)
			return 0;
		totals->unready_ns += unready_ns;
		totals->covered_ns += turn->user_ns - unready_ns;
		return report_counts(controller, turn);
	case BURST_UNREADY:
		totals->unready_ns += turn->user_ns;
		return 0;
	case BURST_REFUSED:
		totals->refused_ns += turn->user_ns;
		return 0;
	case BURST_UNTRANSLATABLE:
		totals->untranslatable_ns += turn->user_ns;
		return 0;
	default:
		return 0;
	}
}

static int64_t take_own_ns(Controller *controller)
{
	int64_t earlier_ns = controller->own_ns;
	controller->own_ns = thread_cpu_ns();
	return controller->own_ns - earlier_ns;
}

/* Code that is known to run would have to be translated anyway, and with a thread waiting. Guesses get what is spare.
 */
static void prefill(Controller *controller, Space *space)
{
	int64_t target_ns = scout_user_ns(controller->scout) + scout_call_ns(controller->scout);
	int64_t spare_ns = PREFILL_ALLOWANCE_NS + target_ns * MAX(controller->options.budget, GUESSING_SHARE) -
	                   controller->prefilled_ns;
	int64_t start_ns = monotonic_ns();
	for (int64_t spent_ns = 0;
	     spent_ns < (scout_has_drawn(controller->scout) ? MIN_PREFILL_TURN_NS : MAX_PREFILL_TURN_NS);
	     spent_ns = monotonic_ns() - start_ns)
		if (!space_prefill(space, spent_ns < spare_ns))
			break;
	controller->prefilled_ns += take_own_ns(controller);
}

/* The work after a burst, which must wait until its thread is detached. */
static void finish_turn(Controller *controller)
{
	Turn *turn = &controller->turn;
	const BurstResult *result = &turn->result;
	controller->is_turn_open = false;
	scout_end_watch(controller->scout);
	int64_t native_ns = settle(controller, turn);

	/* On a crowded machine most of the delay is spent in queues, while the rest of the target runs. */
	int64_t delay_ns = MIN(result->delay_ns, result->translated_ns + 2 * result->tracer_ns);
	int64_t between_ns = take_own_ns(controller) - result->tracer_ns;
	int64_t cost_ns = delay_ns - native_ns + between_ns;
	controller->cost_ns += (MAX(cost_ns, controller->options.burst_ns / 2) - controller->cost_ns) / COST_MEMORY;
	if (turn->space) {
		exchange_samples(controller, turn);
		prefill(controller, turn->space);
	}
}

/* In user time, which is what the scout draws by. */
static int64_t choose_pause_ns(Controller *controller)
{
	double user_ns = scout_user_ns(controller->scout) + 1;
	double pause_ns = MAX(controller->options.period_ns, controller->cost_ns / controller->options.budget);
	return pause_ns * user_ns / (user_ns + scout_call_ns(controller->scout));
}

/* Returns false once a thread can only be detached by the end of ours. */
static bool work(Controller *controller)
{
	controller->own_ns = 0;
	do {
		if (controller->is_turn_open)
			finish_turn(controller);
		int64_t user_ns = scout_await_draw(controller->scout);
		if (!user_ns)
			return true;
		scout_plan_draw(controller->scout, choose_pause_ns(controller));
		take_turn(controller, user_ns);
	} while (!controller->turn.result.is_still_attached);
	return false;
}

/* On a busy machine, a stopped thread would otherwise wait for our turn on a CPU. Short slices come sooner. */
static void ask_for_prompt_turns(void)
{
	struct {
		uint32_t size, policy;
		uint64_t flags;
		int32_t niceness;
		uint32_t priority;
		uint64_t slice_ns, deadline_ns, period_ns;
	} wish = { .size = sizeof wish, .niceness = WORKER_NICENESS, .slice_ns = WORKER_SLICE_NS };
	syscall(SYS_sched_setattr, 0, &wish, 0);
}

/* Returns NULL if another worker must take over. */
static gpointer run_worker(gpointer data)
{
	Controller *controller = data;
	sigset_t all;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, NULL);
	ask_for_prompt_turns();
	if (!tracer_begin()) {
		controller->options.on_refusal(controller->options.pid, "no timer is left for whyslow",
		                               controller->options.data);
		return controller;
	}
	bool is_done = work(controller);
	if (is_done)
		report_held_bursts(controller);
	tracer_end();
	return is_done ? controller : NULL;
}

static gpointer supervise(gpointer controller)
{
	while (!g_thread_join(g_thread_new("bursts", run_worker, controller)))
		;
	return NULL;
}

bool controller_can_attach(pid_t pid, GError **error)
{
	ThreadStatus status;
	if (!task_read_status(pid, pid, &status))
		return fail(error, "there is no process %d", pid);
	const char *obstacle = obstacle_in_status(&status, 0);
	if (obstacle)
		return fail(error, "process %d is left alone: %s", pid, obstacle);
	return !status.tracer || fail(error, "process %d is left alone: process %d is tracing it", pid, status.tracer);
}

Controller *controller_start(const ControllerOptions *options, GError **error)
{
	int64_t tick_ns = MAX(options->period_ns * TICK_OF_PAUSE, options->burst_ns / options->budget * TICK_OF_PAUSE);
	Scout *scout = scout_new(options->source, CLAMP(tick_ns, MIN_CPU_TICK_NS, MAX_CPU_TICK_NS), error);
	if (!scout)
		return NULL;

	Controller *controller = g_new(Controller, 1);
	*controller = (Controller){
		.options = *options,
		.scout = scout,
		.obstacles = obstacles_new(options->pid, options->is_attached, scout),
		.spaces = g_ptr_array_new_with_free_func((GDestroyNotify)space_free),
		.held = g_array_new(false, false, sizeof(HeldBurst)),
		.refusals = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
		.start_ns = monotonic_ns(),
		.start_ticks = thread_read_ticks(),
		.cost_ns = options->burst_ns,
	};
	g_mutex_init(&controller->lock);
	scout_plan_draw(scout, choose_pause_ns(controller));
	controller->supervisor = g_thread_new("bursts", supervise, controller);
	return controller;
}

BurstTotals controller_stop(Controller *controller)
{
	BurstTotals *totals = &controller->totals;
	scout_cancel(controller->scout);
	if (controller->supervisor) {
		g_thread_join(g_steal_pointer(&controller->supervisor));
		totals->kernel_ns = scout_call_ns(controller->scout);
		totals->cpu_ns = scout_user_ns(controller->scout) + totals->kernel_ns;
		scout_stop(controller->scout);
	}
	return *totals;
}

void controller_free(Controller *controller)
{
	controller_stop(controller);
	g_ptr_array_unref(controller->spaces);
	obstacles_free(controller->obstacles);
	scout_free(controller->scout);
	g_array_unref(controller->held);
	g_hash_table_unref(controller->refusals);
	g_mutex_clear(&controller->lock);
	g_free(controller);
}
