#include "view/words/mechanisms.h"

#include "view/words/phrases.h"

const char *phrase_cure(Mechanism mechanism)
{
	static const char *const cures[MECHANISM_COUNT] = {
		[MECHANISM_TINY_CALLS] = "Buffer them.",
		[MECHANISM_PAGE_FAULTS] = "Reuse the memory, or use huge pages.",
		[MECHANISM_EXCEPTIONS] = "Test for the common case, and throw only for the rare one.",
		[MECHANISM_COLLECTION] = "Allocate less, or let the heap grow further between collections.",
		[MECHANISM_LOADING] = "Load only what is needed, and only once.",
		[MECHANISM_CACHE_LINE] = "Give each thread its own data, on a cache line of its own.",
		[MECHANISM_SPINNING] = "Block after a short spin.",
		[MECHANISM_DISK] = "Do it less often, in larger batches.",
		[MECHANISM_TIMEOUT] = "Find out why the peer does not answer, or stop asking it.",
		[MECHANISM_LOCK] = "Hold it for less time, or split it.",
		[MECHANISM_STARVATION] = "Use a lock that is fair, or that prefers writers.",
		[MECHANISM_HERD] = "Wake one thread for each piece of work.",
		[MECHANISM_ROUND_TRIPS] = "Ask for many items at once.",
		[MECHANISM_POOL] = "Give the pool more threads, or wait without holding one.",
		[MECHANISM_PROCESSES] = "Give each one many items.",
		[MECHANISM_NAGLE] = "Write each message in one call, or set TCP_NODELAY.",
		[MECHANISM_CLOSED_WINDOW] = "Record the reader too, to see why it is slow.",
		[MECHANISM_ACCEPT_QUEUE] = "Raise the backlog of listen, or accept sooner.",
		[MECHANISM_QUOTA] = "Raise cpu.max, or the container's CPU limit.",
		[MECHANISM_AFFINITY] = "Widen the mask.",
		[MECHANISM_WAKE_UPS] = "Hand over more work with each wake-up.",
	};
	return cures[mechanism];
}

const char *phrase_work(Mechanism mechanism)
{
	static const char *const phrases[MECHANISM_COUNT] = {
		[MECHANISM_PAGE_FAULTS] = "page faults",
		[MECHANISM_EXCEPTIONS] = "throwing exceptions",
		[MECHANISM_COLLECTION] = "garbage collection",
		[MECHANISM_LOADING] = "importing and loading code",
		[MECHANISM_SPINNING] = "spinning",
	};
	return phrases[mechanism];
}

static void say_threads(GString *text, uint32_t count, const char *name)
{
	SAY(text, "%s %s%sthread%s", format_count(count).text, name ?: "", name ? " " : "", count == 1 ? "" : "s");
}

static void say_herd(GString *text, const Timeline *timeline, const WaitSite *site)
{
	g_string_append(text, " This is a herd: each call");
	if (site->release_stack >= STACK_FIRST_FREE) {
		g_string_append(text, " from ");
		say_place(text, timeline, site->release_stack);
	}
	SAY(text, " wakes %.0f threads in ", site->batch);
	say_place(text, timeline, site->stack);
	SAY(text, ", and %s of them sleep again with nothing done.",
	    format_share(site->futile_share * (site->batch - 1), site->batch).text);
}

static void say_pool(GString *text, const WaitSite *site)
{
	SAY(text, " On average %.0f of ", site->queue_length);
	say_threads(text, site->threads, site->thread);
	g_string_append(text, " queue there for only ");
	say_threads(text, site->blockers, site->blocker);
	g_string_append(text, ", a pool that is saturated.");
}

void say_spawns(GString *text, const Spawns *spawns)
{
	if (2 * spawns->threads > spawns->count)
		SAY(text, "%s short threads", format_count(spawns->count).text);
	else
		SAY(text, "%s short processes, such as %s", format_count(spawns->count).text, spawns->child);
}

void say_evidence(GString *text, const Timeline *timeline, const Diagnosis *diagnosis)
{
	static const char *const fixed[MECHANISM_COUNT] = {
		[MECHANISM_STARVATION] = "It starves: threads that come later overtake it.",
		[MECHANISM_NAGLE] = "Meanwhile Nagle's rule holds back what was sent last, until a delayed ACK comes.",
		[MECHANISM_CLOSED_WINDOW] = "The peer's window is closed, because it does not read.",
		[MECHANISM_ACCEPT_QUEUE] =
			"The server's accept queue is full, so it drops the SYN until that is retransmitted.",
		[MECHANISM_RETRANSMISSION] = "Packets are lost and retransmitted on that connection.",
	};
	const WaitSite *site = diagnosis->site;
	if (diagnosis->mechanism == MECHANISM_RETRANSMISSION && site &&
	    timeline_wait(timeline, site->wait)->mechanism == WAIT_CONNECT)
		g_string_append(text, " Its SYN is retransmitted. Either the server's accept queue is full, which 'ss "
		                      "-ltn' there shows, or packets are lost.");
	else if (fixed[diagnosis->mechanism])
		SAY(text, " %s", fixed[diagnosis->mechanism]);
	else if (diagnosis->mechanism == MECHANISM_HERD)
		say_herd(text, timeline, site);
	else if (diagnosis->mechanism == MECHANISM_POOL)
		say_pool(text, site);
	else if (diagnosis->mechanism == MECHANISM_ROUND_TRIPS)
		SAY(text, " It makes %s round trips in all, and waits %s for each.", format_count(site->waits).text,
		    phrase_time(site->ns / (double)site->waits).text);
	if (diagnosis->mechanism == MECHANISM_PROCESSES) {
		g_string_append(text, " In all it starts ");
		say_spawns(text, diagnosis->spawns);
		g_string_append_c(text, '.');
	}
}

void say_holder_priority(GString *text, const Timeline *timeline, const char *holder)
{
	const Thread *thread = thread_named(timeline, holder);
	int32_t nice = thread ? trace_thread(timeline->trace, thread->id)->settings.nice : 0;
	if (nice > 0)
		SAY(text, " The holder runs at nice %d, so this is a priority inversion.", nice);
}
