/* What a place's CPU time is: syscalls, page faults, exceptions or a shared cache line, and how many. */
#include "findings/sources.h"
#include "findings/vote.h"

enum {
	CACHE_LINE_SHIFT = 6
};

static bool counts_as(const StackTraits *traits, UsageKind kind)
{
	if (kind == USAGE_PAGE_FAULTS)
		return traits->work == WORK_PAGE_FAULT;
	/* The kernel's counters leave out the calls that only sockets have. */
	return traits->work == WORK_SYSCALL && strstr(traits->syscall, kind == USAGE_READS ? "read" : "write");
}

/* The kernel counts by thread. The place gets the share that it has of the thread's samples in such calls. */
static double count_usage(const Timeline *timeline, const Rollup *place, UsageKind kind, double *bytes)
{
	g_autofree double *shares = g_new0(double, timeline->thread_count);
	for (const Thread *thread = timeline->threads; thread < timeline->threads + timeline->thread_count; thread++) {
		double all = 0, here = 0;
		for (const Sample *sample = thread->samples;
		     thread->selected && sample < thread->samples + thread->sample_count; sample++) {
			bool counts = counts_as(stack_traits(timeline, sample->stack), kind);
			all += counts;
			here += counts && rollup_covers(timeline, place, sample->stack);
		}
		shares[thread->id] = all ? here / all : 0;
	}
	double count = 0;
	for (guint i = 0; i < timeline->usage->len; i++) {
		const Event *event = &g_array_index(timeline->usage, Event, i);
		count += event->detail == kind ? shares[event->thread] * event->count : 0;
		*bytes += event->detail == kind ? shares[event->thread] * (double)event->value : 0;
	}
	return count;
}

static const StackTraits *traits_of(const Timeline *timeline, const RollupItem *item)
{
	return stack_traits(timeline, item->seen);
}

static void find_syscall(const Timeline *timeline, Finding *finding)
{
	g_auto(Vote) syscalls = { 0 }, objects = { 0 };
	const Rollup *place = finding->place;
	for (guint i = 0; i < place->items->len; i++) {
		const RollupItem *item = &g_array_index(place->items, RollupItem, i);
		if (traits_of(timeline, item)->work == WORK_SYSCALL)
			vote_add(&syscalls, traits_of(timeline, item)->syscall, 0, traits_of(timeline, item)->syscall,
			         item->ns);
	}
	finding->cpu.syscall = syscalls.winner;
	finding->cpu.syscall_ns = syscalls.winner_ns;
	double samples = 0;
	for (guint i = 0; syscalls.winner && i < timeline->sampled_objects->len; i++) {
		const Event *event = &g_array_index(timeline->sampled_objects, Event, i);
		if (stack_traits(timeline, event->stack)->syscall == syscalls.winner &&
		    rollup_covers(timeline, place, event->stack)) {
			vote_add(&objects, NULL, event->value, event, 1);
			samples++;
		}
	}
	if (objects.winner && 2 * objects.winner_ns > samples)
		finding->object = ((const Event *)objects.winner)->value;
}

static void count_tiny_calls(const Timeline *timeline, Finding *finding)
{
	const char *syscall = finding->cpu.syscall;
	double bytes = 0, count = 0;
	if (strstr(syscall, "read") || strstr(syscall, "write"))
		count = count_usage(timeline, finding->place, strstr(syscall, "read") ? USAGE_READS : USAGE_WRITES,
		                    &bytes);
	finding->count = (uint64_t)count;
	finding->cpu.bytes_each = bytes / MAX(count, 1);
	if (count >= 1 && finding->cpu.bytes_each < TINY_CALL_BYTES)
		finding->mechanism = MECHANISM_TINY_CALLS;
}

static const char *find_returner(const Timeline *timeline, double fault_ns)
{
	g_auto(Vote) calls = { 0 };
	for (const Thread *thread = timeline->threads; thread < timeline->threads + timeline->thread_count; thread++) {
		for (const Sample *sample = thread->samples;
		     thread->selected && sample < thread->samples + thread->sample_count; sample++) {
			const StackTraits *traits = stack_traits(timeline, sample->stack);
			if (traits->syscall_kind == SYSCALL_MEMORY && traits->has_own_code && traits->entry &&
			    strcmp(traits->syscall, "mmap") != 0)
				vote_add(&calls, traits->entry, 0, traits->entry, sample->weight_ns);
		}
	}
	return calls.winner_ns >= LEAST_UNMAPPING * fault_ns ? calls.winner : NULL;
}

static const Object *memory_of(const Timeline *timeline, const Event *sample)
{
	const Object *object = trace_object(timeline->trace, sample->value);
	return object->kind == OBJECT_MEMORY ? object : NULL;
}

/* Finds the place's busiest cache line, and then everybody who uses that, from anywhere. */
static void find_sharers(const Timeline *timeline, Finding *finding)
{
	const Event *samples = (const Event *)timeline->sampled_objects->data,
		    *end = samples + timeline->sampled_objects->len;
	g_auto(Vote) lines = { 0 };
	for (const Event *sample = samples; sample < end; sample++) {
		const Object *memory = memory_of(timeline, sample);
		if (memory && rollup_covers(timeline, finding->place, sample->stack))
			vote_add(&lines, GSIZE_TO_POINTER(memory->id >> CACHE_LINE_SHIFT), memory->pid, sample, 1);
	}
	if (!lines.winner)
		return;
	const Object *busiest = memory_of(timeline, lines.winner);
	g_auto(IdTable) threads = { 0 }, users = { 0 };
	bool word_is_shared = false;
	for (const Event *sample = samples; sample < end; sample++) {
		const Object *memory = memory_of(timeline, sample);
		if (!memory || memory->pid != busiest->pid ||
		    memory->id >> CACHE_LINE_SHIFT != busiest->id >> CACHE_LINE_SHIFT)
			continue;
		id_table_set(&threads, sample->thread, 0, 1);
		word_is_shared |= id_table_intern(&users, 0, memory->id, sample->thread) != sample->thread;
	}
	if (threads.count < 2)
		return;
	finding->mechanism = MECHANISM_CACHE_LINE;
	finding->object = ((const Event *)lines.winner)->value;
	finding->cpu.sharers = threads.count;
	finding->cpu.false_sharing = !word_is_shared;
}

void finding_explain_cpu(const Summary *summary, Finding *finding)
{
	const Timeline *timeline = summary->timeline;
	const Rollup *place = finding->place;
	finding->mechanism = diagnose_work(place->work_ns, place->ns);
	if (finding->mechanism == MECHANISM_PAGE_FAULTS) {
		finding->count = (uint64_t)count_usage(timeline, place, USAGE_PAGE_FAULTS, &(double){ 0 });
		finding->cpu.returner = find_returner(timeline, place->work_ns[WORK_PAGE_FAULT]);
	}
	if (finding->mechanism != MECHANISM_CPU)
		return;
	if (place->work_ns[WORK_ATOMIC] >= DOMINANT_SHARE * place->ns) {
		find_sharers(timeline, finding);
		return;
	}
	find_syscall(timeline, finding);
	if (finding->cpu.syscall_ns >= DOMINANT_SHARE * place->ns)
		count_tiny_calls(timeline, finding);
}
