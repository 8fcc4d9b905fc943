#include "analysis/replay/script.h"

#include "analysis/replay/cues.h"
#include "analysis/replay/guards.h"
#include "analysis/replay/thresholds.h"
#include "timeline/search.h"
#include "timeline/slices.h"

typedef struct {
	LockId guard;
	uint32_t workload; /* Its latest, plus one. */
} OccupationNotes;

typedef struct {
	Script *script;
	const Timeline *timeline;
	size_t step_capacity;
	IdTable guards, occupation_ids;
	uint32_t (*recent)[OCCUPATION_KIND_COUNT]; /* By stack: the occupation that it last had. */
	GArray *notes;                             /* OccupationNotes, by occupation. */
	double *cpu_use_ns;
	uint32_t *turn_cursors; /* By CPU. */

	/* For the thread in hand. */
	const Thread *thread;
	Part *part;
	const Cue *cue, *end_cue;
	uint32_t next_signal;
	const Span *next_signalled; /* The span that awaits it, once that was looked for. */
	int32_t open_executions;
	LockId seen_hold; /* What the lock's turns show it to hold. */
	LockId held;      /* What its steps so far have acquired. */
	uint32_t join;    /* The occupation of its last wait for a child, whose fate a silent join shares. */
	int64_t join_end_ns;
} Writer;

static inline void add_step(Writer *writer, StepKind kind, double ns, uint32_t occupation, uint32_t target)
{
	Script *script = writer->script;
	if (script->step_count == writer->step_capacity) {
		writer->step_capacity *= 2;
		script->steps = g_renew(Step, script->steps, writer->step_capacity);
	}
	script->steps[script->step_count++] = (Step){ ns, occupation, kind, target };
}

static uint32_t find_occupation(Writer *writer, StackId stack, WaitId wait, OccupationKind kind)
{
	GArray *occupations = writer->script->occupations;
	uint32_t *id = &writer->recent[stack][kind];
	if (*id && g_array_index(occupations, Occupation, *id).wait == wait)
		return *id;
	*id = id_table_intern(&writer->occupation_ids, kind, (uint64_t)stack << 32 | wait, occupations->len);
	if (*id == occupations->len) {
		g_array_append_val(occupations, ((Occupation){ stack, wait, kind, 0 }));
		bool works = kind == OCCUPATION_RUNNING || kind == OCCUPATION_DELAYED;
		LockId guard = works ? guards_lock(&writer->guards, writer->timeline, stack, !wait) : 0;
		g_array_append_val(writer->notes, ((OccupationNotes){ guard, 0 }));
	}
	return *id;
}

/* Returns 0, which no change touches, for time that the choice of threads leaves out. */
static uint32_t occupy(Writer *writer, const Span *span, StackId stack, OccupationKind kind, int64_t ns)
{
	if (!writer->thread->selected ||
	    (writer->thread->partly_selected && !thread_selected_at(writer->timeline, writer->thread, span->start_ns)))
		return 0;
	uint32_t id = find_occupation(writer, stack, span_wait_id(span), kind);
	g_array_index(writer->script->occupations, Occupation, id).ns += (double)ns;
	if (kind != OCCUPATION_RUNNING && kind != OCCUPATION_DELAYED)
		return id;
	GArray *workloads = writer->script->workloads;
	uint32_t *workload = &g_array_index(writer->notes, OccupationNotes, id).workload;
	if (*workload <= writer->part->first_workload) {
		g_array_append_val(workloads, ((Workload){ id, 0 }));
		*workload = workloads->len;
	}
	g_array_index(workloads, Workload, *workload - 1).ns += (double)ns;
	return id;
}

static inline void hold(Writer *writer, LockId lock, uint32_t occupation)
{
	if (lock == writer->held)
		return;
	if (writer->held)
		add_step(writer, STEP_RELEASE, 0, 0, writer->held);
	if (lock)
		add_step(writer, STEP_ACQUIRE, 0, occupation, lock);
	writer->held = lock;
}

static double since_start(const Writer *writer, int64_t time_ns)
{
	return (double)(time_ns - writer->timeline->start_ns);
}

static void take_cue(Writer *writer, const Cue *cue)
{
	Script *script = writer->script;
	if (cue->kind == CUE_GATHER || cue->kind == CUE_JOIN || cue->kind == CUE_MAY_JOIN || cue->kind == CUE_BEGIN)
		hold(writer, 0, 0);
	writer->open_executions += (cue->kind == CUE_BEGIN) - (cue->kind == CUE_END);
	switch (cue->kind) {
	case CUE_SIGNAL:
		add_step(writer, STEP_SIGNAL, 0, 0, cue->id);
		break;
	case CUE_HOLD:
		writer->seen_hold = cue->id;
		break;
	case CUE_LET_GO:
		writer->seen_hold = writer->seen_hold == cue->id ? 0 : writer->seen_hold;
		hold(writer, writer->held == cue->id ? 0 : writer->held, 0);
		break;
	case CUE_GATHER:
	case CUE_JOIN:
		add_step(writer, STEP_WAIT, 0, cue->time_ns == writer->join_end_ns ? writer->join : 0, cue->id);
		break;
	case CUE_MAY_JOIN:
		add_step(writer, STEP_WAIT_ORDERED, 0, 0, cue->id);
		script->has_order = true;
		break;
	case CUE_BEGIN:
		add_step(writer, STEP_BEGIN, since_start(writer, executions_at(script->executions, cue->id)->start_ns),
		         0, cue->id);
		break;
	default:
		add_step(writer, STEP_END, 0, 0, cue->id);
	}
}

static inline void take_cues_before(Writer *writer, int64_t time_ns)
{
	for (; writer->cue < writer->end_cue && writer->cue->time_ns < time_ns; writer->cue++)
		take_cue(writer, writer->cue);
}

/* Adds running or a delay, cut at the cues that fall inside it. */
static void add_stretch(Writer *writer, StepKind kind, int64_t from_ns, int64_t to_ns, uint32_t occupation)
{
	Script *script = writer->script;
	bool ready = script_occupation(script, occupation)->kind == OCCUPATION_READY;
	LockId guard = g_array_index(writer->notes, OccupationNotes, occupation).guard;
	while (from_ns < to_ns) {
		take_cues_before(writer, from_ns + 1);
		int64_t end_ns = writer->cue < writer->end_cue ? MIN(writer->cue->time_ns, to_ns) : to_ns;
		hold(writer, writer->seen_hold ?: ready ? writer->held : guard, 0);
		Step *last = &script->steps[script->step_count - 1];
		if (last->kind == kind && last->occupation == occupation)
			last->ns += (double)(end_ns - from_ns);
		else
			add_step(writer, kind, (double)(end_ns - from_ns), occupation, 0);
		from_ns = end_ns;
	}
}

static void add_running(Writer *writer, const Span *span, Slices *slices)
{
	writer->cpu_use_ns[MIN(span->cpu, writer->timeline->cpu_count)] += (double)span_duration_ns(span);
	slices->at_ns = span->start_ns;
	slices->span = span - writer->thread->spans;
	for (Slice slice; slices->at_ns < span_end_ns(span) && slices_next(slices, &slice);)
		add_stretch(writer, STEP_RUN, slice.start_ns, slice.end_ns,
		            occupy(writer, span, slice.stack, OCCUPATION_RUNNING, slice.end_ns - slice.start_ns));
}

/* How long the CPU that the thread then got was not running the target. The replay makes the rest anew. */
static int64_t unexplained_ns(Writer *writer, const Span *ready)
{
	const Timeline *timeline = writer->timeline;
	if (ready->flags & SPAN_THROTTLED || span_duration_ns(ready) <= WAKE_UP_NS)
		return span_duration_ns(ready);
	if (ready[1].state != SPAN_RUNNING || ready[1].cpu >= timeline->cpu_count)
		return 0;
	const Cpu *cpu = &timeline->cpus[ready[1].cpu];
	int64_t ns = 0, until_ns = span_end_ns(ready);
	uint32_t begun = count_up_to(cpu->turns, sizeof(CpuTurn), cpu->turn_count, until_ns - 1,
	                             &writer->turn_cursors[ready[1].cpu]);
	for (uint32_t i = begun, seen = 0; i-- && until_ns > ready->start_ns; seen++) {
		/* A long queue of the target's own threads would otherwise be read once for each of them. */
		if (seen == MOST_TURNS_READ)
			return (int64_t)((double)ns * (double)span_duration_ns(ready) /
			                 (double)MAX(span_end_ns(ready) - until_ns, 1));
		ThreadId user = cpu->turns[i].thread;
		int64_t from_ns = MAX(cpu->turns[i].start_ns, ready->start_ns);
		ns += !user || user == THREAD_UNKNOWN || timeline->threads[user].outside ? until_ns - from_ns : 0;
		until_ns = from_ns;
	}
	return ns;
}

static void add_ready(Writer *writer, const Span *span)
{
	int64_t ns = unexplained_ns(writer, span);
	ns = CLAMP(ns, 0, span_duration_ns(span));
	writer->script->throttled_ns += span->flags & SPAN_THROTTLED ? (double)ns : 0;
	if (ns)
		add_stretch(writer, STEP_DELAY, span_end_ns(span) - ns, span_end_ns(span),
		            occupy(writer, span, span->stack, OCCUPATION_READY, ns));
}

static bool is_retried(const Writer *writer, const Span *span)
{
	for (span++; span < writer->thread->spans + writer->thread->span_count; span++)
		if (span->state == SPAN_BLOCKED)
			return span->retry;
	return false;
}

static bool brings_request(const Writer *writer, const Span *span)
{
	const Script *script = writer->script;
	const Cue *end = writer->cue + MIN(writer->end_cue - writer->cue, MOST_CUES_BEFORE_READ);
	for (const Cue *cue = writer->cue; script->arrivals_queue && cue < end; cue++) {
		int64_t arrival_ns = cue->kind == CUE_BEGIN ? executions_at(script->executions, cue->id)->start_ns : -1;
		if (arrival_ns >= span->start_ns && arrival_ns <= span_end_ns(span))
			return true;
	}
	return false;
}

static void add_wait_for_signal(Writer *writer, const Span *span)
{
	const Wait *wait = span_wait(writer->timeline, span);
	uint32_t occupation = occupy(writer, span, span->stack, OCCUPATION_AWAITING, span_duration_ns(span));
	/* A signal that waited for this later one could close a circle. */
	take_cues_before(writer, span_end_ns(span));
	hold(writer, 0, 0);
	bool resource = lock_is_resource(writer->timeline, wait->lock);
	StepKind kind = resource                                      ? STEP_WAIT_ORDERED
	                : span_stops_loop(writer->script, span)       ? STEP_WAIT_LOOP
	                : !wait->lock && brings_request(writer, span) ? STEP_WAIT_CLIENT
	                                                              : STEP_WAIT;
	add_step(writer, kind, (double)span_duration_ns(span), occupation, writer->next_signal++);
	if (kind == STEP_WAIT_CLIENT)
		add_step(writer, STEP_KEEP_TIME, since_start(writer, span_end_ns(span)), 0, 0);
	if (resource && !is_retried(writer, span))
		hold(writer, wait->lock, occupation);
	writer->script->has_order |= resource || kind == STEP_WAIT_LOOP;
	writer->part->awaited_ns += (double)span_duration_ns(span);
	writer->part->meets |= wait->mechanism == WAIT_BARRIER;
	if (wait->purpose == PURPOSE_JOIN) {
		writer->join = occupation;
		writer->join_end_ns = span_end_ns(span);
	}
}

/* Whether a wait timed out for want of the very signal that its thread gets later. */
static bool next_signal_would_end(Writer *writer, const Span *span)
{
	const Wait *wait = span_wait(writer->timeline, span);
	if (!wait->timed_out || !wait->object || wait->lock || wait->mechanism > WAIT_FUTEX)
		return false;
	const Span *end = writer->thread->spans + writer->thread->span_count, *next = MAX(writer->next_signalled, span);
	while (next < end && !(next->state == SPAN_BLOCKED && span_awaits_signal(writer->script, next)))
		next++;
	writer->next_signalled = next;
	return next < end && span_wait(writer->timeline, next)->object == wait->object;
}

static void add_doze(Writer *writer, const Span *span)
{
	take_cues_before(writer, span_end_ns(span));
	hold(writer, 0, 0);
	if (span_wait(writer->timeline, span)->purpose == PURPOSE_SLEEP)
		add_step(writer, STEP_DOZE, (double)span_duration_ns(span),
		         occupy(writer, span, span->stack, OCCUPATION_DELAYED, span_duration_ns(span)),
		         writer->next_signal);
	else
		add_step(writer, STEP_DOZE_UNTIL, since_start(writer, span_end_ns(span)), 0, writer->next_signal);
}

static void add_blocked(Writer *writer, const Span *span)
{
	const Wait *wait = span_wait(writer->timeline, span);
	int64_t ns = span_duration_ns(span);
	bool idle = wait->purpose == PURPOSE_IDLE && wait->state != STATE_THREAD && !wait->socket &&
	            wait->mechanism != WAIT_SLEEP;
	if (span_awaits_signal(writer->script, span)) {
		add_wait_for_signal(writer, span);
	} else if (wait->state == STATE_THREAD && is_retried(writer, span)) {
		writer->part->awaited_ns += (double)ns;
	} else if (next_signal_would_end(writer, span)) {
		add_doze(writer, span);
	} else if (wait->purpose == PURPOSE_PACING || idle) {
		hold(writer, 0, 0);
		bool may_follow = idle && ns / NS_PER_US < STEP_TARGET_LIMIT;
		add_step(writer, may_follow ? STEP_IDLE : STEP_UNTIL, since_start(writer, span_end_ns(span)), 0,
		         may_follow ? ns / NS_PER_US : 0);
		writer->script->has_idle |= may_follow;
	} else {
		add_stretch(writer, STEP_DELAY, span->start_ns, span_end_ns(span),
		            occupy(writer, span, span->stack, OCCUPATION_DELAYED, ns));
		/* A periodic job arrives like a request. If it drifted, it would meet requests whose locks are unseen.
		 */
		if (writer->script->executions && wait->purpose == PURPOSE_SLEEP && !writer->part->serves &&
		    !writer->open_executions && !writer->held)
			add_step(writer, STEP_KEEP_TIME, since_start(writer, span_end_ns(span)), 0, 0);
	}
}

/* What a thread is still waiting for when the window ends is no part of its work. */
static const Span *end_of_work(const Script *script, const Thread *thread)
{
	const Span *end = thread->spans + thread->span_count;
	bool cut = end[-1].state == SPAN_BLOCKED && !span_awaits_signal(script, end - 1);
	return cut ? end - 1 : end;
}

static void write_part(Writer *writer, const Thread *thread, const Cues *cues)
{
	Script *script = writer->script;
	const GArray *own_cues = cues->by_thread[thread->id];
	writer->thread = thread;
	writer->part = &script->parts[thread->id];
	writer->cue = own_cues ? (const Cue *)own_cues->data : NULL;
	writer->end_cue = own_cues ? writer->cue + own_cues->len : NULL;
	writer->next_signal = cues->first_signals[thread->id];
	writer->next_signalled = thread->spans;
	writer->open_executions = 0;
	writer->seen_hold = 0;
	writer->join_end_ns = -1;
	writer->part->first_step = script->step_count;
	writer->part->first_workload = script->workloads->len;

	if (thread_awaits_birth(writer->timeline, thread))
		add_step(writer, STEP_WAIT, 0, 0, writer->next_signal++);
	else
		add_step(writer, STEP_UNTIL, since_start(writer, thread->start_ns), 0, 0);
	Slices slices = slices_of(thread, thread->start_ns, thread->end_ns);
	const Span *end = end_of_work(script, thread);
	for (const Span *span = thread->spans; span < end; span++) {
		take_cues_before(writer, span->start_ns + 1);
		if (span->state == SPAN_RUNNING)
			add_running(writer, span, &slices);
		else if (span->state == SPAN_RUNNABLE)
			add_ready(writer, span);
		else
			add_blocked(writer, span);
	}
	take_cues_before(writer, INT64_MAX);
	hold(writer, 0, 0);
	writer->part->end_step = script->step_count;
	writer->part->end_workload = script->workloads->len;
	writer->part->done_ns = end->start_ns;
}

/* A program ends with its main thread. Otherwise the question is when the same work would have been done. */
static void choose_deciders(Script *script)
{
	const Timeline *timeline = script->timeline;
	const Thread *main = timeline_main_thread(timeline);
	bool main_decides = main && main->span_count && main->finishes && !script->parts[main->id].ticks &&
	                    timeline->end_ns == timeline->recorded_ns &&
	                    timeline->end_ns - main->end_ns <= timeline_duration_ns(timeline) / 2;
	bool any_works = false;
	for (ThreadId id = 1; id < timeline->thread_count; id++)
		any_works |= timeline->threads[id].span_count && !script->parts[id].ticks;
	int64_t done_ns = timeline->start_ns;
	for (ThreadId id = 1; id < timeline->thread_count; id++) {
		Part *part = &script->parts[id];
		part->decides = main_decides ? id == main->id
		                             : timeline->threads[id].span_count && (!part->ticks || !any_works);
		done_ns = part->decides ? MAX(done_ns, part->done_ns) : done_ns;
	}
	script->tail_ns = (double)(timeline->end_ns - done_ns);
}

static uint32_t count_cpus(const Timeline *timeline, const double *use_ns)
{
	double total_ns = 0;
	for (uint32_t cpu = 0; cpu <= timeline->cpu_count; cpu++)
		total_ns += use_ns[cpu];
	uint32_t used = 0, touched = 0, allowed = 0;
	for (uint32_t cpu = 0; cpu <= timeline->cpu_count; cpu++)
		touched += use_ns[cpu] > 0;
	for (uint32_t cpu = 0; cpu <= timeline->cpu_count; cpu++)
		used += use_ns[cpu] * touched > LEAST_CPU_USE * total_ns;
	for (ThreadId id = 1; id < timeline->thread_count; id++)
		if (timeline->threads[id].span_count)
			allowed = MAX(allowed, trace_thread(timeline->trace, id)->settings.allowed_cpus);
	uint32_t online = CLAMP(trace_number(timeline->trace, PROPERTY_CPU_COUNT), 0, TRACE_MAX_CPUS);
	online = online ?: MAX(timeline->cpu_count, 1);
	return MAX(used, allowed ? MIN(allowed, online) : online);
}

Script *script_new(const Timeline *timeline, const Executions *executions)
{
	Script *script = g_new0(Script, 1);
	script->timeline = timeline;
	script->executions = executions;
	script->arrivals_queue = executions && executions->service;
	script->parts = g_new0(Part, timeline->thread_count);
	script->occupations = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(Occupation)), 1);
	script->workloads = g_array_new(FALSE, FALSE, sizeof(Workload));
	Cues cues = cues_find(script);
	script->signal_count = cues.signal_count;

	Writer writer = { script,
		          timeline,
		          .step_capacity = (size_t)cues.signal_count * 2 + timeline->thread_count,
		          .guards = guards_find(timeline),
		          .recent = g_malloc0_n(timeline->trace->stacks->len, sizeof *writer.recent),
		          .notes = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(OccupationNotes)), 1),
		          .turn_cursors = g_new0(uint32_t, timeline->cpu_count),
		          .cpu_use_ns = g_new0(double, timeline->cpu_count + 1) };
	for (ThreadId id = 1; id < timeline->thread_count; id++)
		writer.step_capacity += timeline->threads[id].span_count;
	script->steps = g_new(Step, writer.step_capacity);
	for (ThreadId id = 1; id < timeline->thread_count; id++)
		if (timeline->threads[id].span_count)
			write_part(&writer, &timeline->threads[id], &cues);
	choose_deciders(script);
	script->cpus = count_cpus(timeline, writer.cpu_use_ns);

	cues_clear(&cues, timeline);
	id_table_clear(&writer.guards);
	id_table_clear(&writer.occupation_ids);
	g_array_unref(writer.notes);
	g_free(writer.recent);
	g_free(writer.cpu_use_ns);
	g_free(writer.turn_cursors);
	return script;
}

void script_free(Script *script)
{
	g_array_unref(script->occupations);
	g_array_unref(script->workloads);
	g_free(script->parts);
	g_free(script->steps);
	g_free(script);
}
