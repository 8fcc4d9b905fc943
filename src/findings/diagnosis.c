#include "findings/diagnosis.h"

#include "findings/thresholds.h"

typedef struct {
	Chain chain;
	const Timeline *timeline;
	const Patterns *patterns;
	BlameId on_path;
	Blame leaf;
	StackTraits traits; /* Of the leaf. */
} Case;

static const Wait *wait_of(const Case *it, BlameId link)
{
	return timeline_wait(it->timeline, blame_get(it->chain.blames, link)->wait);
}

static Mechanism mechanism_of_socket(SocketState state)
{
	return state & SOCKET_ACCEPT_QUEUE_FULL ? MECHANISM_ACCEPT_QUEUE
	       : state & SOCKET_WINDOW_CLOSED   ? MECHANISM_CLOSED_WINDOW
	       : state & SOCKET_RETRANSMITTED   ? MECHANISM_RETRANSMISSION
	                                        : MECHANISM_NAGLE;
}

/* Whether the leaf is the price of passing a message, and not the work that the message asks for. */
static bool is_trip(const Case *it, const WaitSite *site)
{
	if (site->waits < 2 * (uint64_t)blames_requests(it->chain.blames))
		return false;
	State state = it->leaf.state;
	SyscallKind call = it->traits.syscall_kind;
	bool passes = call == SYSCALL_FUTEX || call == SYSCALL_POLL || call == SYSCALL_INPUT || call == SYSCALL_OUTPUT;
	if (state == STATE_RUNNING)
		return it->traits.work == WORK_KERNEL || (it->traits.work == WORK_SYSCALL && passes) ||
		       it->traits.primitive != WAIT_FUTEX;
	return state == STATE_RUNNABLE || state == STATE_NETWORK || state == STATE_OUTSIDE || state == STATE_UNKNOWN;
}

/* Whether the leaf is the price of a process, for the link that started it or for one beneath that. */
static bool is_process_cost(const Case *it, BlameId parent, const Spawns *spawns)
{
	if (it->leaf.state != STATE_RUNNING && it->leaf.state != STATE_RUNNABLE)
		return false;
	/* A place that waits about once for each is where the parent collects their results. */
	const WaitSite *site = patterns_site(it->patterns, it->leaf.stack, it->leaf.wait);
	bool collects = site && wait_of(it, it->on_path)->state == STATE_THREAD && site->sleeps <= 2 * spawns->count &&
	                2 * site->blockers >= site->sleeps;
	if (it->traits.in_loader || it->traits.syscall_kind == SYSCALL_SPAWN || collects)
		return true;
	return parent != it->on_path && (!it->traits.has_own_code || it->traits.work == WORK_PAGE_FAULT ||
	                                 it->traits.work == WORK_KERNEL || it->traits.syscall_kind == SYSCALL_MEMORY);
}

static bool explain_by_link(const Case *it, BlameId link, Diagnosis *found)
{
	const Blame *blame = blame_get(it->chain.blames, link);
	const Wait *wait = wait_of(it, link);
	const WaitSite *site = patterns_site(it->patterns, blame->stack, blame->wait);
	const Spawns *spawns = patterns_spawns(it->patterns, blame->thread);
	Pattern pattern = site ? site->pattern : PATTERN_NONE;
	/* A closed window is only the messenger when the reader is recorded and at work. */
	bool peer_works = wait->socket == SOCKET_WINDOW_CLOSED && link != it->on_path;
	*found = (Diagnosis){ MECHANISM_COUNT, link, site, NULL };
	if (wait->socket && !peer_works)
		found->mechanism = mechanism_of_socket(wait->socket);
	else if (wait->lock)
		found->mechanism = pattern == PATTERN_STARVED ? MECHANISM_STARVATION : MECHANISM_LOCK;
	else if (spawns && is_process_cost(it, link, spawns))
		*found = (Diagnosis){ MECHANISM_PROCESSES, link, NULL, spawns };
	else if (pattern == PATTERN_POOL && it->leaf.state > STATE_THROTTLED)
		found->mechanism = MECHANISM_POOL;
	else if (pattern == PATTERN_ROUND_TRIPS && is_trip(it, site))
		found->mechanism = MECHANISM_ROUND_TRIPS;
	else if (wait->mechanism == WAIT_REPLY && it->leaf.state > STATE_THROTTLED &&
	         wait_of(it, it->on_path)->purpose == PURPOSE_IDLE)
		found->mechanism = MECHANISM_REPLY; /* Each end waits for the other, so the network has it. */
	return found->mechanism != MECHANISM_COUNT;
}

/* The outermost explanation wins, because that is where the program can do without the wait. */
static bool explain_by_waits(const Case *it, BlameId link, Diagnosis *found)
{
	return link && (explain_by_waits(it, blame_get(it->chain.blames, link)->waiter, found) ||
	                explain_by_link(it, link, found));
}

/* Of the function in which the time was spent: the leaf's, or that of the thread that has its CPU. */
static bool explain_by_function(const Case *it, Pattern pattern, Diagnosis *found)
{
	for (BlameId link = it->chain.id; link; link = link == it->on_path ? 0 : it->on_path) {
		const WaitSite *site =
			patterns_site_of_function(it->patterns, blame_get(it->chain.blames, link)->stack);
		if (site && site->pattern == pattern && (pattern == PATTERN_HERD || is_trip(it, site))) {
			*found = (Diagnosis){ pattern == PATTERN_HERD ? MECHANISM_HERD : MECHANISM_ROUND_TRIPS, link,
				              site, NULL };
			return true;
		}
	}
	return false;
}

const Thread *thread_named(const Timeline *timeline, const char *name)
{
	for (const Thread *thread = timeline->threads; thread < timeline->threads + timeline->thread_count; thread++) {
		bool has_it = thread->name == name;
		for (uint32_t i = 0; i < thread->former_name_count; i++)
			has_it |= timeline_name(timeline, thread->former_names[i].name) == name;
		if (has_it && !thread->outside)
			return thread;
	}
	return NULL;
}

static Mechanism mechanism_of_wait(const Wait *wait)
{
	if (wait->state == STATE_DISK || wait->state == STATE_PAGE_FAULT)
		return MECHANISM_DISK;
	if (wait->purpose == PURPOSE_SLEEP)
		return MECHANISM_SLEEP;
	if (wait->purpose != PURPOSE_STALL)
		return wait->purpose == PURPOSE_PACING ? MECHANISM_PACING : MECHANISM_IDLE;
	if (wait->mechanism == WAIT_REPLY || wait->mechanism == WAIT_CONNECT)
		return wait->timed_out ? MECHANISM_TIMEOUT : MECHANISM_REPLY;
	return MECHANISM_BLOCKED;
}

static Diagnosis explain_by_leaf(const Case *it)
{
	const Blame *last = chain_last(it->chain);
	const Wait *wait = wait_of(it, it->on_path);
	Diagnosis found = { MECHANISM_CPU, it->chain.id, patterns_site(it->patterns, it->leaf.stack, it->leaf.wait),
		            NULL };
	/* Waiting for a CPU that another thread of the program uses is the fault of what that thread runs. */
	if (it->leaf.state == STATE_RUNNING || (it->leaf.state == STATE_RUNNABLE && last->rival && last->stack))
		return found;
	found.link = it->on_path;
	if (it->leaf.state == STATE_THROTTLED)
		found.mechanism = MECHANISM_QUOTA;
	else if (it->leaf.state == STATE_RUNNABLE && last->rival)
		found.mechanism = MECHANISM_RIVALS;
	else if (it->leaf.state == STATE_RUNNABLE &&
	         (wait->state == STATE_THREAD || (wait->purpose != PURPOSE_STALL && wait->purpose != PURPOSE_SLEEP)))
		found.mechanism = MECHANISM_WAKE_UPS;
	else
		found.mechanism = mechanism_of_wait(wait);
	return found;
}

Diagnosis diagnose_chain(Chain chain)
{
	Case it = { chain, blames_timeline(chain.blames), blames_patterns(chain.blames),
		    .on_path = chain_on_path(chain) };
	it.leaf = *blame_get(chain.blames, it.on_path);
	it.traits = *stack_traits(it.timeline, it.leaf.stack);
	Diagnosis by_leaf = explain_by_leaf(&it), found;
	if (by_leaf.mechanism == MECHANISM_QUOTA)
		return by_leaf;
	if (by_leaf.mechanism != MECHANISM_RIVALS && explain_by_function(&it, PATTERN_HERD, &found))
		return found;
	/* Other programs delay everything alike, but a holder that they delay makes all its waiters wait. */
	if (explain_by_waits(&it, it.on_path, &found) &&
	    (by_leaf.mechanism != MECHANISM_RIVALS || found.mechanism == MECHANISM_LOCK))
		return found;
	return by_leaf.mechanism != MECHANISM_RIVALS && explain_by_function(&it, PATTERN_ROUND_TRIPS, &found) ? found
	                                                                                                      : by_leaf;
}

Mechanism diagnose_work(const double work_ns[WORK_COUNT], double ns)
{
	static const Mechanism mechanisms[WORK_COUNT] = {
		[WORK_PAGE_FAULT] = MECHANISM_PAGE_FAULTS, [WORK_EXCEPTION] = MECHANISM_EXCEPTIONS,
		[WORK_COLLECTION] = MECHANISM_COLLECTION,  [WORK_LOADING] = MECHANISM_LOADING,
		[WORK_SPIN] = MECHANISM_SPINNING,
	};
	for (Work work = 0; work < WORK_COUNT; work++)
		if (mechanisms[work] && ns && work_ns[work] / ns >= DOMINANT_SHARE)
			return mechanisms[work];
	return MECHANISM_CPU;
}

Diagnosis diagnose_theme(const Causes *causes, uint32_t theme)
{
	const Theme *whole = causes_theme(causes, theme);
	Diagnosis found = diagnose_chain(causes_at(causes, whole->main_cause)->example);
	if (found.mechanism == MECHANISM_CPU)
		found.mechanism = diagnose_work(whole->work_ns, whole->ns);
	return found;
}

const char *mechanism_name(Mechanism mechanism)
{
	static const char *const names[MECHANISM_COUNT] = {
		"cpu",        "tiny_calls", "page_faults",   "exceptions",   "collection",     "loading",
		"cache_line", "spinning",   "sleep",         "disk",         "reply",          "timeout",
		"blocked",    "lock",       "starvation",    "herd",         "round_trips",    "pool",
		"processes",  "nagle",      "closed_window", "accept_queue", "retransmission", "quota",
		"rivals",     "affinity",   "wake_ups",      "deadlock",     "hang",           "variation",
		"pacing",     "idle",
	};
	return names[mechanism];
}
