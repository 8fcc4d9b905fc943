/* Replays perf.data's records, in order of time, into a trace. */
#include "base/units.h"
#include "import/perf/branches.h"
#include "import/perf/summary.h"

/* A sample this soon after a switch may have been taken in the middle of it, and shows nothing of who runs. */
#define SWITCH_DURATION_NS (100 * NS_PER_US)

enum {
	MISC_FILTERED_OUT = 1 << 15 /* These "lost" samples were dropped by perf's own --filter. */
};

typedef struct {
	PerfSurvey *survey;
	Schedule schedule;
	TracepointTally tally;
	PerfCode *code;
	PerfBranches *branches;
	Task *idle;
	IdTable counter_numbers; /* By thread and event id: a place in `counter_values`, plus 1. */
	GArray *counter_values;
	uint64_t idle_samples;
	uint64_t lost_records, lost_samples;
	uint64_t lost_totals; /* From the records that perf adds at the end, which repeat `lost_records`. */
} Replay;

/* perf gives the idle task's samples, which are kept but belong to no program. */
static Task *idle_task(Replay *replay)
{
	if (!replay->idle) {
		replay->idle = tasks_add(&replay->schedule.tasks, 0);
		task_set_name(replay->idle, "swapper", SIZE_MAX);
	}
	return replay->idle;
}

/* The task in which the record was made. One that has been reaped has no id any more. */
static Task *current_task(Replay *replay, const PerfFileRecord *record)
{
	if (record->tid < 0 && record->cpu != CPU_UNKNOWN)
		return schedule_cpu(&replay->schedule, record->cpu)->task;
	Task *task = tasks_get(&replay->schedule.tasks, record->tid);
	if (task && record->pid > 0)
		task->pid = record->pid;
	return task;
}

/* System-wide, perf starts to note forks and execs before it starts to record switches. */
static bool is_scheduling(const Replay *replay)
{
	return replay->survey->system_wide ? replay->schedule.switches > 0 : perf_survey_has_schedule(replay->survey);
}

static void follow(Task *task)
{
	if (task)
		task->followed = true;
}

static int32_t inner_tid(const Replay *replay, int32_t outer_tid)
{
	const IdTable *inner_tids = &replay->survey->inner_tids;
	if (!inner_tids->count || outer_tid <= 0)
		return outer_tid;
	return (int32_t)id_table_find(inner_tids, outer_tid, 0) ?: outer_tid | TASK_FOREIGN;
}

static bool on_tracepoint(Replay *replay, const PerfFileRecord *record, const PerfSample *sample, Moment *at)
{
	DecodedTracepoint decoded;
	if (!perf_tracepoints_decode(perf_survey_use(replay->survey, record->event)->format, sample->raw, &decoded))
		return false;
	TracepointKind kind = decoded.point.kind;
	at->task = record->tid > 0 ? current_task(replay, record)
	                           : tasks_get(&replay->schedule.tasks, inner_tid(replay, decoded.current_tid));
	at->irq = decoded.irq;
	if (kind == TRACEPOINT_SWITCH || replay->survey->system_wide)
		follow(at->task);
	if (kind <= TRACEPOINT_FORK && at->task && at->task->followed)
		at->stack = perf_code_stack(replay->code, record, sample, at->time_ns, false);
	task_set_name(at->task, (const char *)decoded.current_name.at, cursor_left(&decoded.current_name));
	decoded.point.tid = inner_tid(replay, decoded.point.tid);
	tracepoint_apply(&replay->schedule, &replay->tally, at, &decoded.point);
	return true;
}

static void note_running(Replay *replay, const Moment *at, uint32_t weight_ns)
{
	Schedule *schedule = &replay->schedule;
	int64_t switched_ns =
		at->cpu == CPU_UNKNOWN ? at->task->changed_ns : schedule_cpu(schedule, at->cpu)->switched_ns;
	bool sees_arrivals = replay->survey->has_switch_records || replay->survey->system_wide;
	if (at->task->running || at->time_ns - switched_ns > SWITCH_DURATION_NS)
		schedule_running(schedule, at, sees_arrivals ? 0 : weight_ns / 2);
}

static void add_counter_sample(Replay *replay, Event event, const EventUse *use, uint64_t period)
{
	event.kind = EVENT_COUNTER_SAMPLE;
	event.detail = use->counter;
	event.value = period;
	if (use->role == ROLE_COUNTER)
		schedule_add_event(&replay->schedule, &event);
}

/* With "{cycles,instructions}:S", the leader's sample holds the running totals of the others. */
static void add_group_members(Replay *replay, const PerfFileRecord *record, const PerfSample *sample,
                              const Event *event)
{
	GArray *values = replay->counter_values;
	for (Cursor in = sample->counters; cursor_left(&in) && values->len < IMPORT_MAX_THREADS;) {
		Cursor entry = cursor_take(&in, sample->counter_size);
		uint64_t value = cursor_u64(&entry), id = cursor_u64(&entry);
		const PerfEvent *member = perf_file_event(replay->survey->file, id);
		if (!member || member == record->event)
			continue;
		ThreadId thread = member->attr.inherit && !replay->survey->system_wide ? event->thread : 0;
		uint32_t number = id_table_intern(&replay->counter_numbers, thread, id, values->len + 1);
		g_array_set_size(values, MAX(values->len, number));
		uint64_t *last = &g_array_index(values, uint64_t, number - 1);
		if (value > *last)
			add_counter_sample(replay, *event, perf_survey_use(replay->survey, member), value - *last);
		*last = value;
	}
}

static uint32_t weight_of(const PerfFileRecord *record, const EventUse *use)
{
	const struct perf_event_attr *attr = &record->event->attr;
	double ns = (double)record->period * use->ns_per_unit;
	if (!record->period && attr->freq && attr->sample_freq)
		ns = (double)NS_PER_S / (double)attr->sample_freq;
	return use->ns_per_unit ? CLAMP(ns + 0.5, 1, INT32_MAX) : 0;
}

static void on_timed_sample(Replay *replay, const PerfFileRecord *record, const PerfSample *sample, Moment *at)
{
	const EventUse *use = perf_survey_use(replay->survey, record->event);
	uint32_t weight_ns = weight_of(record, use);
	if (!record->time_ns)
		at->time_ns = replay->schedule.now_ns += weight_ns;
	at->task = current_task(replay, record);
	follow(at->task);
	replay->idle_samples += !at->task;
	if (at->task && perf_survey_has_schedule(replay->survey))
		note_running(replay, at, weight_ns);

	Event event = { .time_ns = at->time_ns,
		        .thread = (at->task ? at->task : idle_task(replay))->id,
		        .stack = perf_code_stack(replay->code, record, sample, at->time_ns, true) };
	add_counter_sample(replay, event, use, record->period);
	add_group_members(replay, record, sample, &event);
	perf_branches_add(replay->branches, record, sample->branches, at->time_ns);
	if (weight_ns) {
		event.kind = EVENT_SAMPLE;
		event.count = weight_ns;
		event.detail = record->misc & PERF_RECORD_MISC_EXACT_IP ? SAMPLE_PRECISE : 0;
		schedule_add_event(&replay->schedule, &event);
	}
}

static bool on_sample(Replay *replay, const PerfFileRecord *record, Moment *at)
{
	EventRole role = perf_survey_use(replay->survey, record->event)->role;
	PerfSample sample;
	if (!perf_record_sample(record, &sample))
		return false;
	if (role == ROLE_CLOCK || role == ROLE_COUNTER)
		on_timed_sample(replay, record, &sample, at);
	else if (role == ROLE_TRACEPOINT && perf_survey_has_schedule(replay->survey))
		return on_tracepoint(replay, record, &sample, at);
	else if (role == ROLE_LEAVING && (at->task = current_task(replay, record)))
		at->task->next_wait_stack = perf_code_stack(replay->code, record, &sample, at->time_ns, false);
	return true;
}

/* sched_switch comes first, and unless perf skipped it, says all but the arrival from a task that was not followed. */
static bool repeats_tracepoint(const Replay *replay, const PerfFileRecord *record, bool leaves, bool names_other)
{
	if (!replay->survey->skips_switches)
		return replay->survey->has_switch_tracepoint && (leaves || names_other);
	const Task *task = tasks_find(&replay->schedule.tasks, record->tid);
	return leaves && !(task && task->running);
}

static void on_switch(Replay *replay, const PerfFileRecord *record, Moment *at)
{
	bool leaves = record->misc & PERF_RECORD_MISC_SWITCH_OUT,
	     names_other = record->type == PERF_RECORD_SWITCH_CPU_WIDE;
	if (repeats_tracepoint(replay, record, leaves, names_other))
		return;
	at->task = current_task(replay, record);
	follow(at->task);
	if (!leaves) {
		schedule_enter(&replay->schedule, at);
		return;
	}
	ThreadState state = record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? THREAD_PREEMPTED
	                    : at->task && at->task->exiting                    ? THREAD_DEAD
	                                                                       : THREAD_SLEEPING;
	Cursor body = record->body;
	cursor_u32(&body);
	if (names_other)
		schedule_switch(&replay->schedule, at, state,
		                tasks_get(&replay->schedule.tasks, (int32_t)cursor_u32(&body)));
	else
		schedule_leave(&replay->schedule, at, state);
}

static bool on_comm(Replay *replay, const PerfFileRecord *record, Moment *at)
{
	Cursor body = record->body;
	int32_t pid = cursor_u32(&body), tid = cursor_u32(&body);
	at->task = tasks_get(&replay->schedule.tasks, tid);
	if (!at->task)
		return !body.failed;
	at->task->pid = MAX(pid, 0);
	task_set_name(at->task, (const char *)body.at, cursor_left(&body));
	if (record->misc & PERF_RECORD_MISC_COMM_EXEC) {
		address_spaces_exec(replay->code->spaces, pid, at->time_ns);
		follow(at->task);
		if (is_scheduling(replay))
			schedule_enter(&replay->schedule, at);
	}
	return true;
}

typedef struct {
	int32_t pid, parent_pid, tid, parent_tid;
} TaskIds;

/* perf makes up a fork for each task that was there before it, and lists that task's mappings itself. */
static void on_fork(Replay *replay, const PerfFileRecord *record, const TaskIds *ids, Moment *at)
{
	Tasks *tasks = &replay->schedule.tasks;
	if (record->misc & PERF_RECORD_MISC_FORK_EXEC || (!record->time_ns && replay->survey->last_ns) || ids->tid <= 0)
		return;
	address_spaces_fork(replay->code->spaces, ids->parent_pid, ids->pid, at->time_ns);
	at->task = tasks_get(tasks, ids->parent_tid);
	follow(at->task);

	Task *child;
	if (is_scheduling(replay)) {
		schedule_running(&replay->schedule, at, 0);
		child = schedule_fork(&replay->schedule, at, ids->tid);
	} else {
		child = tasks_add(tasks, ids->tid);
		task_set_name(child, at->task ? at->task->name : "", TASK_NAME_SIZE);
	}
	follow(child);
	if (child)
		child->pid = MAX(ids->pid, 0);
}

/* A task runs on for a moment, but only a system-wide recording sees that. */
static void on_exit_record(Replay *replay, const TaskIds *ids, Moment *at)
{
	at->task = tasks_get(&replay->schedule.tasks, ids->tid);
	if (!at->task || !is_scheduling(replay))
		return;
	follow(at->task);
	at->task->exiting = true;
	if (!replay->survey->system_wide)
		schedule_leave(&replay->schedule, at, THREAD_DEAD);
}

static bool on_loss(Replay *replay, const PerfFileRecord *record, const Moment *at)
{
	Cursor body = record->body;
	bool ring_was_full = record->type == PERF_RECORD_LOST;
	cursor_take(&body, ring_was_full ? sizeof(uint64_t) : 0);
	uint64_t count = cursor_u64(&body);
	count = record->misc & MISC_FILTERED_OUT ? 0 : MIN(count, UINT32_MAX);
	if (!ring_was_full && !record->time_ns && replay->survey->last_ns) {
		replay->lost_totals += count;
		return !body.failed;
	}
	*(ring_was_full ? &replay->lost_records : &replay->lost_samples) += count;
	bool hurts_schedule = ring_was_full && perf_survey_has_schedule(replay->survey);
	schedule_loss(&replay->schedule, at, hurts_schedule ? LOSS_EVENTS : LOSS_STACKS, count);
	return !body.failed;
}

/* False for a record that is too short. */
static bool apply_record(Replay *replay, const PerfFileRecord *record, Moment *at)
{
	switch (record->type) {
	case PERF_RECORD_SAMPLE:
		return on_sample(replay, record, at);
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2: {
		PerfMapping mapping;
		if (!perf_record_mapping(replay->survey->file, record, &mapping))
			return false;
		perf_code_map(replay->code, &mapping, at->time_ns);
		return true;
	}
	case PERF_RECORD_COMM:
		return on_comm(replay, record, at);
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT: {
		TaskIds ids;
		Cursor body = record->body;
		cursor_copy(&body, &ids, sizeof ids);
		if (record->type == PERF_RECORD_FORK)
			on_fork(replay, record, &ids, at);
		else
			on_exit_record(replay, &ids, at);
		return !body.failed;
	}
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		on_switch(replay, record, at);
		return true;
	case PERF_RECORD_LOST:
	case PERF_RECORD_LOST_SAMPLES:
		return on_loss(replay, record, at);
	default:
		return true;
	}
}

static bool check_limits(const Replay *replay, GError **error)
{
	const PerfFile *file = replay->survey->file;
	if (replay->code->mapping_count > IMPORT_MAX_MAPPINGS)
		return fail(error, "the recording passes the limit of %s mappings",
		            format_count(IMPORT_MAX_MAPPINGS).text);
	if (file->text_size > IMPORT_MAX_TEXT_SIZE)
		return fail(error, "its paths pass the limit of %d MiB", IMPORT_MAX_TEXT_SIZE >> 20);
	if (replay->code->newest_stack > IMPORT_STACK_ALLOWANCE + IMPORT_MAX_STACKS_PER_BYTE * cursor_left(&file->data))
		return fail(error, "it passes the limit of %d distinct stacks for each of its bytes",
		            IMPORT_MAX_STACKS_PER_BYTE);
	return true;
}

static bool replay_record(const PerfFileRecord *record, void *data, GError **error)
{
	Replay *replay = data;
	if (record->type == PERF_RECORD_SAMPLE && perf_survey_use(replay->survey, record->event)->role == ROLE_IGNORED)
		return true;
	Moment at = { .time_ns = (int64_t)record->time_ns ?: replay->schedule.now_ns, .cpu = record->cpu };
	if (!schedule_advance(&replay->schedule, &at, error))
		return false;
	replay->survey->damage.unreadable += !apply_record(replay, record, &at);
	return check_limits(replay, error);
}

static void finish(Replay *replay, Import *import)
{
	Schedule *schedule = &replay->schedule;
	if (replay->lost_totals > replay->lost_records) {
		LossKind kind = perf_survey_has_schedule(replay->survey) ? LOSS_EVENTS : LOSS_STACKS;
		schedule_loss(schedule, &(Moment){ .time_ns = schedule->now_ns }, kind,
		              replay->lost_totals - replay->lost_records);
		replay->lost_records = replay->lost_totals;
	}
	perf_summary_write(import, replay->survey, schedule, &replay->tally);
	import_count(import, "samples of idle CPUs, which no analysis counts", replay->idle_samples);
	import_count(import, "lost records", replay->lost_records);
	import_count(import, "lost samples", replay->lost_samples);
	if (replay->lost_records)
		import_limitation(import, "losses",
		                  "perf's buffer overflowed. Record with a larger one: perf record -m 64M");
	perf_branches_finish(replay->branches, schedule->now_ns);
	perf_code_finish(replay->code);
	schedule_finish(schedule);
}

bool import_perf(Import *import, Cursor input, GError **error)
{
	g_autoptr(PerfFile) file = perf_file_open(input, error);
	g_auto(PerfSurvey) survey = { 0 };
	if (!file || !perf_survey_take(&survey, file, error) || !perf_summary_check(&survey, error))
		return false;

	g_autoptr(PerfCode) code = perf_code_new(import, &survey);
	g_autoptr(PerfBranches) branches = perf_branches_new(code);
	g_autoptr(GArray) counter_values = g_array_new(FALSE, TRUE, sizeof(uint64_t));
	Replay replay = { .survey = &survey,
		          .schedule = schedule_begin(import->writer),
		          .code = code,
		          .branches = branches,
		          .counter_values = counter_values };
	bool ok = schedule_advance(&replay.schedule, &(Moment){ .time_ns = (int64_t)survey.first_ns }, error) &&
	          perf_stream_replay(file, replay_record, &replay, error);
	if (ok)
		finish(&replay, import);
	schedule_clear(&replay.schedule);
	id_table_clear(&replay.counter_numbers);
	return ok;
}
