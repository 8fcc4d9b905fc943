#include "burst/controller.h"

#include "base/units.h"
#include "burst/burst.h"
#include "burst/census.h"
#include "burst/slowdown.h"
#include "os/clock.h"

#include <math.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
	/* A thread that is asleep is looked at this many more times in one period. */
	POLLS_PER_PERIOD = 8,
	/* Mapping a cache takes the process about a millisecond, which a very short one would feel. */
	MIN_PROCESS_CPU_NS = 4 * NS_PER_MS,
	MIN_DELAY_NS = 40 * NS_PER_US,
	PATIENCE_NS = 50 * NS_PER_MS,
	HEARTBEAT_NS = 10 * NS_PER_MS,
	REMOVAL_NS = 100 * NS_PER_MS,
	ALLOWANCE_NS = 150 * NS_PER_MS,
	MAX_DEBT_NS = 30 * NS_PER_MS,
	MAX_STRETCH = 8,
	WORKER_NICENESS = -10,
	/* A thread blocks all signals for a moment whenever it starts another. */
	LASTING_REFUSALS = 3,
	MAX_WAITING_SAMPLES = 1 << 14,
	REMEMBERED_CACHES = 64,
};

typedef struct {
	pid_t pid;
	uint64_t address;
} ProcessAddress;

struct Controller {
	ControllerOptions options;
	GThread *supervisor;
	Census *census;
	GRand *random;
	GHashTable *refusals;
	BurstTotals totals;
	int inherited_filters;
	int64_t start_ns;
	uint64_t start_ticks;
	double lot;
	CensusThread *last_thread; /* Set until its burst is settled. */
	BurstResult last_result;
	int64_t earlier_workers_ns; /* CPU time, like the next. */
	int64_t forfeited_ns;
	int64_t removal_deadline_ns;
	timer_t heartbeat;

	GMutex lock; /* Guards the rest. */
	GCond wake;
	bool is_stopping;
	GArray *samples;                          /* ProcessAddress */
	ProcessAddress caches[REMEMBERED_CACHES]; /* Where the latest bursts ran. */
	unsigned next_cache;
};

static int64_t thread_cpu_ns(void)
{
	struct timespec used;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
	return used.tv_sec * NS_PER_S + used.tv_nsec;
}

/* Sleeps for a random time around `mean_ns`. False if the controller is to stop. */
static bool pause_about(Controller *controller, int64_t mean_ns)
{
	int64_t end_us =
		g_get_monotonic_time() + mean_ns * g_rand_double_range(controller->random, 0.5, 1.5) / NS_PER_US;
	g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&controller->lock);
	while (!controller->is_stopping && g_cond_wait_until(&controller->wake, &controller->lock, end_us))
		;
	return !controller->is_stopping;
}

static Space *space_of(Controller *controller, CensusProcess *process)
{
	if (!process->space)
		process->space = space_new(process->pid, controller->options.modules,
		                           (SpaceOptions){ .prefill = controller->options.prefill });
	return process->space;
}

bool controller_note_sample(Controller *controller, pid_t pid, uint64_t address)
{
	g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&controller->lock);
	for (size_t i = 0; i < REMEMBERED_CACHES; i++)
		if (controller->caches[i].pid == pid && code_cache_spans(controller->caches[i].address, address))
			return false;
	ProcessAddress sample = { pid, address };
	if (controller->samples->len < MAX_WAITING_SAMPLES)
		g_array_append_val(controller->samples, sample);
	return true;
}

static void remember_cache(Controller *controller, const CensusProcess *process)
{
	ProcessAddress cache = { process->pid, space_cache_address(process->space) };
	g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&controller->lock);
	for (size_t i = 0; i < REMEMBERED_CACHES; i++)
		if (controller->caches[i].pid == cache.pid && controller->caches[i].address == cache.address)
			return;
	controller->caches[controller->next_cache++ % REMEMBERED_CACHES] = cache;
}

static void take_samples(Controller *controller)
{
	g_mutex_lock(&controller->lock);
	g_autoptr(GArray) samples = controller->samples;
	controller->samples = g_array_new(false, false, sizeof(ProcessAddress));
	g_mutex_unlock(&controller->lock);
	for (guint i = 0; i < samples->len; i++) {
		const ProcessAddress *sample = &g_array_index(samples, ProcessAddress, i);
		CensusProcess *process = census_add(controller->census, sample->pid);
		if (process)
			space_want(space_of(controller, process), sample->address);
	}
}

static double cpu_share(const ControllerOptions *options)
{
	return 1.4 * options->burst_ns / options->period_ns;
}

/* How far our own CPU time is below its budget: an allowance for warming up, and then a share of the time. */
static int64_t spare_cpu_ns(Controller *controller)
{
	int64_t budget_ns =
		(monotonic_ns() - controller->start_ns) * cpu_share(&controller->options) - controller->forfeited_ns;
	int64_t spare_ns = ALLOWANCE_NS + budget_ns - (controller->earlier_workers_ns + thread_cpu_ns());
	int64_t kept_ns = CLAMP(spare_ns, -MAX_DEBT_NS, ALLOWANCE_NS);
	controller->forfeited_ns += spare_ns - kept_ns;
	return kept_ns;
}

/* Code that is known to run would have to be translated anyway, and with a thread waiting. Guesses get what is spare.
 */
static void prefill(Controller *controller)
{
	int64_t start_ns = monotonic_ns(), guessing_ns = spare_cpu_ns(controller) - ALLOWANCE_NS / 2;
	const GPtrArray *processes = census_processes(controller->census);
	for (guint i = 0; i < processes->len; i++) {
		Space *space = ((CensusProcess *)processes->pdata[i])->space;
		for (int64_t spent_ns = 0; space && spent_ns < ALLOWANCE_NS; spent_ns = monotonic_ns() - start_ns)
			if (!space_prefill(space, spent_ns < guessing_ns))
				break;
	}
}

static void set_heartbeat(Controller *controller, long interval_ns)
{
	timer_settime(controller->heartbeat, 0, &(struct itimerspec){ { 0, interval_ns }, { 0, interval_ns } }, NULL);
}

static BurstPlan plan_burst(Controller *controller)
{
	return (BurstPlan){
		.length_ns = controller->options.burst_ns,
		.delay_ns = MIN_DELAY_NS * g_rand_double_range(controller->random, 1, 2),
		.patience_ns = PATIENCE_NS,
		.inherited_filters = controller->inherited_filters,
		.ns_per_tick = (double)(monotonic_ns() - controller->start_ns) /
		               (thread_read_ticks() - controller->start_ticks),
	};
}

/*
 * Bursts start evenly in native time, so each stands for the time since the last. Its counts are scaled by that time
 * over what the burst's own work would have taken natively.
 */
static void report_counts(Controller *controller, const CensusThread *thread, const BurstResult *result,
                          int64_t user_ns)
{
	GArray *edges = space_take_edges(thread->process->space);
	BurstCounts counts = {
		.pid = thread->process->pid,
		.tid = thread->tid,
		.time_ns = result->start_ns,
		.edges = (Edge *)edges->data,
		.edge_count = edges->len,
	};
	counts.scale = user_ns / slowdown_native_ns(counts.edges, counts.edge_count, result->translated_ns);
	controller->options.on_burst(&counts, controller->options.data);
	g_array_set_size(edges, 0);
	controller->totals.burst_count++;
	controller->totals.translated_ns += result->translated_ns;
}

static void settle(Controller *controller, CensusThread *thread, const BurstResult *result)
{
	BurstTotals *totals = &controller->totals;
	int64_t user_ns = thread->owed_ns * thread->user_share;
	if (result->outcome == BURST_MISSED)
		return;
	if (result->outcome == BURST_DONE) {
		report_counts(controller, thread, result, user_ns);
		double lost =
			result->lacked_code ? 1 - (double)result->translated_ns / controller->options.burst_ns : 0;
		int64_t unready_ns = user_ns * MAX(lost, 0);
		totals->unready_ns += unready_ns;
		totals->covered_ns += user_ns - unready_ns;
	} else if (result->outcome == BURST_REFUSED) {
		totals->refused_ns += user_ns;
	} else {
		totals->untranslatable_ns += user_ns;
	}
	totals->kernel_ns += thread->owed_ns - user_ns;
	thread->owed_ns = 0;
}

static BurstResult burst_thread(Controller *controller, CensusThread *thread)
{
	CensusProcess *process = thread->process;
	g_autoptr(GError) refusal = NULL;
	BurstPlan plan = plan_burst(controller);
	set_heartbeat(controller, HEARTBEAT_NS);
	BurstResult result = burst_run(space_of(controller, process), process->pid, thread->tid, &plan, &refusal);
	set_heartbeat(controller, 0);
	remember_cache(controller, process);
	thread->refusals = refusal ? thread->refusals + 1 : 0;
	if (refusal && thread->refusals < LASTING_REFUSALS)
		result.outcome = BURST_MISSED;
	else if (refusal && g_hash_table_add(controller->refusals, g_strdup(refusal->message)))
		controller->options.on_refusal(process->pid, refusal->message, controller->options.data);
	return result;
}

/* Only a thread that is running at a random moment is at a random point of its work. */
static CensusThread *find_running_thread(Controller *controller)
{
	take_samples(controller);
	census_update(controller->census);
	/* Steps of the golden ratio spread the draws more evenly than chance would. */
	controller->lot = fmod(controller->lot + (sqrt(5) - 1) / 2, 1);
	CensusThread *thread = census_draw(controller->census, controller->lot);
	if (!thread || thread->process->cpu_ns < MIN_PROCESS_CPU_NS)
		return NULL;
	/* A target that is mostly idle gets fewer bursts, so that they slow its work no more than a busy one's. */
	if (thread->owed_ns < controller->options.period_ns / 2 && !controller->last_result.lacked_code)
		return NULL;
	for (unsigned polls = 0; !census_is_running(thread); polls++)
		if (polls == POLLS_PER_PERIOD ||
		    !pause_about(controller, controller->options.period_ns / POLLS_PER_PERIOD))
			return NULL;
	return thread;
}

/* Returns false once a thread can only be detached by the end of ours. */
static bool take_turn(Controller *controller)
{
	CensusThread *thread = find_running_thread(controller);
	if (!thread)
		return true;
	controller->last_thread = thread;
	controller->last_result = burst_thread(controller, thread);
	return !controller->last_result.is_still_attached;
}

/* The work after a burst, which must wait until its thread is detached. Returns the pause before the next. */
static int64_t finish_turn(Controller *controller)
{
	const ControllerOptions *options = &controller->options;
	const BurstResult *result = &controller->last_result;
	bool is_cold = controller->last_thread && result->lacked_code;
	if (controller->last_thread)
		settle(controller, g_steal_pointer(&controller->last_thread), result);
	prefill(controller);

	int64_t spare_ns = spare_cpu_ns(controller);
	if (spare_ns > 0)
		return is_cold ? options->period_ns / POLLS_PER_PERIOD : options->period_ns;
	double repayment_ns = -spare_ns / cpu_share(options);
	return CLAMP(repayment_ns, options->period_ns, MAX_STRETCH * options->period_ns);
}

/* A process none of whose threads runs keeps an empty mapping. Returns like take_turn(). */
static bool remove_caches(Controller *controller)
{
	if (!controller->removal_deadline_ns)
		controller->removal_deadline_ns = monotonic_ns() + REMOVAL_NS;
	for (bool any_left = true; any_left && monotonic_ns() < controller->removal_deadline_ns;) {
		census_update(controller->census);
		any_left = false;
		const GPtrArray *processes = census_processes(controller->census);
		for (guint i = 0; i < processes->len; i++) {
			CensusProcess *process = processes->pdata[i];
			if (!process->space || !space_cache_address(process->space))
				continue;
			CensusThread *thread = census_find_running(process);
			BurstPlan plan = plan_burst(controller);
			set_heartbeat(controller, HEARTBEAT_NS);
			if (thread &&
			    burst_remove_cache(process->space, process->pid, thread->tid, &plan).is_still_attached)
				return false;
			any_left |= space_cache_address(process->space) != 0;
		}
		if (any_left)
			g_usleep(NS_PER_MS / NS_PER_US);
	}
	return true;
}

static bool work(Controller *controller)
{
	for (;;) {
		if (!pause_about(controller, finish_turn(controller)))
			return remove_caches(controller);
		if (!take_turn(controller))
			return false;
	}
}

static void ignore_signal(G_GNUC_UNUSED int signal)
{
}

/* Returns NULL if another worker must take over. */
static gpointer run_worker(gpointer data)
{
	Controller *controller = data;
	/* On a busy machine, a stopped thread would otherwise wait for our turn on a CPU. */
	setpriority(PRIO_PROCESS, gettid(), WORKER_NICENESS);
	sigset_t all_but_heartbeat;
	sigfillset(&all_but_heartbeat);
	sigdelset(&all_but_heartbeat, SIGRTMIN);
	pthread_sigmask(SIG_SETMASK, &all_but_heartbeat, NULL);
	struct sigevent event = { .sigev_notify = SIGEV_THREAD_ID,
		                  .sigev_signo = SIGRTMIN,
		                  ._sigev_un._tid = gettid() };
	if (timer_create(CLOCK_MONOTONIC, &event, &controller->heartbeat) < 0) {
		controller->options.on_refusal(controller->options.pid, "no timer is left for whyslow",
		                               controller->options.data);
		return controller;
	}
	bool is_done = work(controller);
	timer_delete(controller->heartbeat);
	controller->earlier_workers_ns += thread_cpu_ns();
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
	const char *obstacle = burst_obstacle(&status, 0);
	if (obstacle)
		return fail(error, "process %d is left alone: %s", pid, obstacle);
	return !status.tracer || fail(error, "process %d is left alone: process %d is tracing it", pid, status.tracer);
}

Controller *controller_start(const ControllerOptions *options)
{
	ThreadStatus own = { 0 };
	task_read_status(getpid(), getpid(), &own);
	sigaction(SIGRTMIN, &(struct sigaction){ .sa_handler = ignore_signal }, NULL);

	Controller *controller = g_new(Controller, 1);
	*controller = (Controller){
		.options = *options,
		.census = census_new(options->pid, options->is_attached),
		.random = g_rand_new(),
		.refusals = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
		.inherited_filters = options->is_attached ? 0 : own.seccomp_filters,
		.start_ns = monotonic_ns(),
		.start_ticks = thread_read_ticks(),
		.samples = g_array_new(false, false, sizeof(ProcessAddress)),
	};
	g_mutex_init(&controller->lock);
	g_cond_init(&controller->wake);
	controller->supervisor = g_thread_new("bursts", supervise, controller);
	return controller;
}

BurstTotals controller_stop(Controller *controller)
{
	g_mutex_lock(&controller->lock);
	controller->is_stopping = true;
	g_cond_signal(&controller->wake);
	g_mutex_unlock(&controller->lock);
	if (controller->supervisor)
		g_thread_join(g_steal_pointer(&controller->supervisor));
	controller->totals.cpu_ns = census_cpu_ns(controller->census);
	return controller->totals;
}

void controller_free(Controller *controller)
{
	controller_stop(controller);
	census_free(controller->census);
	g_rand_free(controller->random);
	g_hash_table_unref(controller->refusals);
	g_array_unref(controller->samples);
	g_mutex_clear(&controller->lock);
	g_cond_clear(&controller->wake);
	g_free(controller);
}
