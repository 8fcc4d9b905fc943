#include "timeline/graph/classify.h"

#include "timeline/ownership.h"
#include "timeline/stack_traits.h"
#include "timeline/thresholds.h"

typedef struct {
	ObjectId family;   /* Filled on use. */
	uint8_t primitive; /* WaitMechanism, as its stacks show. */
	bool is_parking;   /* One thread sleeps on it for all sorts of things, so it says nothing of a wait. */
	const RuntimeSign *sign;
	uint32_t waits, released_by_waiters;
} ObjectFacts;

/* All that a Wait depends on. */
typedef struct {
	StackId stack;
	ObjectId object;
	ThreadId blocker;
	int32_t pid;
	NameId name;
	uint16_t syscall;
	uint8_t cause, flags;
	WaitNotes notes;
	bool endless, spare, paced;
	uint8_t padding[3]; /* Named, because keys are compared as bytes. */
} Circumstances;

enum {
	RECENT_BITS = 15,
	/* Values of `futex_endings`. */
	ENDED_BY_EXITS_ALONE = 1,
	ENDED_OTHERWISE,
};

struct Classifier {
	Timeline *timeline;
	const Builder *builder;
	bool knows_syscalls;
	ObjectFacts *objects;
	IdTable waiters;       /* By thread and object, for those that may be locks. */
	IdTable futex_endings; /* By stack, for waits without an object. */
	IdTable families, lock_ids, wait_ids;
	GPtrArray *lock_sleeps; /* Arrays of LockSleep, by LockId. */
	IdTable paced_stacks;   /* Of the thread in hand. */
	struct {
		Circumstances circumstances;
		WaitId id;
	} recent[1 << RECENT_BITS];
};

static void clear_lock(void *lock)
{
	g_clear_pointer(&((Lock *)lock)->turns, g_array_unref);
}

Classifier *classifier_new(Timeline *timeline, const Builder *builder)
{
	Classifier *classifier = g_new0(Classifier, 1);
	classifier->timeline = timeline;
	classifier->builder = builder;
	classifier->knows_syscalls = trace_property(timeline->trace, PROPERTY_SYSCALLS) != NULL;
	classifier->objects = g_new0(ObjectFacts, timeline->trace->objects->len);
	classifier->lock_sleeps = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
	g_ptr_array_add(classifier->lock_sleeps, g_array_new(FALSE, FALSE, sizeof(LockSleep)));
	timeline->waits = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(Wait)), 1);
	for (WaitMechanism how = WAIT_UNREAD; how < WAIT_MECHANISM_COUNT; how++)
		g_array_append_val(timeline->waits,
		                   ((Wait){ .state = STATE_THREAD, .mechanism = how, .purpose = PURPOSE_STALL }));
	timeline->locks = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(Lock)), 1);
	timeline->titles = g_ptr_array_new();
	timeline->paces = g_array_new(FALSE, FALSE, sizeof(Pace));
	g_array_set_clear_func(timeline->locks, clear_lock);
	return classifier;
}

void classifier_free(Classifier *classifier)
{
	IdTable *tables[] = { &classifier->waiters,  &classifier->futex_endings, &classifier->families,
		              &classifier->lock_ids, &classifier->wait_ids,      &classifier->paced_stacks };
	for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
		id_table_clear(tables[i]);
	g_ptr_array_unref(classifier->lock_sleeps);
	g_free(classifier->objects);
	g_free(classifier);
}

static SyscallKind call_of(const Span *span)
{
	return syscall_kind(span->syscall - SYSCALL_ID(0));
}

/* Without libc's debug symbols pthread_join has no name on the stack, but only a join is ended by an exit. */
static void learn_ending(Classifier *classifier, const Span *span)
{
	StackId waker_stack = span_waker_stack(span);
	if (trace_stack(classifier->timeline->trace, waker_stack)->root == STACK_EXITING)
		id_table_intern(&classifier->futex_endings, span->stack, 0, ENDED_BY_EXITS_ALONE);
	else if (waker_stack && waker_stack != STACK_MISSING)
		id_table_set(&classifier->futex_endings, span->stack, 0, ENDED_OTHERWISE);
}

void classifier_learn(Classifier *classifier, const Thread *thread)
{
	for (const Span *span = thread->spans; span < thread->spans + thread->span_count; span++) {
		if (span->state != SPAN_BLOCKED || span->stack < STACK_FIRST_FREE || call_of(span) != SYSCALL_FUTEX)
			continue;
		ObjectFacts *facts = &classifier->objects[span->wait];
		const StackTraits *traits = stack_traits(classifier->timeline, span->stack);
		if (!span->wait) {
			learn_ending(classifier, span);
		} else if (facts->is_parking || (traits->sign && traits->sign->sense == SENSE_PARKING_LOCK)) {
			*facts = (ObjectFacts){ .is_parking = true };
		} else if (traits->sign || (facts->primitive != WAIT_MUTEX && !facts->sign)) {
			facts->primitive = traits->primitive;
			facts->sign = traits->sign;
		}
	}
}

/* What a wait is to its runtime. An estimated stack says less than the object does. */
static const RuntimeSign *sign_of(const Classifier *classifier, const Span *span)
{
	const RuntimeSign *by_object = classifier->objects[span->wait].sign;
	const RuntimeSign *by_stack = stack_traits(classifier->timeline, span->stack)->sign;
	/* A scheduler idles in polls and sleeps too. */
	if (call_of(span) != SYSCALL_FUTEX && classifier->knows_syscalls)
		return by_stack && by_stack->sense == SENSE_IDLE ? by_stack : NULL;
	return by_object && span->flags & SPAN_ESTIMATED ? by_object : by_stack;
}

static WaitMechanism mechanism_of_futex(const Classifier *classifier, const Span *span, WaitNotes notes)
{
	if (trace_object(classifier->timeline->trace, span->wait)->kind == OBJECT_TASK)
		return WAIT_JOIN;
	WaitMechanism by_stack = stack_traits(classifier->timeline, span->stack)->primitive;
	WaitMechanism by_object = classifier->objects[span->wait].primitive;
	/* A wait on a condition ends by taking its mutex again, in a stack that may not show it. */
	bool object_decides = span->flags & SPAN_ESTIMATED || (by_object == WAIT_MUTEX && by_stack == WAIT_CONDITION);
	WaitMechanism mechanism = by_object && object_decides ? by_object : by_stack;
	if (mechanism != WAIT_FUTEX)
		return mechanism;
	if (notes.terms & TERMS_HOLDER_CERTAIN)
		return WAIT_MUTEX;
	return id_table_find(&classifier->futex_endings, span->stack, 0) == ENDED_BY_EXITS_ALONE ? WAIT_JOIN
	                                                                                         : WAIT_FUTEX;
}

WaitMechanism classifier_mechanism(const Classifier *classifier, const Thread *thread, const Span *blocked)
{
	static const uint8_t by_call[] = {
		[SYSCALL_SEMAPHORE] = WAIT_SEMAPHORE, [SYSCALL_FILE_LOCK] = WAIT_FILE_LOCK,
		[SYSCALL_CHILD] = WAIT_CHILD,         [SYSCALL_SLEEP] = WAIT_SLEEP,
		[SYSCALL_SIGNAL] = WAIT_SIGNAL,       [SYSCALL_POLL] = WAIT_POLL,
		[SYSCALL_ACCEPT] = WAIT_ACCEPT,       [SYSCALL_CONNECT] = WAIT_CONNECT,
		[SYSCALL_INPUT] = WAIT_INPUT,         [SYSCALL_OUTPUT] = WAIT_OUTPUT,
		[SYSCALL_SYNC] = WAIT_SYNC,
	};
	const Timeline *timeline = classifier->timeline;
	const Object *object = trace_object(timeline->trace, blocked->wait);
	const Thread *waker = &timeline->threads[span_waker(blocked)];
	WaitNotes notes = builder_wait_notes(classifier->builder, thread, blocked);
	SyscallKind call = call_of(blocked);
	if (call == SYSCALL_FUTEX)
		return mechanism_of_futex(classifier, blocked, notes);
	if (notes.terms & TERMS_ONLY_SLEEPS)
		return WAIT_SLEEP;
	bool is_unasked = notes.terms & TERMS_UNASKED || builder_only_listens(classifier->builder, blocked->wait);
	if ((call == SYSCALL_INPUT || call == SYSCALL_POLL) && object->flags & OBJECT_CONNECTED && !is_unasked)
		return WAIT_REPLY;
	if (call == SYSCALL_SPAWN && !waker->outside && waker->pid != thread->pid)
		return WAIT_CHILD; /* vfork */
	bool maps = call == SYSCALL_MEMORY || (classifier->knows_syscalls && blocked->syscall == SYSCALL_NONE);
	if (maps && (blocked->flags & (SPAN_UNINTERRUPTIBLE | SPAN_IO_WAIT)) == SPAN_UNINTERRUPTIBLE &&
	    !waker->outside && waker->pid == thread->pid)
		return WAIT_ADDRESS_SPACE;
	return call < G_N_ELEMENTS(by_call) ? by_call[call] : WAIT_OTHER;
}

static bool may_be_lock(const Classifier *classifier, const Span *span)
{
	WaitMechanism primitive =
		span->state == SPAN_BLOCKED && span->wait ? classifier->objects[span->wait].primitive : WAIT_OTHER;
	return primitive == WAIT_SEMAPHORE || primitive == WAIT_FUTEX ||
	       (span->state == SPAN_BLOCKED && span->wait && call_of(span) == SYSCALL_SEMAPHORE);
}

/* A lock is released by those who also wait for it. A queue is filled by others. */
static void count_releases_by_waiters(Classifier *classifier)
{
	const Timeline *timeline = classifier->timeline;
	const Thread *end = timeline->threads + timeline->thread_count;
	for (const Thread *thread = timeline->threads; thread < end; thread++)
		for (const Span *span = thread->spans; span < thread->spans + thread->span_count; span++)
			if (may_be_lock(classifier, span))
				id_table_set(&classifier->waiters, thread->id, span->wait, 1);
	for (const Thread *thread = timeline->threads; classifier->waiters.count && thread < end; thread++) {
		for (const Span *span = thread->spans; span < thread->spans + thread->span_count; span++) {
			if (!may_be_lock(classifier, span))
				continue;
			ObjectFacts *facts = &classifier->objects[span->wait];
			facts->waits++;
			facts->released_by_waiters +=
				!span->in_batch && id_table_find(&classifier->waiters, span_waker(span), span->wait);
		}
	}
}

static bool behaves_as_lock(const ObjectFacts *facts)
{
	return facts->waits >= LOCK_LIKE_FEWEST_WAITS && facts->released_by_waiters >= LOCK_LIKE_SHARE * facts->waits;
}

/* A server's lock manager gives each waiter a semaphore or a latch of its own, so only its name shows it. */
static const char *lock_manager_of(const Timeline *timeline, const Span *span, WaitMechanism mechanism)
{
	bool sleeps_plainly = mechanism == WAIT_SEMAPHORE || mechanism == WAIT_FUTEX || mechanism == WAIT_POLL;
	if (!sleeps_plainly && mechanism != WAIT_CONDITION)
		return NULL;
	return stack_locking_function(timeline->trace, span->stack,
	                              sleeps_plainly ? LOCK_MANAGER_DEPTH : LOCK_CONDITION_DEPTH);
}

static ObjectId family_of(Classifier *classifier, ObjectId id, WaitMechanism mechanism)
{
	const Object *object = trace_object(classifier->timeline->trace, id);
	ObjectId *family = &classifier->objects[id].family;
	if (*family || !id || object->kind == OBJECT_TASK)
		return *family;
	/* glibc's conditions and read-write locks each have two neighbouring futex words. */
	if (object->kind == OBJECT_FUTEX && (mechanism == WAIT_CONDITION || mechanism == WAIT_RWLOCK))
		return *family = id_table_intern(&classifier->families, object->pid, object->id & ~UINT64_C(7), id);
	const char *port = object->flags & OBJECT_CONNECTED  ? object->peer_name
	                   : object->flags & OBJECT_ACCEPTED ? object->name
	                                                     : "";
	return *family = *port ? id_table_intern(&classifier->families, UINT32_MAX - object->flags, (uintptr_t)port, id)
	                       : id;
}

/* A blank object that bears a title, which the futex itself must not have in its other waits. */
static ObjectId stand_in_for(Classifier *classifier, const Thread *thread, const char *title)
{
	GArray *objects = classifier->timeline->trace->objects;
	ObjectId id = id_table_intern(&classifier->families, thread->pid, (uintptr_t)title, objects->len);
	if (id == objects->len)
		g_array_append_val(objects,
		                   ((Object){ OBJECT_FUTEX, .pid = thread->pid, .name = "", .peer_name = "" }));
	return id;
}

static void apply_sign(Classifier *classifier, const Thread *thread, const RuntimeSign *sign, Wait *wait)
{
	GPtrArray *titles = classifier->timeline->titles;
	if (!sign || !sign->name || !wait->object)
		return;
	if (sign->sense == SENSE_PARKING_LOCK || sign->sense == SENSE_PAUSE)
		wait->object = stand_in_for(classifier, thread, sign->name);
	else if (sign->sense == SENSE_SOLE_LOCK)
		wait->object = id_table_intern(&classifier->families, thread->pid, (uintptr_t)sign->name, wait->object);
	g_ptr_array_set_size(titles, (gint)MAX(titles->len, wait->object + 1));
	titles->pdata[wait->object] = (void *)sign->name;
}

static LockId find_lock(Classifier *classifier, ObjectId object, WaitMechanism mechanism, uint64_t otherwise)
{
	GArray *locks = classifier->timeline->locks;
	LockId id = id_table_intern(&classifier->lock_ids, object ? WAIT_OTHER : mechanism, object ?: otherwise,
	                            locks->len);
	if (id == locks->len) {
		g_array_append_val(locks, ((Lock){ object, mechanism, NULL, g_array_new(FALSE, FALSE, sizeof(LockTurn)),
		                                   .has_turns = object != 0 }));
		g_ptr_array_add(classifier->lock_sleeps, g_array_new(FALSE, FALSE, sizeof(LockSleep)));
	}
	return id;
}

static void identify_lock(Classifier *classifier, const Thread *thread, const Span *span, Wait *wait, bool by_peer)
{
	const Timeline *timeline = classifier->timeline;
	const char *manager = NULL;
	if (behaves_as_lock(&classifier->objects[span->wait]) ||
	    (by_peer && (manager = lock_manager_of(timeline, span, wait->mechanism))))
		wait->mechanism = WAIT_OWN_LOCK;
	if (!wait_is_for_lock(wait->mechanism))
		return;
	wait->object = manager || wait->mechanism == WAIT_ADDRESS_SPACE ? 0 : wait->object;
	/* The fallback for a lock without an object: those that one function takes count as one. */
	const char *taker = manager ?: stack_culprit(timeline->trace, span->stack).location->function;
	const RuntimeSign *sign = sign_of(classifier, span);
	ObjectId kind =
		sign && sign->sense == SENSE_PARKING_LOCK ? wait->object : 0; /* One for each process and title. */
	wait->lock = find_lock(
		classifier,
		sign && (sign->sense == SENSE_PARKING_LOCK || sign->sense == SENSE_BARE_LOCK) ? 0 : wait->object,
		wait->mechanism,
		wait->mechanism == WAIT_ADDRESS_SPACE ? (uint64_t)thread->pid
						      : (uintptr_t)taker ^ (uint64_t)kind << 47);
	if (sign)
		g_array_index(timeline->locks, Lock, wait->lock).title = sign->name;
	/* Whoever woke a waiter may have barged in only at the end, so all the wake-ups have to be read together. */
	if (sign && sign->sense == SENSE_PARKING_LOCK)
		g_array_index(timeline->locks, Lock, wait->lock).has_turns = true;
}

static State state_of(const Classifier *classifier, const Circumstances *facts, WaitMechanism mechanism)
{
	const Thread *blocker = &classifier->timeline->threads[facts->blocker];
	if (!blocker->outside)
		return STATE_THREAD;
	/* Imported traces do not know the syscall, so only our own can show that there was none. */
	if (facts->flags & SPAN_IO_WAIT && facts->syscall == SYSCALL_NONE && classifier->knows_syscalls)
		return STATE_PAGE_FAULT;
	/* A journal commit, say, is disk work that a kernel thread finishes. */
	bool file_work =
		mechanism == WAIT_SYNC || (blocker->kernel && (mechanism == WAIT_OUTPUT || mechanism == WAIT_INPUT ||
	                                                       g_str_has_prefix(blocker->name, "jbd2/")));
	if (facts->flags & SPAN_IO_WAIT || facts->cause == WAKE_DISK ||
	    (facts->flags & SPAN_UNINTERRUPTIBLE && file_work))
		return STATE_DISK;
	if (facts->cause == WAKE_NETWORK || facts->notes.socket)
		return STATE_NETWORK;
	if (facts->blocker)
		return STATE_OUTSIDE;
	return facts->cause == WAKE_TIMER || mechanism == WAIT_SLEEP ? STATE_TIMER : STATE_UNKNOWN;
}

static WaitPurpose purpose_of(const Circumstances *facts, const Wait *wait)
{
	WaitMechanism how = wait->mechanism;
	if (facts->flags & SPAN_STOPPED)
		return PURPOSE_IDLE;
	if (how == WAIT_JOIN || how == WAIT_CHILD || (how == WAIT_SIGNAL && wait->state == STATE_THREAD))
		return PURPOSE_JOIN;
	if (wait->state == STATE_TIMER && facts->paced)
		return PURPOSE_PACING;
	bool in_work =
		how == WAIT_OUTPUT || how == WAIT_SYNC || how == WAIT_CONNECT || how == WAIT_REPLY || how == WAIT_PAUSE;
	if (wait->lock || in_work || wait->state == STATE_DISK || facts->flags & SPAN_UNINTERRUPTIBLE)
		return PURPOSE_STALL;
	if (wait->state == STATE_THREAD)
		return facts->spare && how != WAIT_BARRIER ? PURPOSE_IDLE : PURPOSE_HAND_OFF;
	bool listens = how == WAIT_POLL || how == WAIT_INPUT || how == WAIT_ACCEPT || how == WAIT_SIGNAL;
	return wait->state == STATE_TIMER && !listens ? PURPOSE_SLEEP : PURPOSE_IDLE;
}

static WaitId intern_wait(Classifier *classifier, const Wait *wait)
{
	GArray *waits = classifier->timeline->waits;
	uint32_t traits = wait->state | wait->mechanism << 4 | wait->purpose << 10 | wait->timed_out << 14 |
	                  wait->endless << 15 | wait->socket << 16;
	WaitId id =
		id_table_intern(&classifier->wait_ids, traits, (uint64_t)wait->object << 32 | wait->lock, waits->len);
	if (id == waits->len)
		g_array_append_val(waits, *wait);
	return id;
}

static WaitId classify(Classifier *classifier, const Thread *thread, const Span *span, const Circumstances *facts)
{
	Wait wait = { .mechanism = classifier_mechanism(classifier, thread, span),
		      .socket = facts->notes.socket,
		      .endless = facts->endless };
	wait.object = family_of(classifier, span->wait, wait.mechanism);
	const RuntimeSign *sign = sign_of(classifier, span);
	apply_sign(classifier, thread, sign, &wait);
	wait.state = state_of(classifier, facts, wait.mechanism);
	wait.timed_out = wait.state == STATE_TIMER && wait.mechanism != WAIT_SLEEP;
	identify_lock(classifier, thread, span, &wait, wait.state == STATE_THREAD && !sign);
	wait.purpose = purpose_of(facts, &wait);
	bool is_between_chores =
		(wait.purpose != PURPOSE_STALL || wait.mechanism == WAIT_PAUSE) && runtimes_keep_house(thread->name);
	if (is_between_chores || (sign && sign->sense == SENSE_IDLE))
		wait.purpose = PURPOSE_IDLE;
	return intern_wait(classifier, &wait);
}

/* Threads mostly wait in the same few ways. Of a blocker in the target, only its process matters. */
static WaitId classify_with_cache(Classifier *classifier, const Thread *thread, const Span *span,
                                  const Circumstances *facts)
{
	const Thread *blocker = &classifier->timeline->threads[facts->blocker];
	Circumstances key = *facts;
	key.blocker = blocker->outside ? facts->blocker : ~(ThreadId)blocker->pid;
	uint32_t hash = (key.stack * 4 + key.flags) * 31 + key.object * 7 + key.blocker + key.cause + key.name;
	typeof(*classifier->recent) *recent = &classifier->recent[hash * 0x9e3779b9 >> (32 - RECENT_BITS)];
	if (!recent->id || memcmp(&recent->circumstances, &key, sizeof key) != 0) {
		recent->circumstances = key;
		recent->id = classify(classifier, thread, span, facts);
	}
	return recent->id;
}

/* The word beside a futex is its owner only under a mutex function. Elsewhere it can be anything. */
static ThreadId seen_holder(const Classifier *classifier, const Thread *thread, const Span *span, WaitNotes notes)
{
	const Timeline *timeline = classifier->timeline;
	const Object *object = trace_object(timeline->trace, span->wait);
	ThreadId holder = object->kind == OBJECT_TASK ? object->thread : span->blocker;
	if (!holder || object->kind != OBJECT_FUTEX || notes.terms & TERMS_HOLDER_CERTAIN)
		return holder;
	return !timeline->threads[holder].outside && wait_is_for_lock(classifier_mechanism(classifier, thread, span))
	               ? holder
	               : 0;
}

/* Only a signal, such as a child's end, lets a stranger end a wait on a private futex or for one task. */
static bool is_woken_by_stranger(const Timeline *timeline, const Thread *thread, const Span *span)
{
	const Object *object = trace_object(timeline->trace, span->wait);
	int32_t pid = object->kind == OBJECT_FUTEX && object->pid ? thread->pid : 0;
	if (object->kind == OBJECT_TASK)
		pid = timeline->threads[object->thread].pid;
	return pid && span_waker(span) && timeline->threads[span_waker(span)].pid != pid;
}

/* The later of two sleeps on one object, as the builder left it, if the thread did next to nothing between them. */
typedef struct {
	Span *span;
	ObjectId object;
	int64_t running_ns;
} NextSleep;

static void classify_span(Classifier *classifier, const Thread *thread, Span *span, bool fatal, NextSleep *next)
{
	const Timeline *timeline = classifier->timeline;
	ObjectId object = span->wait;
	int64_t life_ns = thread->end_ns - thread->start_ns;
	Circumstances facts = {
		.stack = span->stack,
		.object = object,
		.pid = thread->pid,
		.name = thread->name_id,
		.paced = span->cause == WAKE_TIMER && id_table_find(&classifier->paced_stacks, span->stack, 0),
		.syscall = span->syscall,
		.cause = fatal ? WAKE_NEVER : span->cause,
		.flags = span->flags,
		.notes = builder_wait_notes(classifier->builder, thread, span),
		.endless = fatal || span->cause == WAKE_NEVER,
		.spare = 2 * span_duration_ns(span) > life_ns &&
		         (double)thread->state_ns[SPAN_RUNNING] < IDLE_WORKER_MOST_RUNNING * (double)life_ns,
	};
	bool again = object && next->span && next->object == object && next->running_ns <= RETRY_RUNNING_NS;
	if (again && !fatal && is_woken_by_stranger(timeline, thread, span))
		span->cause = facts.cause = WAKE_INTERRUPT;
	ThreadId waker = fatal ? 0 : span_waker(span),
		 holder = object ? seen_holder(classifier, thread, span, facts.notes) : 0;
	bool gave_up = again && facts.cause != WAKE_THREAD && facts.cause != WAKE_DISK && facts.cause != WAKE_NETWORK &&
	               call_of(span) != SYSCALL_POLL && !span_wait(timeline, next->span)->endless;
	/* A lock manager that sleeps in a poll has no object, but goes back to the same stack after a signal. */
	gave_up |= !waker && !fatal && next->span && next->span->stack == span->stack &&
	           next->running_ns <= RETRY_RUNNING_NS && call_of(span) == SYSCALL_POLL &&
	           span_wait(timeline, next->span)->lock;
	/* Who alone holds a pipe's other end matters only if nothing ever comes. */
	bool holder_decides = facts.endless || trace_object(timeline->trace, object)->kind != OBJECT_PIPE;
	facts.blocker = waker ?: (holder_decides ? holder : 0) ?: gave_up ? next->span->blocker : 0;

	span->wait = classify_with_cache(classifier, thread, span, &facts);
	span->blocker = facts.blocker;
	LockId lock = span_wait(timeline, span)->lock;
	if (again && (lock || (gave_up && facts.blocker)))
		next->span->retry = true;
	if (lock && timeline_lock(timeline, lock)->has_turns)
		g_array_append_val(
			classifier->lock_sleeps->pdata[lock],
			((LockSleep){ span, thread->id, holder, timeline->threads[waker].outside ? 0 : waker }));
	*next = (NextSleep){ span, object, 0 };
}

/* From the last span to the first, because a sleep that timed out was for whoever ends its retry. */
static void classify_thread(Classifier *classifier, const Thread *thread, const Span *fatal_wait)
{
	id_table_clear(&classifier->paced_stacks);
	pacing_find(classifier->timeline, thread, &classifier->paced_stacks);
	NextSleep next = { 0 };
	for (uint32_t i = thread->span_count; i--;) {
		Span *span = &thread->spans[i];
		if (span->state == SPAN_BLOCKED)
			classify_span(classifier, thread, span, span == fatal_wait, &next);
		else if (span->state == SPAN_RUNNING)
			next.running_ns += span_duration_ns(span);
	}
}

static void add_socket_waits(Classifier *classifier)
{
	Timeline *timeline = classifier->timeline;
	timeline->socket_waits =
		g_array_set_size(g_array_new(FALSE, TRUE, sizeof(WaitId)), timeline->trace->objects->len);
	for (guint i = 0; i < timeline->transfers->len; i++) {
		ObjectId socket = g_array_index(timeline->transfers, Transfer, i).socket;
		if (timeline_socket_wait(timeline, socket))
			continue;
		WaitMechanism how =
			trace_object(timeline->trace, socket)->flags & OBJECT_CONNECTED ? WAIT_REPLY : WAIT_INPUT;
		Wait wait = { family_of(classifier, socket, how), .state = STATE_NETWORK, .mechanism = how,
			      .purpose = PURPOSE_STALL };
		g_array_index(timeline->socket_waits, WaitId, socket) = intern_wait(classifier, &wait);
	}
}

void classifier_finish(Classifier *classifier)
{
	Timeline *timeline = classifier->timeline;
	g_autofree const Span **fatal_waits = endings_find(timeline, classifier);
	if (timeline->has_objects)
		count_releases_by_waiters(classifier);
	for (ThreadId id = 1; id < timeline->thread_count; id++)
		classify_thread(classifier, &timeline->threads[id], fatal_waits[id]);
	for (LockId id = 1; id < timeline->locks->len; id++)
		holders_find_turns(&g_array_index(timeline->locks, Lock, id), classifier->lock_sleeps->pdata[id]);
	add_socket_waits(classifier);
	holders_mark_spans(timeline);
	roles_assign(timeline);
}
