#include "record/recording.h"

#include "base/units.h"
#include "cli/commands/report.h"
#include "cli/launcher.h"
#include "record/counters.h"

enum {
	MIN_RING_KIB = 4,
	MAX_RING_KIB = 256 << 10
};

typedef struct {
	Launcher launcher;
	char *last, *trigger, *keep, *timer, *events, *execution, *begin, *end, *key;
	GStrv labels;
	GArray *counters;
	int stack_budget, ring_kib;
	gboolean goroutines, syscalls, no_requests, request_names;
} Flags;

static void flags_clear(Flags *flags)
{
	char *texts[] = { flags->last,  flags->trigger, flags->timer, flags->events, flags->execution,
		          flags->begin, flags->end,     flags->key,   flags->keep };
	for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
		g_free(texts[i]);
	g_strfreev(flags->labels);
	launcher_clear(&flags->launcher);
	g_clear_pointer(&flags->counters, g_array_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Flags, flags_clear)

static bool parse_flags(const Command *command, char **argv, Flags *flags, GError **error)
{
	const GOptionArg text = G_OPTION_ARG_FILENAME, number = G_OPTION_ARG_INT, none = G_OPTION_ARG_NONE;
	const GOptionEntry entries[] = {
		{ "cgroup", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &flags->launcher.cgroups,
		  "Attach to this cgroup's processes, and those that join it", "PATH" },
		{ "unit", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &flags->launcher.units, "The same for a systemd unit",
		  "NAME" },
		{ "execution", 0, 0, text, &flags->execution, "Mark each call of this function as one execution",
		  "FUNCTION" },
		{ "begin", 0, 0, text, &flags->begin, "Begin one at FUNCTION, usdt:PROVIDER:NAME or syscall:NAME",
		  "POINT" },
		{ "end", 0, 0, text, &flags->end, "End it at this point", "POINT" },
		{ "key", 0, 0, text, &flags->key, "Pair the two by an argument, on any thread; arg0 is the first",
		  "argN" },
		{ "last", 0, 0, text, &flags->last, "Keep only this much, and write it on SIGUSR1 and at the end",
		  "TIME" },
		{ "trigger", 0, 0, text, &flags->trigger,
		  "With --last, also write it when a request or execution takes longer", "TIME" },
		{ "keep", 0, 0, text, &flags->keep, "With --last, name traces by their time, and keep only the newest",
		  "N" },
		{ "no-requests", 0, 0, none, &flags->no_requests, "Leave out the socket events that show requests",
		  NULL },
		{ "request-names", 0, 0, none, &flags->request_names,
		  "Keep each request's HTTP path, Redis command or SQL, without values", NULL },
		{ "goroutines", 0, 0, none, &flags->goroutines, "Follow each goroutine as a thread, which slows Go",
		  NULL },
		{ "syscalls", 0, 0, none, &flags->syscalls, "Take stacks at syscalls too", NULL },
		{ "event", 'e', 0, text, &flags->events, "Also sample up to four counters, such as cycles,instructions",
		  "LIST" },
		{ "label", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &flags->labels,
		  "Store a label for exports; may be repeated", "KEY=VALUE" },
		{ "stack-budget", 0, 0, number, &flags->stack_budget,
		  "Wait stacks a second and CPU before sampling (1000; 0: all)", "N" },
		{ "timer", 0, 0, text, &flags->timer, "Sample with a timer on each cpu or thread (default auto)",
		  "KIND" },
		{ "ring-size", 0, 0, number, &flags->ring_kib, "Size of each CPU's rings", "KIB" },
		{ 0 },
	};
	return launcher_parse(&flags->launcher, command, entries, argv, error);
}

static bool check_flags(const Flags *flags, GError **error)
{
	if (flags->stack_budget < 0)
		return fail_usage(error, "--stack-budget cannot be negative");
	if (flags->ring_kib && (flags->ring_kib < MIN_RING_KIB || flags->ring_kib > MAX_RING_KIB))
		return fail_usage(error, "--ring-size must be between %d and %d", MIN_RING_KIB, MAX_RING_KIB);
	if (!flags->begin != !flags->end || (flags->execution && flags->begin))
		return fail_usage(error, "give either --execution, or both --begin and --end");
	if (flags->request_names && flags->no_requests)
		return fail_usage(error, "give --request-names or --no-requests, not both");
	if (flags->key && !flags->begin)
		return fail_usage(error, "--key needs --begin and --end");
	if ((flags->trigger || flags->keep) && !flags->last)
		return fail_usage(error, "%s needs --last", flags->trigger ? "--trigger" : "--keep");
	if (flags->trigger && flags->no_requests && !flags->execution && !flags->begin)
		return fail_usage(error, "with --no-requests, --trigger needs --execution, or --begin and --end");
	return command_check_labels(flags->labels, error);
}

static bool parse_timer(const char *text, TimerMode *mode, GError **error)
{
	static const char *const names[] = {
		[TIMER_AUTO] = "auto", [TIMER_PER_CPU] = "cpu", [TIMER_PER_THREAD] = "thread"
	};
	for (*mode = 0; *mode < G_N_ELEMENTS(names); ++*mode)
		if (!text || g_str_equal(text, names[*mode]))
			return true;
	return fail_usage(error, "--timer takes auto, cpu or thread, not '%s'", text);
}

static bool parse_keep(const char *text, unsigned *keep, GError **error)
{
	guint64 number = 0;
	if (text && !g_ascii_string_to_unsigned(text, 10, 1, G_MAXINT, &number, NULL))
		return fail_usage(error, "--keep takes a number of traces, from 1 up, not '%s'", text);
	*keep = number;
	return true;
}

static void notify(bool is_warning, const char *message)
{
	(is_warning ? command_warn : command_note)("%s", message);
}

static bool read_options(Flags *flags, RecordOptions *options, GError **error)
{
	const Launcher *launcher = &flags->launcher;
	if (flags->events && !(flags->counters = counters_parse(flags->events, launcher->frequency_hz, error)))
		return false;
	*options = (RecordOptions){
		.output = launcher->output,
		.command = launcher->command,
		.pids = launcher->pids,
		.cgroups = launcher->cgroups,
		.as_root = launcher->as_root,
		.duration_ns = launcher->duration_ns,
		.labels = (const char *const *)flags->labels,
		.execution = flags->execution,
		.begin = flags->begin,
		.end = flags->end,
		.key = flags->key,
		.capture = { .frequency_hz = launcher->frequency_hz,
		             .schedule_stacks = true,
		             .stack_budget = flags->stack_budget,
		             .syscall_stacks = flags->syscalls,
		             .goroutines = flags->goroutines,
		             .needs_bpf = flags->goroutines,
		             .transfers = !flags->no_requests,
		             .request_names = flags->request_names,
		             .counters = flags->counters,
		             .ring_size = (size_t)flags->ring_kib << 10 },
		.notify = notify,
	};
	return command_parse_span("--last", flags->last, NS_PER_S, &options->window_ns, error) &&
	       command_parse_span("--trigger", flags->trigger, 0, &options->trigger_ns, error) &&
	       parse_keep(flags->keep, &options->keep, error) &&
	       parse_timer(flags->timer, &options->capture.timer, error);
}

static int record(const Command *command, char **argv, bool summarise, GError **error)
{
	g_auto(Flags) flags = { .launcher.frequency_hz = DEFAULT_FREQUENCY_HZ, .stack_budget = DEFAULT_STACK_BUDGET };
	RecordOptions options;
	int status = STATUS_FAILED;
	if (!parse_flags(command, argv, &flags, error) || !check_flags(&flags, error) ||
	    !read_options(&flags, &options, error))
		return status;
	options.summary_follows = summarise;
	g_autoptr(Recording) recording = recording_start(&options, &status, error);
	if (!recording)
		return status;
	launcher_announce(&flags.launcher, "recording");

	g_autoptr(GError) problem = NULL;
	const char *path = recording_run(recording, &problem);
	if (path && summarise)
		report_print(path, stderr, &problem);
	else if (path)
		command_note("wrote %s", path);
	if (problem)
		command_note("%s%s", problem->message,
		             path                              ? ""
		             : recording_is_on_disk(recording) ? "; what was written before that can still be read"
		                                               : "; the recording is lost");
	if (recording_target_lives(recording))
		launcher_announce_wait(&flags.launcher, "recording");
	return launcher_exit_status(&flags.launcher, recording_wait(recording), problem);
}

static int run_record(const Command *command, char **argv, GError **error)
{
	return record(command, argv, false, error);
}

static int run_and_summarise(const Command *command, char **argv, GError **error)
{
	return record(command, argv, true, error);
}

#define SUMMARY "Record a program, its threads and its descendants"

const Command record_command = {
	.name = "record",
	.arguments = LAUNCHER_ARGUMENTS,
	.summary = SUMMARY,
	.example = "  sudo whyslow record --execution handle_request -- ./server\n"
		   "  sudo whyslow record -p 1234 --duration 10s\n"
		   "  sudo whyslow record --unit nginx --unit postgresql@15-main --duration 10s",
	.runs_program = true,
	.run = run_record,
};

/* `whyslow -- PROGRAM`. */
const Command run_command = {
	.name = "record",
	.arguments = LAUNCHER_ARGUMENTS,
	.summary = SUMMARY,
	.example = "  sudo whyslow -- pigz -k big.file",
	.runs_program = true,
	.run = run_and_summarise,
};
