#include "analysis/bottlenecks/ledger.h"

#include "timeline/ownership.h"

#include <math.h>

/* The time of one thread name in one stack and kind of span. */
typedef struct {
	BottleneckPart part;
	double ns;
	uint32_t finding;
} Cell;

typedef struct {
	GArray *findings;
	GArray *cells;
	IdTable finding_ids;
	IdTable cell_ids;
} Book;

typedef struct {
	Waiter waiter;
	uint32_t finding;
	int64_t last_moment_ns;
	uint32_t present;
} WaiterTally;

typedef struct {
	double share_ns[SPAN_STATE_COUNT];

	/* For the moment in hand. */
	int64_t chain_moment_ns;
	ThreadId blocker, chain_end;
} Account;

typedef struct {
	const Timeline *timeline;
	Account *accounts;
	int64_t *rival_ns; /* By NameId. */
	Book critical, idle;
	GArray *waiters;
	IdTable waiter_ids;
	GArray *holders;
	IdTable holder_ids;
	const StackId *corrected;
	ContextId *culprits; /* By StackId, filled on use. */
	CpuQueue queue;
} Ledger;

static ContextId culprit_of(const Ledger *ledger, StackId stack)
{
	if (!ledger->culprits[stack])
		ledger->culprits[stack] = timeline_culprit(ledger->timeline, stack);
	return ledger->culprits[stack];
}

static uint32_t find_finding(const Ledger *ledger, Book *book, NameId name, SpanState state, StackId stack)
{
	Bottleneck finding = { timeline_name(ledger->timeline, name), state, .context = culprit_of(ledger, stack) };
	uint32_t id = id_table_intern(&book->finding_ids, name, (uint64_t)finding.context << 2 | finding.state,
	                              book->findings->len + 1);
	if (id > book->findings->len) {
		finding.parts = g_array_new(FALSE, FALSE, sizeof(BottleneckPart));
		finding.waiters = g_array_new(FALSE, FALSE, sizeof(Waiter));
		g_array_append_val(book->findings, finding);
	}
	return id - 1;
}

static Activity activity_of(const Ledger *ledger, const Slice *slice)
{
	const Span *span = slice->span;
	if (span->state == SPAN_BLOCKED)
		return (Activity){ slice->stack, span->wait, span->blocker };
	StackId corrected = span->state == SPAN_RUNNING ? ledger->corrected[slice->stack] : STACK_NONE;
	return (Activity){ .stack = corrected ? corrected : slice->stack };
}

static Cell *find_cell(const Ledger *ledger, Book *book, const Slice *slice)
{
	SpanState state = slice->span->state;
	bool throttled = slice->span->flags & SPAN_THROTTLED;
	uint64_t key = (uint64_t)slice->stack << 32 | (span_wait_id(slice->span) << 3 | throttled << 2 | state);
	uint32_t id = id_table_intern(&book->cell_ids, slice->name, key, book->cells->len + 1);
	if (id > book->cells->len) {
		BottleneckPart part = { activity_of(ledger, slice), .throttled = throttled };
		part.spinning = state != SPAN_BLOCKED && stack_spins(ledger->timeline, slice->stack);
		part.sampled = state == SPAN_RUNNING && ledger->corrected[slice->stack];
		Cell cell = { part, 0, find_finding(ledger, book, slice->name, state, part.activity.stack) };
		g_array_append_val(book->cells, cell);
	}
	return &g_array_index(book->cells, Cell, id - 1);
}

static void on_charge(const Charge *charge, void *data)
{
	Ledger *ledger = data;
	if (!slice_selected(ledger->timeline, charge->thread, charge->slice))
		return;
	if (charge->idle) {
		find_cell(ledger, &ledger->idle, charge->slice)->ns += charge->share_ns;
		return;
	}
	ledger->accounts[charge->thread->id].share_ns[charge->slice->span->state] += charge->share_ns;
	if (charge->critical_ns > 0)
		find_cell(ledger, &ledger->critical, charge->slice)->ns += charge->critical_ns;
}

static ThreadId blocker_of(const Ledger *ledger, const Moment *moment, ThreadId id)
{
	return wait_blocker_at(ledger->timeline, id, moment->threads[id].slice.span, moment->time_ns).thread;
}

/* The thread at the end of this one's chain of blockers, or 0 if lost events closed the chain into a ring. */
static ThreadId chain_end(Ledger *ledger, const Moment *moment, ThreadId first)
{
	Account *accounts = ledger->accounts;
	ThreadId id = first;
	uint32_t length = 0;
	for (; moment->threads[id].deferring && accounts[id].chain_moment_ns != moment->time_ns; length++) {
		accounts[id].chain_moment_ns = moment->time_ns;
		accounts[id].chain_end = 0;
		id = accounts[id].blocker = blocker_of(ledger, moment, id);
	}
	ThreadId end = moment->threads[id].deferring ? accounts[id].chain_end : id;
	for (id = first; length--; id = accounts[id].blocker)
		accounts[id].chain_end = end;
	return end;
}

static void add_waiter(Ledger *ledger, const Moment *moment, ThreadId id, ThreadId awaited)
{
	const Timeline *timeline = ledger->timeline;
	const ThreadMoment *thread = &moment->threads[id];
	StackId stack = thread->slice.stack;
	Waiter waiter = {
		.context = culprit_of(ledger, stack),
		.stack = stack,
		.thread = timeline_name(timeline, thread->slice.name),
		.mechanism = thread->deferring ? thread->deferring->mechanism : WAIT_SPIN,
		.object = thread->deferring ? thread->deferring->object : 0,
		.loose = thread->deferring && wait_is_loose(thread->deferring),
	};
	uint32_t finding = find_cell(ledger, &ledger->critical, &moment->threads[awaited].slice)->finding;
	uint64_t key = (uint64_t)waiter.context << 32 | waiter.mechanism << 1 | waiter.loose;
	uint32_t tally_id = id_table_intern(&ledger->waiter_ids, finding, key, ledger->waiters->len + 1);
	if (tally_id > ledger->waiters->len) {
		waiter.location = stack_culprit(timeline->trace, stack).location;
		g_array_append_vals(ledger->waiters, &(WaiterTally){ waiter, finding, -1, 0 }, 1);
	}

	WaiterTally *tally = &g_array_index(ledger->waiters, WaiterTally, tally_id - 1);
	tally->present = tally->last_moment_ns == moment->time_ns ? tally->present + 1 : 1;
	tally->last_moment_ns = moment->time_ns;
	tally->waiter.threads = MAX(tally->waiter.threads, tally->present);
	tally->waiter.waited_ns += (double)moment->weight_ns;
	if (tally->waiter.thread != waiter.thread)
		tally->waiter.thread = NULL;
}

static void note_waiters(Ledger *ledger, const Moment *moment)
{
	const Timeline *timeline = ledger->timeline;
	ThreadId leader = 0;
	uint32_t leaders = 0;
	for (ThreadId id = 1; id < timeline->thread_count; id++) {
		if (moment->threads[id].precedence == moment->leading) {
			leader = id;
			leaders++;
		}
	}
	/* Nobody wakes a spinning thread, so what it waits for is known only when one other thread is active. */
	ThreadId spun_for = leaders == 1 && moment->leading == PRECEDENCE_ACTIVE ? leader : 0;
	for (ThreadId id = 1; id < timeline->thread_count; id++) {
		const ThreadMoment *thread = &moment->threads[id];
		ThreadId awaited = thread->deferring                           ? chain_end(ledger, moment, id)
		                   : thread->precedence == PRECEDENCE_SPINNING ? spun_for
		                                                               : 0;
		if (moment->threads[awaited].precedence == moment->leading &&
		    slice_selected(timeline, &timeline->threads[awaited], &moment->threads[awaited].slice))
			add_waiter(ledger, moment, id, awaited);
	}
}

static void add_holder(Ledger *ledger, const Moment *moment, ThreadId waiter, ThreadId id)
{
	const Slice *slice = &moment->threads[id].slice;
	Holder holder = { moment->threads[waiter].deferring->lock, timeline_name(ledger->timeline, slice->name),
		          .state = slice->span->state, .activity = activity_of(ledger, slice) };
	holder.context = culprit_of(ledger, holder.activity.stack);
	uintptr_t function = (uintptr_t)context_get(ledger->timeline->contexts, holder.context)->name;
	uint32_t holder_id = id_table_intern(&ledger->holder_ids, holder.lock << 2 | holder.state, function,
	                                     ledger->holders->len + 1);
	if (holder_id > ledger->holders->len)
		g_array_append_val(ledger->holders, holder);
	Holder *known = &g_array_index(ledger->holders, Holder, holder_id - 1);
	known->ns += (double)moment->weight_ns;
	known->thread = known->thread == holder.thread ? known->thread : NULL;
}

static void note_holders(Ledger *ledger, const Moment *moment)
{
	for (ThreadId id = 1; id < ledger->timeline->thread_count; id++) {
		const ThreadMoment *waiter = &moment->threads[id];
		if (!waiter->deferring || !waiter->deferring->lock ||
		    !slice_selected(ledger->timeline, &ledger->timeline->threads[id], &waiter->slice))
			continue;
		ThreadId holder = chain_end(ledger, moment, id);
		if (moment->threads[holder].slice.span)
			add_holder(ledger, moment, id, holder);
	}
}

static void note_queue(Ledger *ledger, const Moment *moment)
{
	const Timeline *timeline = ledger->timeline;
	double weight = (double)moment->weight_ns;
	ledger->queue.queued_ns += moment->weight_ns;
	ledger->queue.mean_running += weight * moment->running;
	ledger->queue.mean_runnable += weight * moment->runnable;
	for (const Cpu *cpu = timeline->cpus; cpu < timeline->cpus + timeline->cpu_count; cpu++) {
		ThreadId id = cpu->turns[cpu_turn_at(cpu, moment->time_ns)].thread;
		if (!id || id == THREAD_UNKNOWN || !timeline->threads[id].outside)
			continue;
		ledger->queue.mean_rivals += weight;
		ledger->rival_ns[timeline->threads[id].name_id] += moment->weight_ns;
	}
}

static void on_moment(const Moment *moment, void *data)
{
	note_holders(data, moment);
	if (moment->critical)
		note_waiters(data, moment);
	if (moment->runnable)
		note_queue(data, moment);
}

static Book book_new(void)
{
	return (Book){ g_array_new(FALSE, FALSE, sizeof(Bottleneck)),
		       .cells = g_array_new(FALSE, FALSE, sizeof(Cell)) };
}

static GArray *book_close(Book *book)
{
	for (guint i = 0; i < book->cells->len; i++) {
		Cell *cell = &g_array_index(book->cells, Cell, i);
		Bottleneck *finding = &g_array_index(book->findings, Bottleneck, cell->finding);
		cell->part.ns = llround(cell->ns);
		finding->critical_ns += cell->part.ns;
		finding->spinning_ns += cell->part.spinning ? cell->part.ns : 0;
		g_array_append_val(finding->parts, cell->part);
	}
	g_array_unref(book->cells);
	id_table_clear(&book->finding_ids);
	id_table_clear(&book->cell_ids);
	return book->findings;
}

static void close_accounts(const Ledger *ledger, Bottlenecks *result)
{
	const Timeline *timeline = ledger->timeline;
	CpuQueue *queue = &result->queue;
	*queue = ledger->queue;
	queue->mean_running /= (double)MAX(queue->queued_ns, 1);
	queue->mean_runnable /= (double)MAX(queue->queued_ns, 1);
	queue->mean_rivals /= (double)MAX(queue->queued_ns, 1);

	result->threads = g_array_new(FALSE, FALSE, sizeof(ThreadCriticality));
	for (ThreadId id = 1; id < timeline->thread_count; id++) {
		const Account *account = &ledger->accounts[id];
		if (timeline->threads[id].outside &&
		    ledger->rival_ns[timeline->threads[id].name_id] >
		            (queue->rival ? ledger->rival_ns[queue->rival->name_id] : 0))
			queue->rival = &timeline->threads[id];
		ThreadCriticality thread = {
			.thread = &timeline->threads[id],
			.criticality_ns = llround(account->share_ns[SPAN_RUNNING] + account->share_ns[SPAN_BLOCKED]),
			.blocked_ns = llround(account->share_ns[SPAN_BLOCKED]),
			.runnable_share_ns = llround(account->share_ns[SPAN_RUNNABLE]),
		};
		if (thread.thread->selected)
			g_array_append_val(result->threads, thread);
	}
}

void ledger_collect(Bottlenecks *result, const Timeline *timeline, GArray *holders)
{
	g_autofree Account *accounts = g_new0(Account, timeline->thread_count);
	g_autofree int64_t *rival_ns = g_new0(int64_t, timeline->names->len);
	g_autofree ContextId *culprits = g_new0(ContextId, timeline->trace->stacks->len);
	for (ThreadId id = 1; id < timeline->thread_count; id++)
		accounts[id].chain_moment_ns = -1;
	g_autoptr(GArray) waiters = g_array_new(FALSE, FALSE, sizeof(WaiterTally));
	Ledger ledger = {
		.timeline = timeline,
		.accounts = accounts,
		.rival_ns = rival_ns,
		.critical = book_new(),
		.idle = book_new(),
		.waiters = waiters,
		.holders = holders,
		.corrected = result->corrected,
		.culprits = culprits,
	};
	result->wall = criticality_sweep(timeline, result->threshold, &(SweepVisitor){ on_charge, on_moment, &ledger });

	result->findings = book_close(&ledger.critical);
	result->idle = book_close(&ledger.idle);
	for (guint i = 0; i < waiters->len; i++) {
		const WaiterTally *tally = &g_array_index(waiters, WaiterTally, i);
		g_array_append_val(g_array_index(result->findings, Bottleneck, tally->finding).waiters, tally->waiter);
	}
	id_table_clear(&ledger.waiter_ids);
	id_table_clear(&ledger.holder_ids);
	close_accounts(&ledger, result);
}
