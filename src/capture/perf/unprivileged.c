#include "capture/perf/unprivileged.h"

#include "base/units.h"
#include "capture/perf/sideband.h"
#include "os/procfs.h"

#include <unistd.h>

enum {
	STACK_COPY_SIZE = 32 << 10
};

/* The kernel does not say who took the CPU from us. */
#define OTHER_TASKS_KEY RAW_OUTSIDE_KEY

typedef struct {
	uint32_t key;
	int32_t pid;
	uint16_t cpu;
	char name[RAW_NAME_SIZE]; /* A new thread takes its creator's, and the kernel does not repeat it. */
} LiveThread;

struct Unprivileged {
	struct perf_event_attr attr;
	Walker *walker;
	GHashTable *threads; /* LiveThread, by id. */
	uint32_t last_key;
};

static bool is_allowed(const struct perf_event_attr *attr)
{
	struct perf_event_attr probe = *attr;
	probe.disabled = 1;
	int fd = perf_open(&probe, 0, -1);
	return fd >= 0 && close(fd) == 0;
}

Unprivileged *unprivileged_new(unsigned frequency_hz, Walker *walker, GError **error)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = NS_PER_S / frequency_hz,
		.sample_type = PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
		.sample_regs_user = registers_perf_mask(),
		.sample_stack_user = STACK_COPY_SIZE,
		.context_switch = 1,
		.exclude_kernel = 1,
		.exclude_hv = 1,
	};
	if (!is_allowed(&attr)) {
		attr.sample_type = PERF_SAMPLE_REGS_USER;
		attr.sample_stack_user = 0;
	}
	if (!is_allowed(&attr)) {
		fail_errno(error, "cannot open a perf event");
		walker_free(walker);
		return NULL;
	}
	Unprivileged *source = g_new(Unprivileged, 1);
	*source = (Unprivileged){ attr, walker, g_hash_table_new_full(NULL, NULL, NULL, g_free), 0 };
	return source;
}

void unprivileged_free(Unprivileged *source)
{
	walker_free(source->walker);
	g_hash_table_unref(source->threads);
	g_free(source);
}

struct perf_event_attr unprivileged_event(const Unprivileged *source)
{
	return source->attr;
}

bool unprivileged_has_stacks(const Unprivileged *source)
{
	return source->attr.sample_stack_user != 0;
}

static LiveThread *find_thread(const Unprivileged *source, int32_t tid)
{
	return g_hash_table_lookup(source->threads, GINT_TO_POINTER(tid));
}

static LiveThread *identify(Unprivileged *source, int32_t pid, int32_t tid, const char *name, int64_t time_ns,
                            Batch *batch)
{
	if (!source->last_key)
		batch_add_identity(batch, (struct raw_event){ .time_ns = time_ns, .thread = OTHER_TASKS_KEY },
		                   "[other tasks]");
	LiveThread *thread = find_thread(source, tid);
	if (!thread) {
		thread = g_new0(LiveThread, 1);
		thread->key = ++source->last_key;
		thread->pid = pid;
		g_hash_table_insert(source->threads, GINT_TO_POINTER(tid), thread);
	}
	g_strlcpy(thread->name, name, sizeof thread->name);
	batch_add_identity(batch,
	                   (struct raw_event){ .time_ns = time_ns, .thread = thread->key, .other = pid, .count = tid },
	                   name);
	return thread;
}

void unprivileged_adopt(Unprivileged *source, int32_t pid, int32_t tid, int64_t time_ns, Batch *batch)
{
	TaskStatus status;
	if (find_thread(source, tid) || !procfs_status(tid, &status) || status.state == 'Z')
		return;
	struct raw_event event = { .kind = EVENT_PRESENT,
		                   .time_ns = time_ns,
		                   .detail = status.state == 'R' ? THREAD_RUNNING : THREAD_SLEEPING };
	event.thread = identify(source, pid, tid, status.name, time_ns, batch)->key;
	batch_add_event(batch, event);
}

static void end_thread(const LiveThread *thread, int64_t time_ns, Batch *batch)
{
	batch_add_event(batch, (struct raw_event){ .kind = EVENT_SWITCH,
	                                           .detail = THREAD_DEAD,
	                                           .time_ns = time_ns,
	                                           .thread = thread->key,
	                                           .cpu = thread->cpu });
}

/* A second thread that calls exec takes the process's id, and leaves its old one without a record. */
static void on_exec(Unprivileged *source, const PerfRecord *record, const char *name, Batch *batch)
{
	bool id_changed = !find_thread(source, record->tid);
	struct raw_event present = { .kind = EVENT_PRESENT, .time_ns = record->time_ns, .cpu = record->cpu };
	present.thread = identify(source, record->pid, record->tid, name, record->time_ns, batch)->key;
	if (!id_changed)
		return;
	batch_add_event(batch, present);

	GHashTableIter iterator;
	void *value = NULL;
	for (g_hash_table_iter_init(&iterator, source->threads); g_hash_table_iter_next(&iterator, NULL, &value);) {
		const LiveThread *thread = value;
		if (thread->pid == record->pid && thread->key != present.thread) {
			end_thread(thread, record->time_ns, batch);
			g_hash_table_iter_remove(&iterator);
		}
	}
}

static void on_name(Unprivileged *source, PerfRecord *record, Batch *batch)
{
	int32_t pid = (int32_t)cursor_u32(&record->body), tid = (int32_t)cursor_u32(&record->body);
	const char *name = (const char *)record->body.at;
	if (record->misc & PERF_RECORD_MISC_COMM_EXEC)
		on_exec(source, record, name, batch);
	else if (find_thread(source, tid))
		identify(source, pid, tid, name, record->time_ns, batch);
}

static void on_fork(Unprivileged *source, PerfRecord *record, const LiveThread *parent, Batch *batch)
{
	PerfTask task;
	cursor_copy(&record->body, &task, sizeof task);
	struct raw_event event = { .kind = EVENT_FORK, .time_ns = record->time_ns, .other = parent->key };
	event.thread = identify(source, task.pid, task.tid, parent->name, record->time_ns, batch)->key;
	batch_add_event(batch, event);
}

static void on_switch(const PerfRecord *record, const LiveThread *thread, Batch *batch)
{
	struct raw_event event = { .kind = EVENT_SWITCH,
		                   .time_ns = record->time_ns,
		                   .cpu = record->cpu,
		                   .thread = OTHER_TASKS_KEY,
		                   .other = thread->key };
	if (record->misc & PERF_RECORD_MISC_SWITCH_OUT) {
		event.thread = thread->key;
		event.other = OTHER_TASKS_KEY;
		event.detail = record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? THREAD_PREEMPTED : THREAD_SLEEPING;
	}
	batch_add_event(batch, event);
}

static void on_sample(Unprivileged *source, PerfRecord *record, const LiveThread *thread, Batch *batch)
{
	uint64_t mask = source->attr.sample_regs_user;
	if (cursor_u64(&record->body) != PERF_SAMPLE_REGS_ABI_64)
		return;
	Cursor values = cursor_take(&record->body, __builtin_popcountll(mask) * sizeof(uint64_t));
	if (values.failed)
		return;
	UnwindInput input = { .registers = registers_from_perf(mask, (const uint64_t *)values.at) };
	Cursor bytes = cursor_take(&record->body, cursor_u64(&record->body));
	uint64_t filled = cursor_u64(&record->body);
	input.stacks[0] =
		(StackCopy){ input.registers.values[CPU_STACK_POINTER], bytes.at, MIN(filled, cursor_left(&bytes)), 0 };
	struct raw_event event = { .kind = EVENT_SAMPLE,
		                   .time_ns = record->time_ns,
		                   .thread = thread->key,
		                   .count = source->attr.sample_period };
	batch_add_stack(batch, source->walker, &event, record->pid, &input);
}

void unprivileged_translate(Unprivileged *source, PerfRecord *record, Batch *batch)
{
	if (record->type == PERF_RECORD_COMM)
		on_name(source, record, batch);
	LiveThread *thread = find_thread(source, record->tid);
	if (!thread)
		return;
	thread->cpu = record->cpu;
	if (record->type == PERF_RECORD_SWITCH) {
		on_switch(record, thread, batch);
	} else if (record->type == PERF_RECORD_SAMPLE) {
		on_sample(source, record, thread, batch);
	} else if (record->type == PERF_RECORD_FORK) {
		on_fork(source, record, thread, batch);
	} else if (record->type == PERF_RECORD_EXIT) {
		end_thread(thread, record->time_ns, batch);
		g_hash_table_remove(source->threads, GINT_TO_POINTER(record->tid));
	}
}
