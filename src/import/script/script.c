/* Reads the text of `perf script` twice: once to learn what its events are, and once to replay them. */
#include "base/units.h"
#include "import/cycles.h"
#include "import/ftrace/line.h"
#include "import/lines.h"
#include "import/script/stacks.h"
#include "trace/counter_names.h"
#include "trace/counter_properties.h"

#define RECORD_WITH                                                                                                    \
	"perf record -a --call-graph dwarf -e cpu-clock -e sched:sched_switch -e sched:sched_waking -- PROGRAM"
#define RECORD_WAKERS                                                                                                  \
	"perf record -a -e sched:sched_switch -e sched:sched_waking -e 'timer:hrtimer_expire*' -e 'irq:*' -- PROGRAM"
#define GUESSED_PERIOD_NS (NS_PER_S / 4000) /* perf's default. */

typedef struct {
	char *name;
	CounterName parsed;
	TracepointKind kind;
	uint64_t samples;
	bool has_periods;
	CycleRate rate;
	double ns_per_unit; /* Not 0 if its samples serve as time samples. */
	int counter;        /* -1 if they serve as no counter's. */
} ScriptEvent;

typedef struct {
	Import *import;
	GPtrArray *events;
	GHashTable *by_name;
	bool has_switch_tracepoint, has_switch_records, has_time_samples, has_callers;

	Schedule schedule;
	TracepointTally tally;
	ScriptStacks *stacks;
	StrangeLines strange;
} Reader;

static void event_free(void *data)
{
	ScriptEvent *event = data;
	cycle_rate_clear(&event->rate);
	g_free(event->name);
	g_free(event);
}

static bool has_schedule(const Reader *reader)
{
	return reader->has_switch_tracepoint || reader->has_switch_records;
}

static bool is_record(const ScriptLine *line, const char *kind)
{
	return g_str_has_prefix(line->event, "PERF_RECORD_") &&
	       g_str_has_prefix(line->event + strlen("PERF_RECORD_"), kind);
}

static const char *without_system(const char *name)
{
	return strchr(name, ':') ? strchr(name, ':') + 1 : name;
}

static bool survey_line(Reader *reader, const ScriptLine *line, GError **error)
{
	reader->has_switch_records |= is_record(line, "SWITCH");
	if (is_record(line, ""))
		return true;
	ScriptEvent *event = g_hash_table_lookup(reader->by_name, line->event);
	if (!event && reader->events->len == IMPORT_MAX_EVENT_TYPES)
		return fail(error, "it passes the limit of %d kinds of event", IMPORT_MAX_EVENT_TYPES);
	if (!event) {
		event = g_new(ScriptEvent, 1);
		*event = (ScriptEvent){ g_strdup(line->event), counter_name_parse(line->event),
			                tracepoint_kind(without_system(line->event)), .counter = -1 };
		g_ptr_array_add(reader->events, event);
		g_hash_table_insert(reader->by_name, event->name, event);
	}
	event->samples++;
	event->has_periods |= line->period > 0;
	reader->has_switch_tracepoint |= event->kind == TRACEPOINT_SWITCH;
	if (event->parsed.is_clock || event->parsed.counts_cycles)
		cycle_rate_observe(&event->rate, line->tid, line->time_ns, line->period);
	return true;
}

static double unit_of(Reader *reader, ScriptEvent *event)
{
	double measured_ns = event->parsed.is_clock && event->has_periods ? 1 : cycle_rate_ns(&event->rate);
	if (!measured_ns)
		import_limitation(
			reader->import, "samples", "%s",
			event->has_periods
				? GUESSED_CYCLE_NOTE
				: "The samples have no periods and are too few to measure one, so each became 250 us.");
	return measured_ns ?: event->has_periods ? GUESSED_CYCLE_NS : GUESSED_PERIOD_NS;
}

/* A clock gives the time samples, or else cycles do, with an event for each kind of core or mode. */
static void choose_time_samples(Reader *reader, bool from_clock)
{
	g_autoptr(GPtrArray) chosen = g_ptr_array_new();
	for (guint i = 0; i < reader->events->len && chosen->len <= UINT8_MAX; i++) {
		ScriptEvent *event = reader->events->pdata[i];
		bool fits = from_clock ? event->parsed.is_clock : event->parsed.counts_cycles;
		for (guint j = 0; fits && j < chosen->len; j++)
			fits = counter_names_complement(&event->parsed, chosen->pdata[j]);
		if (fits) {
			event->ns_per_unit = unit_of(reader, event);
			g_ptr_array_add(chosen, &event->parsed);
		}
	}
	reader->has_time_samples = chosen->len > 0;
}

static void assign_roles(Reader *reader)
{
	choose_time_samples(reader, true);
	if (!reader->has_time_samples)
		choose_time_samples(reader, false);
	for (guint i = 0, counters = 0; i < reader->events->len; i++) {
		ScriptEvent *event = reader->events->pdata[i];
		import_count(reader->import, event->name, event->samples);
		if (event->parsed.is_clock || (event->kind && has_schedule(reader)) || counters > UINT8_MAX)
			continue;
		event->counter = (int)counters++;
		g_autofree char *key = g_strdup_printf(PROPERTY_COUNTER_NAME, event->counter);
		trace_writer_set_property(reader->import->writer, key, "%s", event->name);
	}
}

static bool survey(Reader *reader, Cursor input, GError **error)
{
	g_autoptr(GError) problem = NULL;
	g_auto(Lines) lines = lines_begin(input);
	for (ScriptLine line; lines_next(&lines, &problem);)
		if (script_line_split(lines.text, &line) && !survey_line(reader, &line, error))
			return false;
	if (problem)
		return fail(error, "%s", problem->message);
	assign_roles(reader);
	return reader->events->len || has_schedule(reader) ||
	       fail(error, "it holds no samples. Record some with:\n  " RECORD_WITH);
}

static bool replay_tracepoint(Reader *reader, const ScriptLine *line, Moment *at)
{
	FtraceLine fields = { .event = without_system(line->event), .fields = line->rest };
	Tracepoint point;
	if (!ftrace_line_decode(&fields, &point))
		return false;
	if (point.kind == TRACEPOINT_SWITCH && line->tid < 0)
		at->task = tasks_get(&reader->schedule.tasks, fields.tid);
	if (point.kind == TRACEPOINT_SWITCH && at->task)
		at->task->followed = true;
	tracepoint_apply(&reader->schedule, &reader->tally, at, &point);
	return true;
}

static void replay_record(Reader *reader, const ScriptLine *line, const Moment *at)
{
	const char *lost = is_record(line, "LOST") ? strstr(line->rest, "lost ") : NULL;
	if (lost)
		schedule_loss(&reader->schedule, at, has_schedule(reader) ? LOSS_EVENTS : LOSS_STACKS,
		              g_ascii_strtoull(lost + strlen("lost "), NULL, 10));
	if (!is_record(line, "SWITCH") || !at->task)
		return;
	at->task->followed = true;
	if (g_str_has_prefix(line->rest, "IN"))
		schedule_enter(&reader->schedule, at);
	else if (!reader->has_switch_tracepoint)
		schedule_leave(&reader->schedule, at,
		               strstr(line->rest, "preempt") ? THREAD_PREEMPTED : THREAD_SLEEPING);
}

static void replay_sample(Reader *reader, const ScriptLine *line, const ScriptEvent *type, const Moment *at)
{
	uint32_t weight_ns =
		type->ns_per_unit ? CLAMP((double)MAX(line->period, 1) * type->ns_per_unit + 0.5, 1, INT32_MAX) : 0;
	Event event = { .time_ns = at->time_ns, .thread = at->task->id, .stack = at->stack ?: STACK_MISSING };
	at->task->followed = true;
	if (has_schedule(reader))
		schedule_running(&reader->schedule, at, reader->has_switch_records ? 0 : weight_ns / 2);
	if (type->counter >= 0) {
		Event counted = event;
		counted.kind = EVENT_COUNTER_SAMPLE;
		counted.detail = type->counter;
		counted.value = line->period;
		schedule_add_event(&reader->schedule, &counted);
	}
	event.kind = EVENT_SAMPLE;
	event.count = weight_ns;
	if (weight_ns)
		schedule_add_event(&reader->schedule, &event);
}

/* Takes the frames that follow, and leaves `lines` before the first line that is none. */
static StackId read_stack(Reader *reader, Lines *lines, char *rest)
{
	ScriptFrame frame;
	bool has_callers = false;
	for (Lines before = *lines; lines_next(lines, NULL); before = *lines) {
		g_autofree char *copy = *lines->text == '\t' ? NULL : g_strdup(lines->text);
		bool is_indented = g_ascii_isspace(*lines->text);
		if (!is_indented || (copy && script_line_split(copy, &(ScriptLine){ 0 }))) {
			*lines = before;
			break;
		}
		/* Other indented lines are those of -F +srcline. */
		if (script_frame_split(lines->text, &frame)) {
			script_stacks_push(reader->stacks, &frame);
			has_callers = true;
		}
	}
	if (!has_callers && rest && script_frame_split(rest, &frame))
		script_stacks_push(reader->stacks, &frame);
	reader->has_callers |= has_callers;
	return script_stacks_take(reader->stacks, has_callers);
}

static bool replay_line(Reader *reader, Lines *lines, const ScriptLine *line, GError **error)
{
	Moment at = { .time_ns = line->time_ns, .cpu = line->cpu };
	if (!schedule_advance(&reader->schedule, &at, error))
		return false;
	at.task = tasks_get(&reader->schedule.tasks, line->tid);
	if (at.task && line->pid > 0)
		at.task->pid = line->pid;
	task_set_name(at.task, (const char *)line->task_name.at, cursor_left(&line->task_name));

	const ScriptEvent *event = g_hash_table_lookup(reader->by_name, line->event);
	bool is_scheduling = event && event->kind && has_schedule(reader);
	at.stack = read_stack(reader, lines, event && !is_scheduling ? line->rest : NULL);
	if (!event)
		replay_record(reader, line, &at);
	else if (!is_scheduling && at.task)
		replay_sample(reader, line, event, &at);
	else if (is_scheduling && !replay_tracepoint(reader, line, &at))
		strange_lines_add(&reader->strange, lines);
	return true;
}

static bool replay(Reader *reader, Cursor input, GError **error)
{
	g_auto(Lines) lines = lines_begin(input);
	while (lines_next(&lines, NULL)) {
		g_autofree char *text = g_strdup(lines.text);
		ScriptLine line;
		if (!script_line_split(text, &line)) {
			if (*g_strstrip(text) && *text != '#')
				strange_lines_add(&reader->strange, &lines);
		} else if (!replay_line(reader, &lines, &line, error)) {
			g_prefix_error(error, "line %" G_GUINT64_FORMAT ": ", lines.number);
			return false;
		}
	}
	return true;
}

static void describe(Reader *reader)
{
	Import *import = reader->import;
	import_limitation(import, "text",
	                  "The text of 'perf script' has perf's names, but no lines or machine code, so skid is not "
	                  "corrected and calls in a row may count as one. Importing perf.data itself gives more.");
	if (has_schedule(reader))
		tracepoints_note_limits(import, &reader->schedule, &reader->tally, RECORD_WAKERS);
	if (!has_schedule(reader))
		import_limitation(import, "switches",
		                  "There are no context switches, so the time between samples stands as blocked, and "
		                  "nothing says what threads waited for. Record them with: " RECORD_WITH);
	else if (reader->schedule.inferred_switches && !reader->has_switch_records)
		import_limitation(
			import, "switches",
			"Threads acted without having been switched in, so their running time is too low. Record "
			"with 'perf record --switch-events', and print with 'perf script --show-switch-events'.");
	if (!reader->has_time_samples)
		import_limitation(import, "samples",
		                  "There are no cpu-clock or cycles samples, so nothing says which code used the CPU. "
		                  "Record them with: perf record -e cpu-clock");
	if (!reader->has_callers)
		import_limitation(import, "stacks",
		                  "There are no call stacks, so time has no calling context and latency cannot infer "
		                  "calls. Record with: perf record --call-graph dwarf");
	strange_lines_report(&reader->strange, import);
}

bool import_perf_script(Import *import, Cursor input, GError **error)
{
	g_autoptr(GPtrArray) events = g_ptr_array_new_with_free_func(event_free);
	g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
	g_autoptr(ScriptStacks) stacks = script_stacks_new(import->writer);
	Reader reader = { import, events, by_name, .schedule = schedule_begin(import->writer), .stacks = stacks };
	bool ok = survey(&reader, input, error) && replay(&reader, input, error);
	if (ok) {
		describe(&reader);
		schedule_finish(&reader.schedule);
	}
	schedule_clear(&reader.schedule);
	return ok;
}
