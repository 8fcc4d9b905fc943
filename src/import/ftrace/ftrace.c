#include "base/text.h"
#include "base/units.h"
#include "import/ftrace/line.h"
#include "import/lines.h"

#define RECORD_WITH "trace-cmd record -e sched -e irq -e 'timer:hrtimer_expire*' PROGRAM"
#define PERF_WITH_STACKS                                                                                               \
	"perf record --call-graph dwarf --switch-events -e cpu-clock -e sched:sched_switch -e sched:sched_waking "     \
	"PROGRAM"

enum {
	/* Input with this many strange lines before its first event is no trace. */
	MAX_STRANGE_LEAD = 10000,
	/* A task is not covered if more than one in this many of its switches is missing. */
	UNSEEN_SWITCH_RATIO = 10,
};

typedef struct {
	Import *import;
	Schedule schedule;
	TracepointTally tally;
	Lines lines;
	StrangeLines strange;
	uint64_t stack_lines;

	/* A loss is announced before the first event that follows it. */
	bool has_loss;
	uint64_t loss_count;
	uint64_t lost_events;
} Reader;

/* The number after `label`, or 0. */
static uint64_t number_after(const char *text, const char *label)
{
	const char *found = strstr(text, label);
	return found ? MIN(g_ascii_strtoull(found + strlen(label), NULL, 10), UINT32_MAX) : 0;
}

static void note_cpu_count(Reader *reader, uint64_t count)
{
	if (count && count <= TRACE_MAX_CPUS)
		trace_writer_set_property(reader->import->writer, PROPERTY_CPU_COUNT, "%u", (unsigned)count);
}

/* A full ring overwrites its oldest events. Each CPU has its own, so the first part of the text lacks some CPUs. */
static void read_comment(Reader *reader, const char *text)
{
	const char *entries = strstr(text, "entries-in-buffer/entries-written: ");
	if (entries) {
		entries = strchr(entries, ':');
		uint64_t kept = number_after(entries, ": "), written = number_after(entries, "/");
		reader->has_loss = written > kept;
		reader->loss_count = reader->has_loss ? written - kept : 0;
		note_cpu_count(reader, number_after(entries, "#P:"));
	} else if (g_str_has_prefix(text, "##### CPU ") && strstr(text, "buffer started")) {
		reader->has_loss = true;
	}
}

static void read_other_line(Reader *reader, const char *text)
{
	static const char *const harmless[] = { "version = ", "CPU ", "TRACE:", "capturing trace" };
	if (*text == '#') {
		read_comment(reader, text);
	} else if (g_str_has_prefix(text, "CPU:") && strstr(text, "EVENTS")) {
		reader->has_loss = true;
		reader->loss_count += MAX(1, MAX(number_after(text, "[LOST "), number_after(text, "[")));
	} else if (g_str_has_prefix(text, "cpus=")) {
		note_cpu_count(reader, number_after(text, "="));
	} else if (g_str_has_prefix(text, "=>")) {
		reader->stack_lines++;
	} else if (*text && !reader->lines.is_page) {
		for (size_t i = 0; i < G_N_ELEMENTS(harmless); i++)
			if (g_str_has_prefix(text, harmless[i]))
				return;
		strange_lines_add(&reader->strange, &reader->lines);
	}
}

static bool read_event(Reader *reader, FtraceLine *line, GError **error)
{
	Schedule *schedule = &reader->schedule;
	Tracepoint point;
	if (line->counts_ticks)
		return fail(error, "its clock counts ticks, not seconds. Record with: trace-cmd record -C local ...");
	if (!ftrace_line_decode(line, &point)) {
		strange_lines_add(&reader->strange, &reader->lines);
		return true;
	}
	Moment at = { .time_ns = line->time_ns, .cpu = line->cpu, .irq = line->irq };
	if (!schedule_advance(schedule, &at, error))
		return false;
	if (reader->has_loss) {
		schedule_loss(schedule, &at, LOSS_EVENTS, reader->loss_count);
		reader->lost_events += reader->loss_count;
		reader->has_loss = false;
		reader->loss_count = 0;
	}
	/* Some are logged after a switch but still under the task that left, so they do not show who runs. */
	if (point.kind == TRACEPOINT_OTHER) {
		reader->tally.counts[TRACEPOINT_OTHER]++;
		return true;
	}
	at.task = tasks_get(&schedule->tasks, line->tid);
	if (at.task) {
		at.task->followed = true;
		at.task->pid = line->pid ? line->pid : at.task->pid;
		/* The first column is looked up when the text is printed, and trace-cmd may put more before it. */
		if (point.kind == TRACEPOINT_SWITCH || !*at.task->name)
			task_set_name(at.task, (const char *)line->task_name.at, cursor_left(&line->task_name));
	}
	tracepoint_apply(schedule, &reader->tally, &at, &point);
	return true;
}

static bool read_lines(Reader *reader, GError **error)
{
	g_autoptr(GError) problem = NULL;
	Lines *lines = &reader->lines;
	while ((reader->schedule.has_events || reader->strange.count < MAX_STRANGE_LEAD) &&
	       lines_next(lines, &problem)) {
		/* The kernel indents task names, so one that begins with # is not taken for a comment. */
		FtraceLine line;
		if (*lines->text == '#' || !ftrace_line_split(lines->text, &line)) {
			read_other_line(reader, g_strstrip(lines->text));
		} else if (!read_event(reader, &line, error)) {
			g_prefix_error(error, "line %" G_GUINT64_FORMAT ": ", lines->number);
			return false;
		}
	}
	return !problem || fail(error, "%s", problem->message);
}

/*
 * A log that is filtered by task also shows the neighbours on the CPU, but few of their switches. Some kernels never
 * log a switch away from the idle task; then every task has holes, and they prove nothing.
 */
static unsigned choose_followed_tasks(Reader *reader)
{
	const Schedule *schedule = &reader->schedule;
	bool can_tell = schedule->switches_from_idle || !schedule->inferred_switches;
	unsigned left_out = 0;
	for (guint i = 0; i < schedule->tasks.all->len; i++) {
		Task *task = schedule->tasks.all->pdata[i];
		bool has_holes = (uint64_t)task->unseen_switches * UNSEEN_SWITCH_RATIO > task->switches;
		task->followed = !(has_holes && can_tell && !reader->lost_events);
		left_out += !task->followed;
	}
	return left_out;
}

static void describe(Reader *reader, unsigned left_out)
{
	Import *import = reader->import;
	for (TracepointKind kind = 1; kind <= TRACEPOINT_KIND_COUNT; kind++)
		import_count(import, tracepoint_types[kind % TRACEPOINT_KIND_COUNT].name,
		             reader->tally.counts[kind % TRACEPOINT_KIND_COUNT]);
	import_count(import, "lost events", reader->lost_events);

	import_limitation(import, "stacks",
	                  "%s, so analyses name threads but no functions, and hot, latency and edges have nothing to "
	                  "show. Record stacks and samples with: " PERF_WITH_STACKS,
	                  reader->stack_lines ? "Stack traces in ftrace text are not supported"
	                                      : "ftrace text holds no stacks or samples");
	tracepoints_note_limits(import, &reader->schedule, &reader->tally, RECORD_WITH);
	if (left_out)
		import_limitation(
			import, "tasks",
			"Many switches of %u task%s are missing, as when a recording is filtered by task. They "
			"appear only as wakers and rivals for a CPU.",
			left_out, plural(left_out));
	else if (reader->schedule.inferred_switches)
		import_limitation(import, "switches",
		                  "Tasks acted without having been switched in (%s of %s switches), so their running "
		                  "time is too low.",
		                  format_count(reader->schedule.inferred_switches).text,
		                  format_count(reader->schedule.switches).text);
	strange_lines_report(&reader->strange, import);
}

static bool check_content(const Reader *reader, GError **error)
{
	if (reader->schedule.switches)
		return true;
	if (reader->schedule.has_events)
		return fail(error, "it holds no sched_switch events. Record them with:\n  " RECORD_WITH);
	if (reader->lines.is_page)
		return fail(error, "it is a web page with no ftrace text in it");
	if (!reader->strange.count)
		return fail(error, "it holds no events. Record some with:\n  " RECORD_WITH);
	return fail(error,
	            "it is neither perf.data nor ftrace text: no line reads 'NAME-TID [CPU] SECONDS: EVENT: ...'. "
	            "ftrace's latency and function_graph layouts are not supported. Text from 'perf script' needs the "
	            "fields comm, tid, time and event");
}

bool import_ftrace(Import *import, Cursor input, GError **error)
{
	Reader reader = { .import = import, .schedule = schedule_begin(import->writer), .lines = lines_begin(input) };
	bool ok = read_lines(&reader, error) && check_content(&reader, error);
	if (ok) {
		describe(&reader, choose_followed_tasks(&reader));
		schedule_finish(&reader.schedule);
	}
	schedule_clear(&reader.schedule);
	lines_clear(&reader.lines);
	return ok;
}
